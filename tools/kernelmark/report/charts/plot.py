"""A chart as data. All choices are made here, so that the page and a PNG show the same."""

import itertools
import math
import textwrap
from collections.abc import Collection, Iterable
from typing import NamedTuple

from kernelmark.text import printable

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
LIMIT_COLOR = "#666666"
MARKERS = "osD^v<>PX"  # Matplotlib's names, as are those of the lines.

LARGEST = 1e30
LEAST_LOGARITHMIC = 1 / LARGEST

_MOST_TICKS = 12


class Series(NamedTuple):
    label: str
    color: str
    marker: str
    line: str  # Empty for points that stand alone.
    points: list[tuple[float, ...]]  # x and y, and for a band its two ends.


class Scale(NamedTuple):
    label: str
    low: float
    high: float
    is_log: bool
    ticks: list[tuple[float, str]]
    is_words: bool = False  # Its ticks are then slanted, and may have several lines.


class Panel(NamedTuple):
    y: Scale
    series: list[Series]


class Plot(NamedTuple):
    title: str
    x: Scale
    panels: list[Panel]  # Side by side. The first has every series of the legend.
    height: float = 2.6  # Of a panel, in twelfths of the whole width.


def short(text: str, longest: int = 40) -> str:
    text = printable(text)
    return text if len(text) <= longest else text[: longest - 3] + "..."


def drawable(series: Iterable[Series], least: float) -> list[Series]:
    """Less the points that no scale can hold, such as a damaged file's, and the series that are then empty."""
    kept = (
        each._replace(points=[p for p in each.points if all(least <= value <= LARGEST for value in p)])
        for each in series
    )
    return [each for each in kept if each.points]


def heights_of(series: Iterable[Series]) -> list[float]:
    return [y for each in series for point in each.points for y in point[1:]]


def linear_scale(label: str, values: Collection[float], *, from_zero: bool = True) -> Scale:
    low, high = min(values, default=0), max(values, default=1)
    span = high - (0 if from_zero else low)
    margin = 0.06 * (span if span > LEAST_LOGARITHMIC else max(abs(high), 1))
    low, high = 0 if from_zero else low - margin, high + margin
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= (high - low) / 6.5)
    ticks = [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Scale(short(label), low, high, False, numbered(ticks))


def log_scale(label: str, values: Collection[float]) -> Scale:
    values = values or [1]
    margin = max((max(values) / min(values)) ** 0.05, 1.1)
    low, high = min(values) / margin, max(values) * margin
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    marks = (factor * 10.0**decade for decade in decades for factor in ((1, 2, 5) if high < 300 * low else (1,)))
    ticks = [mark for mark in marks if low <= mark <= high] or [min(values)]
    return Scale(short(label), low, high, True, numbered(ticks[:: math.ceil(len(ticks) / _MOST_TICKS)]))


def word_scale(words: list[str], most: int = 40) -> Scale:
    """The words stand at 0, 1, 2 and so on. Of too many, the last and some others are written."""
    places = itertools.islice(reversed(range(len(words))), None, None, math.ceil(len(words) / most))
    ticks = [(float(place), "\n".join(textwrap.wrap(short(words[place], 66), 24))) for place in sorted(places)]
    return Scale("", -0.5, len(words) - 0.5, False, ticks, is_words=True)


def numbered(ticks: Iterable[float]) -> list[tuple[float, str]]:
    return [(tick, f"{tick / 1e6:g}M" if 1e6 <= tick < 1e12 else f"{tick:g}") for tick in ticks]
