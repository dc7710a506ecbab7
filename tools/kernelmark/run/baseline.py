"""Checks and times PyTorch, eager and compiled, on the cases and with the settings of a plan."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from kernelmark import files, reader
from kernelmark.results import Run
from kernelmark.run import stored_plan, user_code
from kernelmark.tool import add_version, positive_integer, user_path


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    user_code.import_pytorch("this baseline")
    from kernelmark.run.plan_lineup import PlanLineup  # It loads the harness, which must follow PyTorch.

    plan = stored_plan.read(options.plan)
    with redirect_stdout(sys.stderr):  # What a user's code prints is no result.
        functions = [user_code.load_function(text) for text in options.impl]
    flags = [*plan.flags, f"--benchmark_format={options.benchmark_format}"]
    flags += [f"--benchmark_repetitions={options.benchmark_repetitions}", "--benchmark_min_time=0"]
    if options.benchmark_out:
        plan_file = Path("/dev/stdin") if options.plan == stored_plan.STANDARD_INPUT else options.plan
        inputs = Run(plan_file, plan.context).files + [Path(each.file) for each in functions if each.file]
        inputs += reader.result_files(options.beside) if options.beside else []
        files.refuse_to_overwrite([options.benchmark_out], inputs)
    lineup = PlanLineup(plan, functions, options.benchmark_filter)
    if options.beside:
        lineup.stand_beside(options.beside)
    if options.benchmark_out and options.benchmark_out != files.STANDARD_OUTPUT:
        options.benchmark_out.parent.mkdir(parents=True, exist_ok=True)
        flags.append(f"--benchmark_out={options.benchmark_out}")
    return lineup.run(flags)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Exit codes: 0 all right, 1 a case failed, 2 bad input, 3 no usable GPU.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("plan", type=user_path, help="from `bench_... --plan --benchmark_format=json`; - is standard input")
    add("--impl", action="append", default=[], metavar="NAME=module:function", help="your own function; repeatable")
    add(
        "--beside",
        type=user_path,
        metavar="RESULTS",
        help="take speedup and sol from the programs' results on this GPU",
    )
    add("--benchmark_filter", default="", metavar="REGEX", help="only the rows that match; after a -, the others")
    add("--benchmark_repetitions", type=positive_integer, default=1, metavar="N")
    add("--benchmark_format", choices=("console", "json"), default="console")
    add("--benchmark_out", type=user_path, metavar="FILE", help="JSON, which is valid after every row")
    add_version(parser)
    return parser
