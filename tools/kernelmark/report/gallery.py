"""Every chart of one card, worked out only when it is wanted."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from kernelmark.report.cards import Card
from kernelmark.report.charts.canvas import colors_for
from kernelmark.report.charts.nights import history_plot
from kernelmark.report.charts.plot import Plot
from kernelmark.report.charts.roofline import roofline_plot
from kernelmark.report.charts.sweep import sweep_plot
from kernelmark.report.sweeps import sweeps_by_op

MOST_CHARTS = 40


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    plot: Callable[[], Plot]


@dataclass(frozen=True)
class Shelf:
    """The charts of one op along one axis."""

    axis: str
    charts: list[Chart]
    left_out: int


@dataclass(frozen=True)
class Gallery:
    by_op: dict[str, list[Shelf]]
    roofline: Chart | None
    history: Chart | None

    def __iter__(self) -> Iterator[Chart]:
        yield from (chart for shelves in self.by_op.values() for shelf in shelves for chart in shelf.charts)
        yield from filter(None, (self.roofline, self.history))


def gallery_of(card: Card, most: int) -> Gallery:
    colors = colors_for(card.current)
    by_op = {}
    for op, sweeps in sweeps_by_op(card.current).items():
        by_axis = defaultdict(list)
        for sweep in sweeps:
            by_axis[sweep.axis].append(Chart(sweep.title, sweep.fixed, partial(sweep_plot, sweep, colors)))
        by_op[op] = [Shelf(axis, some[:most], len(some[most:])) for axis, some in by_axis.items()]

    roof = Chart("roofline", "", partial(roofline_plot, card.current, colors))
    history = Chart("history", "", partial(history_plot, card.nights))
    has_flops = any(row.case and row.intensity for row in card.current.rows.values())
    has_repeats = sum(len(night.rows) for night in card.nights) > len(card.current.rows)
    return Gallery(by_op, roof if has_flops else None, history if has_repeats else None)
