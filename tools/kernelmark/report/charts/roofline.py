"""Every row's TFLOPs against its FLOPs per byte, under what the card can do."""

import itertools
import math
from collections import defaultdict

from matplotlib.figure import Figure

from kernelmark.names import Origin
from kernelmark.report.charts.canvas import LIMIT_COLOR, MARKERS, legend_beside, legend_label, log_ticks, new_figure
from kernelmark.results import Results


def roofline_chart(results: Results, colors: dict[str, str]) -> Figure:
    rows = [row for row in results.rows.values() if row.case and row.intensity]
    figure, (ax,) = new_figure("Roofline", 1, 0.55, height=4.8)
    groups = defaultdict(list)
    for row in rows:
        if row.case:
            groups[row.case.op, row.case.implementation].append((row.intensity, row.counter("TFLOPs")))
    markers = dict(zip(dict.fromkeys(op for op, _ in groups), itertools.cycle(MARKERS)))
    for (op, name), points in groups.items():
        xs, ys = zip(*points, strict=True)
        ax.plot(xs, ys, markers[op], color=colors[name], markersize=4, alpha=0.6, label=legend_label(f"{op} {name}"))

    intensities = [row.intensity or 1 for row in rows]
    for label, gigabytes, teraflops, style in _roofs(results):
        ridge = min(max(1e3 * teraflops / gigabytes, min(intensities) / 2), 2 * max(intensities))
        span = [min(intensities) / 2, ridge, 2 * max(intensities)]
        ax.plot(span, [min(teraflops, x * gigabytes / 1e3) for x in span], style, color=LIMIT_COLOR, label=label)
    ax.set(xscale="log", yscale="log", xlabel="FLOPs per byte", ylabel="TFLOPs")
    log_ticks(ax.xaxis)
    log_ticks(ax.yaxis)
    legend_beside(figure, ax)
    return figure


def _roofs(results: Results) -> list[tuple[str, float, float, str]]:
    """Label, GB/s, TFLOPs and line style. The roof is flat only where a product shows how high it is."""
    cold = [row for row in results.rows.values() if row.case and "cache" not in dict(row.case.settings)]
    gigabytes = max((row.counter("GB/s") or 0 for row in cold), default=0)
    products = [rate for row in cold if row.origin is Origin.CEILING and (rate := row.counter("TFLOPs"))]
    teraflops = max(products, default=math.inf)
    roofs = []
    if gigabytes > 0 and teraflops > 0:
        flat = f", {teraflops:.3g} TFLOPs" if products else ""
        roofs.append((f"best measured: {gigabytes:.0f} GB/s{flat}", gigabytes, teraflops, "--"))
    if peak := max((run.number("pin_bytes_per_second") / 1e9 for run in results.runs), default=0):
        roofs.append((f"peak memory bandwidth: {peak:.0f} GB/s", peak, teraflops, ":"))
    return roofs
