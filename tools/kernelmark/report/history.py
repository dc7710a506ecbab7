"""Each case's time over the nights."""

import math
from collections import defaultdict
from dataclasses import dataclass

from kernelmark.results import Results, Row, geometric_mean

# A trace's height spans at least this change either way, so that noise looks like noise.
_LEAST_SPAN = math.log(1.05)


@dataclass(frozen=True)
class Point:
    x: float  # From 0, the first night, to 1.
    y: float  # From 0, the fastest, to 1.
    row: Row


@dataclass(frozen=True)
class Trace:
    row: Row  # The newest.
    points: list[Point]
    first: float | None
    change: float | None  # Since the first.


def traces(nights: list[Results]) -> list[Trace]:
    """Those that slowed most come first. A single night has none."""
    if len(nights) < 2:
        return []
    by_name = defaultdict(list)
    for index, night in enumerate(nights):
        for name, row in night.rows.items():
            by_name[name].append((index / (len(nights) - 1), row))
    found = [_trace(rows) for rows in by_name.values() if len(rows) > 1]
    return sorted(found, key=lambda trace: -math.inf if trace.change is None else -trace.change)


def mean_changes(nights: list[Results]) -> dict[str, list[float | None]]:
    """For each op and implementation, each night's geometric mean of its times over those that they first had."""
    first: dict[str, float] = {}
    ratios: dict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in nights])
    for index, night in enumerate(nights):
        for name, row in night.rows.items():
            if time := row.time:
                line = f"{row.case.op} {row.case.implementation}" if row.case else name.partition("/")[0]
                ratios[line][index].append(time / first.setdefault(name, time))
    return {line: [geometric_mean(night) for night in by_night] for line, by_night in ratios.items()}


def _trace(rows: list[tuple[float, Row]]) -> Trace:
    times = [time for _, row in rows if (time := row.time)]
    low, high = math.log(min(times, default=1)), math.log(max(times, default=1))
    span = max(high - low, 2 * _LEAST_SPAN)
    points = [Point(x, 0.5 + (math.log(t) - (low + high) / 2) / span if (t := row.time) else 1, row) for x, row in rows]
    newest = rows[-1][1]
    return Trace(newest, points, times[0] if times else None, newest.time / times[0] - 1 if newest.time else None)
