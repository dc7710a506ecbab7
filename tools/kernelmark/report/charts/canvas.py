"""What the charts have in common: style, colours, margins, and the way into a file."""

import io
import itertools
import warnings
from typing import Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from kernelmark.names import OURS
from kernelmark.results import Results
from kernelmark.text import printable

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # A name may hold $.
        "text.usetex": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "kernelmark",
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "grid.color": "#e8e8e8",
        "legend.frameon": False,
    }
)

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
LIMIT_COLOR = "#666666"
MARKERS = "osD^v<>PX"

_WIDTH = 12.0


def render(figure: Figure, file_format: Literal["svg", "png"]) -> bytes:
    out = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(out, format=file_format, dpi=110, metadata={"Date": None} if file_format == "svg" else None)
    return out.getvalue()


def colors_for(results: Results) -> dict[str, str]:
    """An implementation has one colour in every chart. Ours is drawn last, on top."""
    others = sorted({row.case.implementation for row in results.rows.values() if row.case} - {OURS})
    return dict(zip(others, itertools.cycle(PALETTE[1:]))) | {OURS: PALETTE[0]}


def new_figure(title: str, panels: int, label_room: float, height: float = 2.6) -> tuple[Figure, list[Axes]]:
    """Margins are set by hand, in inches: a layout engine would take most of the report's time."""
    title_room = 0.5
    total = height + label_room + title_room
    figure = Figure(figsize=(_WIDTH, total))
    figure.subplots_adjust(left=0.08, right=0.98, bottom=label_room / total, top=1 - title_room / total, wspace=0.3)
    figure.text(0.01, 1 - 0.25 / total, short(title, 80), fontsize=11, fontweight="bold")
    return figure, [figure.add_subplot(1, panels, index + 1) for index in range(panels)]


def log_ticks(axis: Axis) -> None:
    low, high = axis.get_data_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=12))
    axis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}" if x < 1e6 else f"{x / 1e6:.0f}M"))
    axis.set_minor_locator(NullLocator())


def legend_beside(figure: Figure, ax: Axes) -> None:
    figure.subplots_adjust(right=0.72)
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(handles[-24:], labels[-24:], loc="center left", bbox_to_anchor=(0.73, 0.5), fontsize=8)


def short(text: str, longest: int = 40) -> str:
    text = printable(text)
    return text if len(text) <= longest else text[: longest - 3] + "..."


def legend_label(text: str) -> str:
    """Matplotlib leaves out of a legend what starts with an underscore."""
    return " " + short(text)
