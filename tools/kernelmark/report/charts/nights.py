"""How each op's times moved from commit to commit."""

import itertools

from kernelmark.report.charts.plot import (
    MARKERS,
    PALETTE,
    Panel,
    Plot,
    Series,
    drawable,
    heights_of,
    linear_scale,
    short,
    word_scale,
)
from kernelmark.report.history import mean_changes
from kernelmark.results import Results


def history_plot(nights: list[Results]) -> Plot:
    styles = itertools.cycle(itertools.product(MARKERS, PALETTE))
    series = [
        Series(
            short(line), color, marker, "-", [(x, 100 * (mean - 1)) for x, mean in enumerate(means) if mean is not None]
        )
        for (line, means), (marker, color) in zip(mean_changes(nights).items(), styles, strict=False)
    ]
    series = drawable(series, least=-100)
    x = word_scale([f"{night.runs[0].commit[:7]} {night.runs[0].day[5:10]}" for night in nights], most=20)
    y = linear_scale("change, %", heights_of(series), from_zero=False)
    return Plot("Time against each case's first night: geometric means", x, [Panel(y, series)], height=3.2)
