"""The command line of baselines/pytorch.py."""

import argparse
import gc
import json
import platform
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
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
from kernelmark_torch.plan import Case, Plan, Settings


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    planned = plan.read(options.plan)
    chosen = _choose(planned, options.benchmark_filter)
    out: Path | None = options.benchmark_out
    files.refuse_to_overwrite([out] if out else [], [options.plan, options.beside or options.plan])
    device = open_device(planned.settings.device)
    context = _context(planned, device)
    yardsticks = _yardsticks(options.beside, context["gpu_name"], [case for case, _ in chosen])
    run = _Run(planned.settings, device, options.benchmark_repetitions, yardsticks, context)
    width = max((len(f"{case.name}/{implementation}_median") for case, implementation in chosen), default=4)
    console = options.benchmark_format == "console"

    if out:
        run.save(out)
    if console:
        files.write_output(rows.table_header(width))
    for index, (case, implementation) in enumerate(chosen):
        new = run.add(index, case, implementation)
        if out:
            run.save(out)
        if console:
            shown = (row for row in new if row.get("aggregate_name") in (None, "median"))
            files.write_output("".join(rows.table_line(row, width) for row in shown))
    if not console:
        run.save(files.STANDARD_OUTPUT)
    return Exit.RED if any(entry.get("error_occurred") for entry in run.entries) else Exit.OK


@dataclass
class _Run:
    settings: Settings
    device: Device
    repetitions: int
    yardsticks: dict[str, rows.Yardstick]
    context: dict[str, Any]
    entries: list[rows.Entry] = field(default_factory=list)

    def add(self, index: int, case: Case, implementation: str) -> list[rows.Entry]:
        new = self._measure(index, case, implementation)
        self.entries += new
        gc.collect()
        self.device.release_memory()
        return new

    def save(self, path: Path) -> None:
        files.write_whole(path, json.dumps({"context": self.context, "benchmarks": self.entries}, indent=2) + "\n")

    def _measure(self, index: int, case: Case, implementation: str) -> list[rows.Entry]:
        name = f"{case.name}/{implementation}"
        if (op := OPS.get(case.op)) is None:
            return self._skip(name, f"the PyTorch baseline has no op {case.op!r}")
        try:
            measured = measure(case, op, IMPLEMENTATIONS[implementation], self.settings, self.device, self.repetitions)
        except torch.OutOfMemoryError:
            return self._skip(name, "too large: PyTorch ran out of memory")
        except Exception as error:  # A wrong result, or any mishap inside PyTorch, fails this row and no other.
            say(f"failed: {name}: {_describe(error)}")
            return [rows.failed_row(name, index, _describe(error))]
        return rows.timed_rows(name, index, case, op, measured, self.yardsticks.get(case.name, rows.Yardstick()))

    def _skip(self, name: str, reason: str) -> list[rows.Entry]:
        self.context["skipped"].append({"name": name, "reason": reason})
        say(f"skipped {name}: {reason}")
        return []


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
