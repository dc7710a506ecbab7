"""One side of a comparison: a result file, a folder of them, or a program to run; and the part that a filter picks."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from kernelmark import reader
from kernelmark.compare.causes import COUNTERS
from kernelmark.names import MANUAL_TIME, matches
from kernelmark.results import Results
from kernelmark.tool import Exit, ToolError, regex_of, user_path

FILTER_FLAG = "--benchmark_filter="
_OUT_FLAG = "--benchmark_out="
_FILE_FLAGS = ("--model=", "--suite=", "--tuning=", "--tune_log=", "--tune_from=")


def is_program(path: Path) -> bool:
    """Some file systems call every file executable."""
    if not path.is_file() or not os.access(path, os.X_OK):
        return False
    with path.open("rb") as file:
        return file.read(4).startswith((b"\x7fELF", b"#!"))


def programs_in(paths: list[Path]) -> list[Path]:
    """For --programs: each path is a program, or a folder of bench_* programs."""
    programs = []
    for path in paths:
        found = [file for file in (sorted(path.glob("bench_*")) if path.is_dir() else [path]) if is_program(file)]
        if not found:
            raise ToolError(f"{path}: no program there; tools/run.sh builds them, and --programs says where they are")
        programs += [file.absolute() for file in found]
    programs = list(dict.fromkeys(programs))
    name, count = Counter(program.name for program in programs).most_common(1)[0]
    if count > 1:
        raise ToolError(f"--programs: {count} programs are called {name}")
    return programs


def asked_output(flags: Sequence[str]) -> Path | None:
    """The file that a program would write with `flags`."""
    asked = [_path_in(flag) for flag in flags if flag.startswith(_OUT_FLAG)]
    return asked[-1] if asked else None


def files_read(runs: list[Path], flags: Sequence[str]) -> list[Path]:
    """As far as is known before any program has run: each run's files, and those that the programs' flags name."""
    named = [_path_in(flag) for flag in flags if flag.startswith(_FILE_FLAGS)]
    return named + [file for run in runs for file in reader.result_files(run)]


def _path_in(flag: str) -> Path:
    return user_path(flag.partition("=")[2])


def load(path: Path, flags: Sequence[str], pattern: str | None = None) -> Results:
    """A program gets `flags`, and runs only what matches `pattern` unless they hold a filter of their own."""
    filters = [flag.removeprefix(FILTER_FLAG) for flag in flags if flag.startswith(FILTER_FLAG)]
    if is_program(path):
        return _run(path, flags if pattern is None else [FILTER_FLAG + pattern, *flags])
    results = reader.read(path, COUNTERS)
    if not filters or filters[-1] in ("", "all"):
        return results
    negated = filters[-1].startswith("-")
    regex = regex_of("the filter", filters[-1].removeprefix("-"))
    return _renamed(results, filters[-1], lambda name: name if matches(regex, name) != negated else None)


def families(baseline: Results, first: str, contender: Results, second: str) -> tuple[Results, Results]:
    """The rows that each filter picks, named alike.

    Where a filter matches whole parts of names, a row that it matches only within a part is another family's unless it
    has a partner: `triton` does not pick `triton_v2`.
    """
    common_name = f"[{first} vs. {second}]"
    before, after = family(baseline, first, common_name), family(contender, second, common_name)
    for side, pattern, other in ((before, first, after), (after, second, before)):
        whole = {name for name in side.rows if _stands_alone(name, common_name, pattern)}
        if whole:
            side.rows = {name: row for name, row in side.rows.items() if name in whole or name in other.rows}
    return before, after


def _stands_alone(name: str, common_name: str, pattern: str) -> bool:
    left, _, right = name.partition(common_name)
    return (left[-1:] in "/" or pattern.lstrip("^").startswith("/")) and (right[:1] in "/" or pattern.endswith("/"))


def family(results: Results, pattern: str, common_name: str) -> Results:
    """The rows that match, with the match replaced, so that they pair up with another family's."""
    regex = regex_of("the filter", pattern)

    def rename(name: str) -> str | None:
        matched = name if regex.search(name) else name.removesuffix(MANUAL_TIME)
        renamed, found = regex.subn(lambda _: common_name, matched, 1)
        return renamed + name[len(matched) :] if found else None

    return _renamed(results, pattern, rename)


def _renamed(results: Results, pattern: str, rename: Callable[[str], str | None]) -> Results:
    kept = Results(results.runs, skipped=results.skipped)
    for old, row in results.rows.items():
        if (name := rename(old)) is None:
            continue
        if name in kept.rows:
            raise ToolError(f"the filter {pattern!r} gives more than one case the name {name}; narrow it")
        kept.rows[name] = replace(row, name=name)
    if not kept.rows:
        raise ToolError(f"the filter {pattern!r} matches no case; names look like {next(iter(results.rows))}")
    return kept


def _run(program: Path, flags: Sequence[str]) -> Results:
    with tempfile.TemporaryDirectory() as folder:
        # A file that the user asked for is the one to read.
        out = asked_output(flags) or Path(folder, f"{program.name}.json")
        command = [str(program.absolute()), *flags, f"--benchmark_out={out}", "--benchmark_out_format=json"]
        earlier = _stamp(out)
        code = subprocess.run(command, stdout=sys.stderr, check=False).returncode
        # With 1, the failed rows are in the file and speak for themselves.
        if code not in (Exit.OK, Exit.RED):
            raise ToolError(f"{program} {f'died of signal {-code}' if code < 0 else f'exited with {code}'}")
        if _stamp(out) == earlier:
            raise ToolError(f"{program} exited with {code} and wrote no results")
        results = reader.require_rows(reader.read_file(out), str(program))
        if code == Exit.RED and all(row.error is None for row in results.rows.values()):
            raise ToolError(f"{program} exited with {code}, but its results hold no failed row: some may be lost")
        return results


def _stamp(path: Path) -> tuple[int, int] | None:
    """Changes whenever the file is written."""
    return (path.stat().st_ino, path.stat().st_ctime_ns) if path.exists() else None
