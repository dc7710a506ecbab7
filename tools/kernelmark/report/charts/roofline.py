"""Every row's TFLOPs against its FLOPs per byte, under what the card can do."""

import itertools
import math
from collections import defaultdict

from kernelmark.names import Origin
from kernelmark.report.charts.plot import (
    LEAST_LOGARITHMIC,
    LIMIT_COLOR,
    MARKERS,
    Panel,
    Plot,
    Series,
    drawable,
    heights_of,
    log_scale,
    short,
)
from kernelmark.results import Results


def roofline_plot(results: Results, colors: dict[str, str]) -> Plot:
    groups: dict[tuple[str, str], list[tuple[float, ...]]] = defaultdict(list)
    for row in results.rows.values():
        if row.case and (intensity := row.intensity):
            groups[row.case.op, row.case.implementation].append((intensity, row.counter("TFLOPs") or 0))
    markers = dict(zip(dict.fromkeys(op for op, _ in groups), itertools.cycle(MARKERS)))
    series = [
        Series(short(f"{op} {name}"), colors[name], markers[op], "", points) for (op, name), points in groups.items()
    ]

    series = drawable(series, LEAST_LOGARITHMIC)
    intensities = [point[0] for each in series for point in each.points] or [1]
    low, high = min(intensities) / 2, 2 * max(intensities)
    for label, gigabytes, teraflops, line in _roofs(results):
        span = [low, min(max(1e3 * teraflops / gigabytes, low), high), high]
        series.append(Series(label, LIMIT_COLOR, "", line, [(x, min(teraflops, x * gigabytes / 1e3)) for x in span]))
    series = drawable(series, LEAST_LOGARITHMIC)
    panel = Panel(log_scale("TFLOPs", heights_of(series)), series)
    return Plot("Roofline", log_scale("FLOPs per byte", [low, high]), [panel], height=4.8)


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
