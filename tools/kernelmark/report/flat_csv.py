"""Every row of every night as one table, with each part of a name in a column of its own."""

import csv
import io

from kernelmark.report.cards import Card
from kernelmark.results import Row, is_finite
from kernelmark.text import spreadsheet

_CONTEXT = ("date", "git_commit", "gpu_name", "driver_version", "cuda_version")
_NAME = ("op", "model", "role", "dtype", "implementation")
_OUTCOME = ("time_us", "repetitions", "label", "error")

# Google Benchmark's own numbers in a row. Any other is a counter.
_NOT_COUNTERS = {"family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"}
_NOT_COUNTERS |= {"iterations", "real_time", "cpu_time"}

Cell = str | float | None


def render(cards: list[Card]) -> str:
    rows = [row for card in cards for night in card.nights for row in night.rows.values()]
    axes, counters = [_axes(row) for row in rows], [_counters(row) for row in rows]
    axis_names, counter_names = (list(dict.fromkeys(key for d in dicts for key in d)) for dicts in (axes, counters))

    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")

    def write(cells: list[Cell]) -> None:
        writer.writerow(spreadsheet(cell) if isinstance(cell, str) else _rounded(cell) for cell in cells)

    write([*_CONTEXT, "name", *_NAME, *axis_names, *_OUTCOME, *counter_names])
    for row, own_axes, own_counters in zip(rows, axes, counters, strict=True):
        write(
            [
                *map(row.run.get, _CONTEXT),
                row.title,
                *(getattr(row.case, part, None) for part in _NAME),
                *map(own_axes.get, axis_names),
                *(row.time, len(row.entries), row.label, row.error),
                *map(own_counters.get, counter_names),
            ]
        )
    return out.getvalue()


def _axes(row: Row) -> dict[str, str]:
    return dict(row.case.axes + row.case.settings) if row.case else {}


def _counters(row: Row) -> dict[str, float | None]:
    names = (name for name, value in row.entries[0].items() if is_finite(value) and name not in _NOT_COUNTERS)
    return {name: row.counter(name) for name in names}


def _rounded(value: float | None) -> str:
    """Drops only the dust that a change of unit leaves."""
    return "" if value is None else f"{value:.12g}"
