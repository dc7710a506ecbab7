"""The command line of baselines/pytorch.py."""

import argparse
import gc
import json
import platform
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch

from kernelmark import files, reader
from kernelmark.names import MANUAL_TIME
from kernelmark.tool import Exit, ToolError, positive_integer, regex_of, say
from kernelmark_torch import plan, rows
from kernelmark_torch.check import WrongResult
from kernelmark_torch.device import Device, open_device
from kernelmark_torch.measure import IMPLEMENTATIONS, measure
from kernelmark_torch.ops import OPS
from kernelmark_torch.plan import Case, Plan


class _Skipped(Exception):
    """A row that cannot run, which is no failure."""


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    planned = plan.read(options.plan)
    chosen = _choose(planned, options.benchmark_filter)
    out: Path | None = options.benchmark_out
    files.refuse_to_overwrite([out] if out else [], [options.plan, options.beside or options.plan])
    device = open_device(planned.settings.device)
    context = _context(planned, device)
    yardsticks = _yardsticks(options.beside, context["gpu_name"], [case for case, _ in chosen])

    entries: list[rows.Entry] = []

    def save(path: Path | None) -> None:
        if path:
            files.write_whole(path, json.dumps({"context": context, "benchmarks": entries}, indent=2) + "\n")

    def show(text: str) -> None:
        if options.benchmark_format == "console":
            files.write_output(text)

    save(out)
    width = max((len(f"{case.name}/{implementation}_median") for case, implementation in chosen), default=4)
    show(rows.table_header(width))
    for index, (case, implementation) in enumerate(chosen):
        name = f"{case.name}/{implementation}"
        try:
            if case.op not in OPS:
                raise _Skipped(f"the PyTorch baseline has no op {case.op!r}")
            measured = measure(
                case,
                OPS[case.op],
                IMPLEMENTATIONS[implementation],
                planned.settings,
                device,
                options.benchmark_repetitions,
            )
            new = rows.timed_rows(
                name, index, case, OPS[case.op], measured, yardsticks.get(case.name, rows.Yardstick())
            )
        except (_Skipped, torch.OutOfMemoryError) as error:
            reason = str(error) if isinstance(error, _Skipped) else "too large: PyTorch ran out of memory"
            context["skipped"].append({"name": name, "reason": reason})
            say(f"skipped {name}: {reason}")
            new = []
        except Exception as error:  # A wrong result, or any mishap inside PyTorch, fails this row and no other.
            new = [rows.failed_row(name, index, _describe(error))]
            say(f"failed: {name}: {_describe(error)}")
        entries += new
        save(out)
        show("".join(rows.table_line(row, width) for row in new if row.get("aggregate_name") in (None, "median")))
        gc.collect()
        device.release_memory()
    save(files.STANDARD_OUTPUT if options.benchmark_format == "json" else None)
    return Exit.RED if any(entry.get("error_occurred") for entry in entries) else Exit.OK


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Checks and times PyTorch, eager and compiled, on the cases and with the settings of a plan.",
        epilog="Exit codes: 0 all right, 1 a case failed, 2 bad input, 3 no usable GPU.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("plan", type=Path, help="from `bench_... --plan --benchmark_format=json`; - is standard input")
    add("--beside", type=Path, metavar="RESULTS", help="the programs' results on this GPU, for speedup and sol")
    add("--benchmark_filter", default="", metavar="REGEX", help="only the rows that match; after a -, the others")
    add("--benchmark_repetitions", type=positive_integer, default=1, metavar="N")
    add("--benchmark_format", choices=("console", "json"), default="console")
    add("--benchmark_out", type=Path, metavar="FILE", help="JSON, which is valid after every row")
    return parser


def _choose(planned: Plan, pattern: str) -> list[tuple[Case, str]]:
    negated = pattern.startswith("-")
    regex = regex_of("--benchmark_filter", "" if pattern == "all" else pattern.removeprefix("-"))
    every = [(case, implementation) for case in planned.cases for implementation in IMPLEMENTATIONS]
    chosen = [(case, each) for case, each in every if bool(regex.search(f"{case.name}/{each}{MANUAL_TIME}")) != negated]
    if every and not chosen:
        raise ToolError(f"--benchmark_filter: {pattern!r} matches no case. Names look like {every[0][0].name}/torch")
    return chosen


def _context(planned: Plan, device: Device) -> dict[str, Any]:
    run = {"date": datetime.now(UTC).isoformat(timespec="seconds"), "host_name": platform.node()}
    run |= {"executable": sys.argv[0], "torch_version": torch.__version__}
    return run | device.describe() | planned.context | {"skipped": []}


def _yardsticks(path: Path | None, gpu: str, cases: list[Case]) -> dict[str, rows.Yardstick]:
    if path is None:
        say("without --beside, speedup and sol are 0")
        return {}
    results = reader.read(path)
    if others := [name for name in results.values_of("gpu_name") if name != gpu]:
        raise ToolError(f"--beside: {path} is from {others[0]}, and this run is on {gpu}")
    yardsticks = rows.yardsticks(results)
    if missing := [case.name for case in cases if case.name not in yardsticks]:
        say(f"warning: speedup and sol are 0 where {path} lacks the case, as for {missing[0]}")
    return yardsticks


def _describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return first_line if isinstance(error, WrongResult) else f"{type(error).__name__}: {first_line}"
