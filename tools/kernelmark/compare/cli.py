"""Compares two runs of any Google Benchmark program, and fails when something got slower or broke."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelmark.compare import console, dump, junit, markdown, sources
from kernelmark.compare.comparison import compare, require_comparable
from kernelmark.compare.options import add_rules, rules_from
from kernelmark.files import STANDARD_OUTPUT, refuse_to_overwrite, write_output, write_whole
from kernelmark.results import Results
from kernelmark.tool import Exit, ToolError, add_version, say, user_path

_MODES = {
    "benchmarks": "BASELINE CONTENDER",
    "filters": "RUN BASELINE_FILTER CONTENDER_FILTER",
    "benchmarksfiltered": "BASELINE BASELINE_FILTER CONTENDER CONTENDER_FILTER",
}
_EPILOG = """A run is a JSON file, a folder of them, or a program, which gets any further --flag=value.
Exit codes: 0 green; 1 a case is slower, newly fails or is missing; 2 the runs cannot be compared."""


def main(arguments: Sequence[str]) -> int:
    gc.disable()  # Results hold no cycles, and searching them for some would double the time on large files.
    options, operands, flags = _parse(arguments)
    rules = rules_from(options)
    files = [(options.markdown, markdown), (options.junit, junit), (options.dump_to_json, dump)]
    paths = [path for path, _ in files if path]
    runs = _runs(options.mode, operands)
    _check_flags(runs, flags)
    programs = [run for run in runs if sources.is_program(run)]
    outputs = paths + [out for _ in programs if (out := sources.asked_output(flags))]
    refuse_to_overwrite(outputs, sources.files_read(runs, flags))

    baseline, contender = _load(options.mode, operands, flags)
    refuse_to_overwrite(paths, [file for run in baseline.runs + contender.runs for file in run.files])
    require_comparable(baseline, contender, allow_different_gpu=options.allow_different_gpu)
    comparison = compare(baseline, contender, rules)

    if STANDARD_OUTPUT not in paths:
        color = sys.stdout.isatty() and not options.no_color and not os.environ.get("NO_COLOR")
        write_output(console.render(comparison, color=color, repetitions=not options.display_aggregates_only))
    for path, output_format in files:
        if path:
            write_whole(path, output_format.render(comparison))
    return Exit.RED if comparison.is_red else Exit.OK


def _parse(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str], list[str]]:
    """The options, the mode's operands, and the flags for programs."""
    parser = argparse.ArgumentParser(
        usage="\n       ".join(f"%(prog)s [options] {mode} {operands}" for mode, operands in _MODES.items()),
        description=__doc__,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("mode", choices=_MODES, help=argparse.SUPPRESS)
    add_version(parser)
    add_rules(parser)
    parser.add_argument("--allow-different-gpu", action="store_true", help="compare runs from different GPU models")
    parser.add_argument("-a", "--display_aggregates_only", action="store_true", help="hide changed cases' repetitions")
    parser.add_argument("--no-color", action="store_true")
    parser.add_argument("-d", "--dump_to_json", type=user_path, metavar="FILE", help="write the comparison as JSON")
    for flag, what in (("--markdown", "a comment for a pull request"), ("--junit", "JUnit XML")):
        help_text = f"write {what}; without a file, to standard output"
        parser.add_argument(flag, type=user_path, nargs="?", const=STANDARD_OUTPUT, metavar="FILE", help=help_text)

    # A bare --markdown must not take the mode for its file.
    mode = next((argument for argument in arguments if argument in _MODES), None)
    others = list(arguments)
    if mode is not None and (index := others.index(mode)) > 0 and others[index - 1] in ("--markdown", "--junit"):
        others[index - 1] += f"={STANDARD_OUTPUT}"
    options, rest = parser.parse_known_args(others)

    operands = [argument for argument in rest if not argument.startswith("-")]
    if len(operands) != len(_MODES[options.mode].split()):
        parser.error(f"{options.mode} takes {_MODES[options.mode]}, but got: {' '.join(operands) or 'nothing'}")
    return options, operands, [argument for argument in rest if argument.startswith("-") and argument != "--"]


def _runs(mode: str, operands: list[str]) -> list[Path]:
    """The baseline and the contender."""
    contender = {"benchmarks": 1, "filters": 0, "benchmarksfiltered": 2}[mode]
    return [user_path(operands[0]), user_path(operands[contender])]


def _load(mode: str, operands: list[str], flags: list[str]) -> tuple[Results, Results]:
    first, second = _runs(mode, operands)
    if mode == "benchmarks":
        return sources.load(first, flags), sources.load(second, flags)

    first_filter, second_filter = operands[1], operands[-1]
    baseline = sources.load(first, flags, first_filter)
    read_once = first == second and not sources.is_program(first)  # It may be a pipe.
    contender = baseline if read_once else sources.load(second, flags, second_filter)
    return sources.families(baseline, first_filter, contender, second_filter)


def _check_flags(paths: list[Path], flags: list[str]) -> None:
    """With no program to refuse it, a misspelt option would loosen the gate unseen."""
    if any(sources.is_program(path) for path in paths):
        return
    for flag in flags:
        if not flag.startswith("--benchmark_"):
            raise ToolError(f"unknown option {flag}; --help lists them")
        if not flag.startswith(sources.FILTER_FLAG):
            say(f"warning: {flag} has no effect on result files")
