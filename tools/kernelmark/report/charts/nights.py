"""How each op's times moved from commit to commit."""

import itertools
import math

from matplotlib.figure import Figure

from kernelmark.report.charts.canvas import MARKERS, PALETTE, legend_beside, legend_label, new_figure, short
from kernelmark.report.history import mean_changes
from kernelmark.results import Results


def history_chart(nights: list[Results]) -> Figure:
    figure, (ax,) = new_figure("Time against each case's first night: geometric means", 1, 1.1, height=3.2)
    styles = itertools.cycle(itertools.product(MARKERS, PALETTE))
    for (line, means), (marker, color) in zip(mean_changes(nights).items(), styles, strict=False):
        changes = [math.nan if mean is None else 100 * (mean - 1) for mean in means]
        ax.plot(changes, marker=marker, color=color, markersize=3, linewidth=1, label=legend_label(line))
    ticks = range(len(nights) - 1, -1, -math.ceil(len(nights) / 20))
    labels = [short(f"{nights[i].runs[0].commit[:7]} {nights[i].runs[0].day[5:10]}") for i in ticks]
    ax.set_xticks(ticks, labels, rotation=40, ha="right", rotation_mode="anchor")
    ax.set_ylabel("change, %")
    legend_beside(figure, ax)
    return figure
