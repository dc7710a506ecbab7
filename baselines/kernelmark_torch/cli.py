"""The command line of baselines/pytorch.py."""

import argparse
import gc
import json
import platform
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch

from kernelmark import files, reader
from kernelmark.names import MANUAL_TIME, Origin, matches
from kernelmark.results import Run
from kernelmark.tool import Exit, ToolError, add_version, positive_integer, regex_of, say
from kernelmark_torch import own_function, plan, rows
from kernelmark_torch.check import describe
from kernelmark_torch.device import Device, open_device
from kernelmark_torch.measure import IMPLEMENTATIONS, Implementation, measure
from kernelmark_torch.op import USUAL_IMPLEMENTATIONS
from kernelmark_torch.ops import OPS
from kernelmark_torch.own_function import OwnFunction
from kernelmark_torch.plan import Case, Plan, Settings


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    planned = plan.read(options.plan)
    with redirect_stdout(sys.stderr):  # What a user's code prints is no result.
        implementations = _implementations(options.impl, planned)
    chosen = _choose(planned, implementations, options.benchmark_filter)
    out: Path | None = options.benchmark_out
    files.refuse_to_overwrite([out] if out else [], _files_read(options, planned, implementations))
    device = open_device(planned.settings.device)
    context = _context(planned, device)
    yardsticks = _yardsticks(options.beside, context["gpu_name"], [case for case, _ in chosen])
    run = _Run(implementations, planned.settings, device, options.benchmark_repetitions, yardsticks, context)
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
    implementations: dict[str, Implementation]
    settings: Settings
    device: Device
    repetitions: int
    yardsticks: dict[str, rows.Yardstick]
    context: dict[str, Any]
    entries: list[rows.Entry] = field(default_factory=list)
    abandoned: str = ""

    def add(self, index: int, case: Case, implementation: str) -> list[rows.Entry]:
        with redirect_stdout(sys.stderr):
            new = self._measure(index, case, implementation)
        is_own = isinstance(self.implementations[implementation], OwnFunction)
        for entry in new:
            entry["origin"] = Origin.CEILING if case.is_ceiling else Origin.USER if is_own else Origin.BASELINE
        self.entries += new
        if not self.abandoned:
            gc.collect()
            self.device.release_memory()
        return new

    def save(self, path: Path) -> None:
        files.write_whole(path, json.dumps({"context": self.context, "benchmarks": self.entries}, indent=2) + "\n")

    def _measure(self, index: int, case: Case, implementation: str) -> list[rows.Entry]:
        name = f"{case.name}/{implementation}"
        if self.abandoned:
            return [rows.failed_row(name, index, f"not run: {self.abandoned}")]
        if (op := OPS.get(case.op)) is None:
            return self._skip(name, f"the PyTorch baseline has no op {case.op!r}")
        how = self.implementations[implementation]
        if implementation in op.implementations and (reason := op.refusal(case, implementation, self.device.where)):
            return self._skip(name, reason)
        try:
            measured = measure(case, op, how, self.settings, self.device, self.repetitions)
        except torch.OutOfMemoryError:
            return self._skip(name, "too large: PyTorch ran out of memory")
        except Exception as error:  # A wrong result, or any mishap inside PyTorch, fails this row and no other.
            if isinstance(error, NotImplementedError) and isinstance(how, OwnFunction):
                return self._skip(name, str(error) or "it declines this case")
            if not self.device.is_usable():
                self.abandoned = f"{name} left the GPU unusable"
            say(f"failed: {name}: {describe(error)}")
            return [rows.failed_row(name, index, describe(error))]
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
    add("--impl", action="append", default=[], metavar="NAME=module:function", help="your own function; repeatable")
    add("--beside", type=Path, metavar="RESULTS", help="the programs' results on this GPU, for speedup and sol")
    add("--benchmark_filter", default="", metavar="REGEX", help="only the rows that match; after a -, the others")
    add("--benchmark_repetitions", type=positive_integer, default=1, metavar="N")
    add("--benchmark_format", choices=("console", "json"), default="console")
    add("--benchmark_out", type=Path, metavar="FILE", help="JSON, which is valid after every row")
    add_version(parser)
    return parser


def _implementations(texts: list[str], planned: Plan) -> dict[str, Implementation]:
    implementations: dict[str, Implementation] = dict(IMPLEMENTATIONS)
    for own in map(own_function.load, texts):
        if own.name in implementations.keys() | planned.implementations:
            raise ToolError(f"--impl: the name {own.name!r} is taken")
        own.require_some(planned.cases)
        implementations[own.name] = own
    return implementations


def _files_read(options: argparse.Namespace, planned: Plan, implementations: dict[str, Implementation]) -> list[Path]:
    sources = [how.file for how in implementations.values() if isinstance(how, OwnFunction) and how.file]
    beside = reader.result_files(options.beside) if options.beside else []
    plan_file = Path("/dev/stdin") if options.plan == plan.STANDARD_INPUT else options.plan
    return Run(plan_file, planned.context).files + beside + sources


def _choose(planned: Plan, implementations: dict[str, Implementation], pattern: str) -> list[tuple[Case, str]]:
    negated = pattern.startswith("-")
    regex = regex_of("--benchmark_filter", "" if pattern == "all" else pattern.removeprefix("-"))
    every = [
        (case, name)
        for case in planned.cases
        for name, how in implementations.items()
        if (how.serves(case) if isinstance(how, OwnFunction) else name in _built_in(case))
    ]
    chosen = [(case, each) for case, each in every if matches(regex, f"{case.name}/{each}{MANUAL_TIME}") != negated]
    if every and not chosen:
        raise ToolError(f"--benchmark_filter: {pattern!r} matches no case. Names look like {every[0][0].name}/torch")
    return chosen


def _built_in(case: Case) -> tuple[str, ...]:
    return OPS[case.op].implementations if case.op in OPS else USUAL_IMPLEMENTATIONS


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
