"""A Plot as a Matplotlib figure, and that as a file."""

import io
import itertools
import warnings
from typing import Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelmark.names import OURS
from kernelmark.report.charts.plot import PALETTE, Plot, Scale, Series
from kernelmark.results import Results

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # A name may hold $.
        "text.usetex": False,
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "grid.color": "#e8e8e8",
        "legend.frameon": False,
    }
)

_WIDTH = 12.0
_MOST_IN_LEGEND = 24


def render(figure: Figure, file_format: Literal["svg", "png"]) -> bytes:
    out = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(out, format=file_format, dpi=110)
    return out.getvalue()


def colors_for(results: Results) -> dict[str, str]:
    """An implementation has one colour in every chart. Ours is drawn last, on top."""
    others = sorted({row.case.implementation for row in results.rows.values() if row.case} - {OURS})
    return dict(zip(others, itertools.cycle(PALETTE[1:]))) | {OURS: PALETTE[0]}


def figure_of(plot: Plot) -> Figure:
    """Margins are set by hand, in inches: a layout engine would take most of the time."""
    longest = max((len(line) for _, text in plot.x.ticks for line in text.splitlines()), default=0)
    title_room, label_room = 0.5, 0.4 + 0.05 * longest if plot.x.is_words else 0.55
    total = plot.height + label_room + title_room
    figure = Figure(figsize=(_WIDTH, total))
    figure.subplots_adjust(left=0.08, right=0.98, bottom=label_room / total, top=1 - title_room / total, wspace=0.3)
    figure.text(0.01, 1 - 0.25 / total, plot.title, fontsize=11, fontweight="bold")
    for index, panel in enumerate(plot.panels):
        ax = figure.add_subplot(1, len(plot.panels), index + 1)
        for series in panel.series:
            _draw(ax, series)
        _apply(ax, plot.x, panel.y)

    handles, labels = figure.axes[0].get_legend_handles_labels()
    if len(plot.panels) > 1:
        figure.legend(handles, labels, loc="upper right", ncols=min(len(labels), 5) or 1, columnspacing=1)
    else:
        figure.subplots_adjust(right=0.72)
        shown = slice(-_MOST_IN_LEGEND, None)
        figure.legend(handles[shown], labels[shown], loc="center left", bbox_to_anchor=(0.73, 0.5), fontsize=8)
    return figure


def _draw(ax: Axes, series: Series) -> None:
    xs, ys, *band = zip(*series.points, strict=True)
    if band and series.line:
        ax.fill_between(xs, band[0], band[1], color=series.color, alpha=0.25, linewidth=0)
    elif band:
        ax.vlines(xs, band[0], band[1], color=series.color, alpha=0.25, linewidth=5)
    label = f" {series.label}" if series.label.startswith("_") else series.label  # Else a legend leaves it out.
    ax.plot(xs, ys, series.marker + series.line, color=series.color, markersize=3.5, linewidth=1.3, label=label)


def _apply(ax: Axes, x: Scale, y: Scale) -> None:
    ax.set(xscale="log" if x.is_log else "linear", xlim=(x.low, x.high), xlabel=x.label)
    ax.set(yscale="log" if y.is_log else "linear", ylim=(y.low, y.high), ylabel=y.label)
    ax.minorticks_off()
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor", "fontsize": 8} if x.is_words else {}
    ax.set_xticks([tick for tick, _ in x.ticks], [text for _, text in x.ticks], minor=False, **slant)
    ax.set_yticks([tick for tick, _ in y.ticks], [text for _, text in y.ticks])
