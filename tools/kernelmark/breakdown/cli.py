"""Says which kernel of a step to work on: each role's time, its floor, and what reaching the floor would save."""

import argparse
import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from kernelmark import files, places
from kernelmark.breakdown import tables, timings
from kernelmark.breakdown.steps import Planner, Step
from kernelmark.compare.sources import programs_in
from kernelmark.names import MAX_DECODE_TOKENS
from kernelmark.tool import Exit, ToolError, add_version, user_path

_EPILOG = """Any other flag goes to the programs, such as --cache=warm, --pdl, --device=1 or --tuning=FILE.
Exit codes: 0 every role that an op covers is timed; 1 one failed or is missing; 2 bad input; 3 no usable GPU."""

# What a step is. Each is the programs' flag of that name.
_STEP_FLAGS = {
    "batch": "sequences in a decode step (default: 1)",
    "context": "keys in each (default: 4096, or the model's if that is less)",
    "tokens": "instead of those: the prefill of one sequence, of over 256 tokens",
    "tp": "one rank's share under tensor parallelism",
    "ep": "one rank's experts under expert parallelism",
    "weights": "plain, fp8, gptq, awq or mxfp4, in place of how the model stores them",
    "kv": "plain or fp8",
    "dtype": "fp16 or bf16 (default: the model's own)",
}
_OWN_FLAGS = (
    "--model",
    "--case",
    "--shard",
    "--once",
    "--describe",
    "--benchmark_filter",
    "--benchmark_out",
    "--benchmark_list_tests",
    "--benchmark_out_format",
)


def main(arguments: Sequence[str]) -> int:
    options, other_flags = _parser().parse_known_args(arguments)
    _refuse_misuse(options, other_flags)
    with tempfile.TemporaryDirectory() as scratch:
        flags = [*_step_flags(options, Path(scratch)), *other_flags]
        planner = Planner(programs_in(options.programs or [places.programs()]), flags)
        source = options.suite or options.trace
        steps = [planner.step_of_suite(source.name)] if source else planner.steps_of_models()
        if not any(step.roles for step in steps):
            raise ToolError(f"{source or options.model}: the programs have no case of it that has calls")
        if options.plan:
            breakdowns = [tables.planned(step) for step in steps]
        else:
            folder = options.save or Path(scratch)
            breakdowns = _timed(options, steps, flags, folder, planner.input_files)
    if options.benchmark_format == "json":
        files.write_output(json.dumps({"breakdown_schema": 1, "steps": breakdowns}, indent=1) + "\n")
    else:
        files.write_output("\n".join(map(tables.as_text, breakdowns)))
    return Exit.RED if any(breakdown["missing"] for breakdown in breakdowns) else Exit.OK


def _timed(
    options: argparse.Namespace, steps: list[Step], flags: list[str], folder: Path, inputs: list[Path]
) -> list[tables.Breakdown]:
    if options.results:
        results = timings.read(options.results)
    else:
        own = [f"--impl={each}" for each in options.impl] + [f"--peer={each}" for each in options.peer]
        commands = timings.commands_for(steps, in_python=bool(own))
        files.refuse_to_overwrite([folder / name for name in commands], [*inputs, *filter(None, [options.trace])])
        folder.mkdir(parents=True, exist_ok=True)
        results = timings.measure(commands, [*flags, *own], folder)
    found, breakdowns = timings.Timings(results), []
    for step in steps:
        settings = found.settings_for(step)
        title = " on ".join([step.title + settings.replace("/", " "), *results.values_of("gpu_name")])
        breakdowns.append(tables.timed(step, found.savings(step, settings), found.whole_rows(step, settings), title))
    return breakdowns


def _step_flags(options: argparse.Namespace, scratch: Path) -> list[str]:
    given = {name: value for name in _STEP_FLAGS if (value := getattr(options, name)) is not None}
    if options.model:
        given = {"model": options.model} | ({} if "tokens" in given else {"batch": "1"}) | given
    elif options.trace:
        from kernelmark.workload import cli as importer  # Only a trace needs its modules.

        given["suite"] = scratch / "suite.yaml"
        importer.main([f"--output={given['suite']}", "--", str(options.trace)])
    else:
        given["suite"] = options.suite
    return [f"--{name}={value}" for name, value in given.items()]


def _refuse_misuse(options: argparse.Namespace, other_flags: list[str]) -> None:
    for flag in other_flags:
        if (name := flag.partition("=")[0]) in _OWN_FLAGS:
            raise ToolError(f"{name} cannot be passed on: a breakdown picks its own cases and output; see --help")
    for name in ("ep", "weights"):
        if "," in (getattr(options, name) or "") or ".." in (getattr(options, name) or ""):
            raise ToolError(f"--{name}: a breakdown takes one value")
    if re.fullmatch(r"\d{1,3}", options.tokens or "") and int(options.tokens) <= MAX_DECODE_TOKENS:
        raise ToolError(f"--tokens: a prefill has over {MAX_DECODE_TOKENS}; for a decode step, use --batch")
    if (options.plan or options.results) and (options.impl or options.peer or options.save):
        raise ToolError("--impl, --peer and --save are for a run, and --plan and --results run nothing")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=_EPILOG, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    what = parser.add_mutually_exclusive_group(required=True).add_argument
    what("model", nargs="?", metavar="MODEL", help="a built-in name, or anything else that the programs' --model takes")
    what("--trace", type=user_path, metavar="FILE", help="instead: a PyTorch profiler trace, or a CSV of shapes")
    what("--suite", type=user_path, metavar="FILE", help="instead: a suite whose cases have calls")
    add = parser.add_argument
    for name, meaning in _STEP_FLAGS.items():
        add(f"--{name}", help=meaning)
    source = parser.add_mutually_exclusive_group().add_argument
    source("--plan", action="store_true", help="run nothing, and rank by bytes and FLOPs; needs no GPU")
    source("--results", type=user_path, action="append", metavar="PATH", help="run nothing, and read these; repeatable")
    add("--impl", action="append", default=[], metavar="NAME=module:function", help="your own function; repeatable")
    add("--peer", action="append", default=[], metavar="LIST", help="other libraries, as for kernelmark run")
    add(
        "--programs",
        type=user_path,
        action="append",
        metavar="PATH",
        help="or their folder; repeatable (default: ours)",
    )
    add("--save", type=user_path, metavar="FOLDER", help="keep the run's results there")
    add("--benchmark_format", choices=("console", "json"), default="console")
    add_version(parser)
    return parser
