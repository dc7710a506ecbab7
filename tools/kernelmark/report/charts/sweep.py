"""One sweep: time, rate and memory, with a line per implementation inside its p20-p80 band."""

import itertools
import textwrap
from collections.abc import Callable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelmark.report.charts.canvas import LIMIT_COLOR, legend_label, log_ticks, new_figure, short
from kernelmark.report.sweeps import CASE, Sweep
from kernelmark.results import Row

# Above this many FLOPs per byte, a sweep's TFLOPs are worth a panel.
_COMPUTE_BOUND = 4
_MOST_MARKERS = 40  # On one line.
_TIME, _MEMORY = "time, us", "memory, MB"

# A figure of a row, and its value at the row's 20th and 80th percentiles.
Banded = tuple[float, float, float]


def sweep_chart(sweep: Sweep, colors: dict[str, str]) -> Figure:
    rows = [row for _, row in sweep.points]
    panels: dict[str, Callable[[Row], Banded | None]] = {_TIME: _time}
    if any(row.counter("GB/s") for row in rows):
        panels["GB/s"] = lambda row: _rate(row, "GB/s")
    if any((row.intensity or 0) > _COMPUTE_BOUND for row in rows):
        panels["TFLOPs"] = lambda row: _rate(row, "TFLOPs")
    if any(row.counter("memory_MB") for row in rows):
        panels[_MEMORY] = _memory

    position, numeric = _positions(sweep)
    label_room = 0.55 if numeric else 0.4 + 0.05 * max(len(line) for place in position for line in _wrapped(place))
    figure, axes = new_figure(sweep.title, len(panels), label_room)
    joined = sweep.axis != CASE
    points = sorted(((position[place], row) for place, row in sweep.points), key=lambda point: point[0])
    for ax, (label, figure_of) in zip(axes, panels.items(), strict=True):
        for name, color in colors.items():
            own = [(x, figure_of(row)) for x, row in points if row.case and row.case.implementation == name]
            _banded_line(ax, [(x, *banded) for x, banded in own if banded], name, color, joined)
        ax.set_ylabel(label)
        _place_ticks(ax, sweep.axis, position, numeric)
    if floors := {x: floor for x, row in points if (floor := row.floor)}:
        style = _style("_", "--", len(floors), joined)
        axes[0].plot(list(floors), list(floors.values()), style, color=LIMIT_COLOR, linewidth=1, label="floor")
    if joined and (ideal := _ideal(points)):
        axes[0].plot(list(ideal), list(ideal.values()), ":", color="black", linewidth=1.2, label="ideal")
    for ax, label in zip(axes, panels, strict=True):
        _scale_y(ax, may_be_log=label in (_TIME, _MEMORY))
    _legend(figure, axes[0])
    return figure


def _style(marker: str, line: str, points: int, joined: bool) -> str:
    return marker if not joined else marker + line if points <= _MOST_MARKERS else line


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


def _positions(sweep: Sweep) -> tuple[dict[str, float], bool]:
    """Where each place lies, and whether that is its own value. Words line up by the size of their case."""
    if all(place.isdecimal() for place, _ in sweep.points):
        return {place: float(place) for place, _ in sweep.points}, True
    by_size = sorted(sweep.points, key=lambda point: point[1].counter("memory_MB") or 0)
    return {place: index for index, place in enumerate(dict.fromkeys(place for place, _ in by_size))}, False


def _banded_line(
    ax: Axes, points: Sequence[tuple[float, float, float, float]], name: str, color: str, joined: bool
) -> None:
    if points:
        xs, values, firsts, seconds = zip(*points, strict=True)
        if joined:
            ax.fill_between(xs, firsts, seconds, color=color, alpha=0.25, linewidth=0)
        else:
            ax.vlines(xs, firsts, seconds, color=color, alpha=0.25, linewidth=5)
        style = _style("o", "-", len(xs), joined)
        ax.plot(xs, values, style, color=color, markersize=3.5, linewidth=1.4, label=legend_label(name))


def _place_ticks(ax: Axes, axis: str, position: dict[str, float], numeric: bool) -> None:
    values = sorted(position.values())
    if not numeric:
        labels = ["\n".join(_wrapped(place)) for place in position]
        ax.set_xlim(-0.5, len(values) - 0.5)
        ax.set_xticks(values, labels, rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
        return
    ax.set_xlabel(short(axis))
    if values[0] > 0 and values[-1] > 16 * values[0]:
        ax.set_xscale("log")
        log_ticks(ax.xaxis)
        if min(high / low for low, high in itertools.pairwise(values)) > (values[-1] / values[0]) ** 0.12:
            ax.set_xticks(values)


def _wrapped(place: str) -> list[str]:
    return textwrap.wrap(short(place, 66), 24) or [""]


def _scale_y(ax: Axes, may_be_log: bool) -> None:
    low, high = ax.dataLim.intervaly
    if may_be_log and low > 0 and high > (4 if ax.get_xscale() == "log" else 20) * low:
        ax.set_yscale("log")
        log_ticks(ax.yaxis)
    else:
        ax.set_ylim(0, 1.08 * high if high > 0 else 1)


def _legend(figure: Figure, ax: Axes) -> None:
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper right", ncols=min(len(labels), 5), columnspacing=1)
