"""One sweep: time, rate and memory, with a line per implementation inside its p20-p80 band."""

import itertools
import math
from collections.abc import Callable, Sequence

from matplotlib.figure import Figure

from kernelmark.report.charts.canvas import figure_of
from kernelmark.report.charts.plot import (
    LEAST_LOGARITHMIC,
    LIMIT_COLOR,
    Panel,
    Plot,
    Scale,
    Series,
    drawable,
    heights_of,
    linear_scale,
    log_scale,
    numbered,
    short,
    word_scale,
)
from kernelmark.report.sweeps import CASE, Sweep
from kernelmark.results import Row

# Above this many FLOPs per byte, a sweep's TFLOPs are worth a panel.
_COMPUTE_BOUND = 4
_MOST_MARKERS = 40  # On one line.
_TIME, _MEMORY = "time, us", "memory, MB"

# A figure of a row, and its value at the row's 20th and 80th percentiles.
Banded = tuple[float, float, float]


def sweep_plot(sweep: Sweep, colors: dict[str, str]) -> Plot:
    rows = [row for _, row in sweep.points]
    panels: dict[str, Callable[[Row], Banded | None]] = {_TIME: _time}
    if any(row.counter("GB/s") for row in rows):
        panels["GB/s"] = lambda row: _rate(row, "GB/s")
    if any((row.intensity or 0) > _COMPUTE_BOUND for row in rows):
        panels["TFLOPs"] = lambda row: _rate(row, "TFLOPs")
    if any(row.counter("memory_MB") for row in rows):
        panels[_MEMORY] = _memory

    position, x = _positions(sweep)
    joined = sweep.axis != CASE
    points = sorted(((position[place], row) for place, row in sweep.points), key=lambda point: point[0])
    by_name = {
        name: [(at, row) for at, row in points if row.case and row.case.implementation == name] for name in colors
    }
    drawn = []
    for label, banded_of in panels.items():
        lines = {
            name: [(at, *banded) for at, row in own if (banded := banded_of(row))] for name, own in by_name.items()
        }
        series = [_series(name, colors[name], "o", "-", line, joined=joined) for name, line in lines.items() if line]
        if label == _TIME:
            series += _limits(points, joined=joined)
        series = drawable(series, least=0)
        drawn.append(Panel(_y_scale(label, heights_of(series), x), series))
    return Plot(short(sweep.title, 80), x, drawn)


def sweep_chart(sweep: Sweep, colors: dict[str, str]) -> Figure:
    """For scripts written against release 0.1."""
    return figure_of(sweep_plot(sweep, colors))


def _series(
    label: str, color: str, marker: str, line: str, points: Sequence[tuple[float, ...]], *, joined: bool
) -> Series:
    is_crowded = joined and len(points) > _MOST_MARKERS
    return Series(short(label), color, "" if is_crowded else marker, line if joined else "", list(points))


def _limits(points: list[tuple[float, Row]], *, joined: bool) -> list[Series]:
    limits = []
    if floors := {x: floor for x, row in points if (floor := row.floor)}:
        limits.append(_series("floor", LIMIT_COLOR, "_", "--", list(floors.items()), joined=joined))
    if joined and (ideal := _ideal(points)):
        limits.append(Series("ideal", "#000000", "", ":", list(ideal.items())))
    return limits


def _ideal(points: list[tuple[float, Row]]) -> dict[float, float]:
    """The dense time less the share that is skipped. Only at full sparsity is a 0 more than a missing reference."""
    known = {x: ideal for x, row in points if (ideal := row.counter("ideal_us"))}
    ends = {x: 0.0 for x, row in points if row.case and ("sparsity", "100") in row.case.axes}
    return dict(sorted((known | ends).items())) if known else {}


def _time(row: Row) -> Banded | None:
    time = row.time
    return (time, row.counter("p20_us") or time, row.counter("p80_us") or time) if time else None


def _rate(row: Row, counter: str) -> Banded | None:
    rate, times = row.counter(counter), _time(row)
    return (rate, rate * times[0] / times[1], rate * times[0] / times[2]) if rate and times else None


def _memory(row: Row) -> Banded | None:
    megabytes = row.counter("memory_MB")
    return (megabytes, megabytes, megabytes) if megabytes else None


def _positions(sweep: Sweep) -> tuple[dict[str, float], Scale]:
    """Where each place lies on the x axis. Words line up by the size of their case."""
    if not all(place.isdecimal() and len(place) < 20 for place, _ in sweep.points):
        by_size = sorted(sweep.points, key=lambda point: point[1].counter("memory_MB") or 0)
        words = list(dict.fromkeys(place for place, _ in by_size))
        return {word: index for index, word in enumerate(words)}, word_scale(words)
    position = {place: float(place) for place, _ in sweep.points}
    values = sorted(position.values())
    is_log = values[0] > 0 and values[-1] > 16 * values[0]
    scale = log_scale(sweep.axis, values) if is_log else linear_scale(sweep.axis, values, from_zero=False)
    spots = [math.log(value) for value in values] if is_log else values
    have_room = min(high - low for low, high in itertools.pairwise(spots)) > 0.12 * (spots[-1] - spots[0])
    return position, scale._replace(ticks=numbered(values)) if have_room else scale


def _y_scale(label: str, values: list[float], x: Scale) -> Scale:
    may_be_log = label in (_TIME, _MEMORY) and min(values, default=0) >= LEAST_LOGARITHMIC
    is_log = may_be_log and max(values) > (4 if x.is_log else 20) * min(values)
    return log_scale(label, values) if is_log else linear_scale(label, values)
