"""Measurements as the rows of kernelmark's JSON, and of a table."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kernelmark.names import MANUAL_TIME, case_of
from kernelmark.results import Results
from kernelmark.text import printable
from kernelmark_torch.measure import Measurement
from kernelmark_torch.op import Op
from kernelmark_torch.plan import Case

Entry = dict[str, Any]

_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "stddev": statistics.stdev,
    "cv": lambda values: statistics.stdev(values) / (statistics.fmean(values) or 1),
}


@dataclass(frozen=True)
class Yardstick:
    """What only the program can measure of a case, in microseconds. 0 is unknown."""

    reference: float = 0
    floor: float = 0


def yardsticks(results: Results) -> dict[str, Yardstick]:
    return {
        case_of(row.name): Yardstick(results.reference_time(row) or 0, row.floor)
        for row in results.rows.values()
        if row.floor
    }


def timed_rows(name: str, index: int, case: Case, op: Op, measured: Measurement, yardstick: Yardstick) -> list[Entry]:
    figures = [_figures(case, op, batches, yardstick) | measured.counters for batches in measured.repetitions]
    head = _head(name, index, len(figures))
    iterations = measured.launches * len(measured.repetitions[0])
    rows = [head | {"repetition_index": i, "iterations": iterations} | each for i, each in enumerate(figures)]
    for aggregate, function in _AGGREGATES.items() if len(figures) > 1 else ():
        identity = {
            "name": f"{head['name']}_{aggregate}",
            "run_type": "aggregate",
            "aggregate_name": aggregate,
            "aggregate_unit": "percentage" if aggregate == "cv" else "time",
            "iterations": len(figures),
        }
        rows.append(head | identity | {key: function([each[key] for each in figures]) for key in figures[0]})
    return rows


def failed_row(name: str, index: int, message: str) -> Entry:
    failure = {"error_occurred": True, "error_message": message, "iterations": 0, "real_time": 0, "cpu_time": 0}
    return _head(name, index, 1) | {"repetition_index": 0} | failure


def table_header(width: int) -> str:
    return f"{'case':<{width}} {'time us':>11} {'GB/s':>8} {'speedup':>8} {'sol':>6} {'error':>8} {'compile s':>10}\n"


def table_line(row: Entry, width: int) -> str:
    name = f"{printable(row['name'].replace(MANUAL_TIME, '')):<{width}}"
    if row.get("error_occurred"):
        return f"{name} ERROR: {printable(row['error_message'])}\n"
    rates = f"{row['real_time'] / 1e3:>11.3f} {row['GB/s']:>8.1f} {row['speedup']:>8.2f} {row['sol']:>6.2f}"
    return f"{name} {rates} {row['rel_err']:>8.1e} {row['compile_s']:>10.2f}\n"


def _head(name: str, index: int, repetitions: int) -> Entry:
    return {
        "name": name + MANUAL_TIME,
        "family_index": index,
        "per_family_instance_index": 0,
        "run_name": name + MANUAL_TIME,
        "run_type": "iteration",
        "repetitions": repetitions,
        "threads": 1,
        "time_unit": "ns",
    }


def _figures(case: Case, op: Op, batches: list[float], yardstick: Yardstick) -> dict[str, float]:
    seconds = statistics.fmean(batches)
    tenths = statistics.quantiles(batches, n=10, method="inclusive")
    return {
        "real_time": 1e9 * seconds,
        "cpu_time": 1e9 * seconds,
        "bytes_per_second": case.bytes / seconds,
        "GB/s": case.bytes / seconds / 1e9,
        "TFLOPs": case.flops / seconds / 1e12,
        "speedup": yardstick.reference / 1e6 / seconds,
        "sol": yardstick.floor / 1e6 / seconds,
        "calls": case.calls,
        **{f"p{percent}_us": 1e6 * tenths[percent // 10 - 1] for percent in (20, 50, 80, 90)},
        **op.counters(case, yardstick.reference),
    }
