"""Reads the JSON of kernelmark, and of any other Google Benchmark program."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelmark.names import MANUAL_TIME
from kernelmark.results import Results, Row, Run, is_finite
from kernelmark.tool import ToolError

SCHEMA = 1

# Where a night keeps all that is not a result.
LOG_FOLDER = "log"

_MICROSECONDS = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}

# Before release 1.5, only a suffix marked an aggregate.
_OLD_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|BigO|RMS)", re.DOTALL)

_ROW_KEYS = (
    "name",
    "run_type",
    "aggregate_name",
    "real_time",
    "cpu_time",
    "time_unit",
    "label",
    "origin",
    "family_index",
    "per_family_instance_index",
)

Entry = dict[str, Any]

# Those to keep, or None for all. On large files, most of the time goes into memory for the others.
Counters = tuple[str, ...] | None


def read(path: Path, counters: Counters = None) -> Results:
    """A file, or the files of a folder as one run."""
    return require_rows(merge(read_file(file, counters) for file in result_files(path)), str(path))


def require_rows(results: Results, source: str) -> Results:
    if not results.rows:
        raise ToolError(f"{source}: holds no timed case")
    return results


def result_files(path: Path, *, deep: bool = False) -> list[Path]:
    files = _files_in(path, deep) if path.is_dir() else [path]
    if not files:
        raise ToolError(f"{path}: the folder holds no .json file" + ("" if deep else "; name the folder of one run"))
    return files


def read_file(path: Path, counters: Counters = None) -> Results:
    document = _parse(path, counters)
    run = Run(path, document.get("context") or {})
    if (schema := run.get("kernelmark_schema")) and schema.removesuffix(".0") != str(SCHEMA):
        raise ToolError(f"{path}: has kernelmark_schema {schema}, and this release reads {SCHEMA}")
    if schema and "kernelmark_build_type" not in run.context and "library_build_type" in run.context:
        run.context["kernelmark_build_type"] = run.context.pop("library_build_type")  # As release 0.1 meant it.

    results = Results([run], skipped=skipped_in(run))
    identities = []
    for index, entry in enumerate(document["benchmarks"]):
        if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
            raise ToolError(f"{path}: benchmarks[{index}] has no name")
        identities.append(_identify(entry))

    entries: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    names = _tell_namesakes_apart([name for name, _ in identities], document["benchmarks"])
    for name, (_, kind), entry in zip(names, identities, document["benchmarks"], strict=True):
        if entry.get("skipped"):
            results.skipped[name.removesuffix(MANUAL_TIME)] = str(entry.get("skip_message", ""))
        else:
            entries[name, kind].append(entry)

    for name in dict.fromkeys(name for name, _ in entries):
        # Aggregates stand in only for repetitions that the file leaves out.
        if best := entries.get((name, "iteration")) or entries.get((name, "median")) or entries.get((name, "mean")):
            results.rows[name] = _row(name, run, best)
    return results


def merge(parts: Iterable[Results]) -> Results:
    """A name that several parts hold gets the repetitions of them all."""
    whole = Results()
    for part in parts:
        whole.runs += part.runs
        whole.skipped |= part.skipped
        for name, row in part.rows.items():
            whole.rows[name] = _pooled(whole.rows[name], row) if name in whole.rows else row
    return whole


def _pooled(first: Row, second: Row) -> Row:
    if first.run.gpu != second.run.gpu:
        raise ToolError(f"{first.run.path} and {second.run.path} hold {first.title} from different GPUs")
    return replace(
        first,
        times=first.times + second.times,
        cpu_times=first.cpu_times + second.cpu_times,
        entries=first.entries + second.entries,
        error=first.error or second.error,
    )


def _files_in(folder: Path, deep: bool) -> list[Path]:
    files = []
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        if not path.is_dir():
            files += [path] if path.suffix.lower() == ".json" else []
        elif deep and not path.is_symlink() and path.name != LOG_FOLDER:
            files += _files_in(path, deep)
    return files


def _parse(path: Path, counters: Counters) -> dict[str, Any]:
    kept = _ROW_KEYS + (counters or ())

    def trim(entry: Entry) -> Entry:
        is_timed = "real_time" in entry and "error_occurred" not in entry and "skipped" not in entry
        return {key: entry[key] for key in kept if key in entry} if is_timed else entry

    try:
        data = path.read_bytes()
    except OSError as error:
        raise ToolError(f"{path}: cannot be read: {error.strerror}") from error
    if not data or data.isspace():
        raise ToolError(f"{path}: the file is empty")
    try:
        document = json.loads(data, object_hook=None if counters is None else trim)
    except (ValueError, RecursionError) as error:
        raise ToolError(f"{path}: {_diagnose(data)} ({error})") from error
    if not isinstance(document, dict) or not isinstance(document.get("benchmarks"), list):
        raise ToolError(f'{path}: is no Google Benchmark result: it lacks the list "benchmarks"')
    if not isinstance(document.get("context") or {}, dict):
        raise ToolError(f'{path}: "context" is not an object')
    return document


def _diagnose(data: bytes) -> str:
    if b"{" not in data[:16]:
        return "is not JSON; --benchmark_out=FILE writes that, with no messages mixed in"
    return "is cut off" if data.count(b"{") > data.count(b"}") else "is not valid JSON"


def _identify(entry: Entry) -> tuple[str, str]:
    """The benchmark's name, and "iteration", "check" or which aggregate this is."""
    name: str = entry["name"]
    kind = entry.get("run_type")
    if kind in (None, "aggregate") and "aggregate_name" not in entry and (old := _OLD_AGGREGATE.fullmatch(name)):
        return old[1], old[2]
    if kind == "aggregate":
        aggregate = str(entry.get("aggregate_name"))
        return name.removesuffix(f"_{aggregate}"), aggregate
    return name, "iteration" if kind is None else str(kind)


def _tell_namesakes_apart(names: list[str], entries: list[Entry]) -> list[str]:
    """Within one run, the second benchmark that was registered under a name becomes "name#2".

    A file may join several runs, whose filters give one benchmark different numbers. A run ends where a benchmark's
    number comes up for a second time.
    """
    families = [index if type(index := entry.get("family_index")) is int else -1 for entry in entries]
    if len(set(zip(names, families, strict=True))) == len(set(names)):
        return names

    runs: list[dict[tuple[int, str], str]] = [{}]  # The names, by family and instance.
    run_of_entry, previous = [], None
    for name, family, entry in zip(names, families, entries, strict=True):
        number = (family, str(entry.get("per_family_instance_index", name)))
        if number in runs[-1] and (number, name) != previous:
            runs.append({})
        runs[-1][number], previous = name, (number, name)
        run_of_entry.append(len(runs) - 1)

    namesakes: dict[tuple[int, str], set[int]] = defaultdict(set)
    for run, name, family in zip(run_of_entry, names, families, strict=True):
        namesakes[run, name] |= {family} - {-1}
    places = (
        sum(other < f for other in namesakes[r, n]) for r, n, f in zip(run_of_entry, names, families, strict=True)
    )
    return [f"{name}#{place + 1}" if place else name for name, place in zip(names, places, strict=True)]


def _row(name: str, run: Run, entries: list[Entry]) -> Row:
    times, cpu_times, error = [], [], None
    for entry in entries:
        if entry.get("error_occurred"):
            error = error or str(entry.get("error_message") or "failed")
            continue
        time, cpu_time, unit = entry.get("real_time"), entry.get("cpu_time"), str(entry.get("time_unit", "ns"))
        if not is_finite(time) or time < 0:
            raise ToolError(f"{run.path}: {name}: real_time is {time!r}, which is no time")
        if unit not in _MICROSECONDS:
            raise ToolError(f"{run.path}: {name}: unknown time_unit {unit!r}; valid: {', '.join(_MICROSECONDS)}")
        times.append(time * _MICROSECONDS[unit])
        cpu_times.append((cpu_time if is_finite(cpu_time) else time) * _MICROSECONDS[unit])
    return Row(name, run, times, cpu_times, entries, error)


def skipped_in(run: Run) -> dict[str, str]:
    listed = run.context.get("skipped")
    skips = [skip for skip in listed if isinstance(skip, dict)] if isinstance(listed, list) else []
    return {str(skip.get("name")): str(skip.get("reason")) for skip in skips}
