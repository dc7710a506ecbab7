"""Results in memory: one row per benchmark, over all its repetitions. Times are microseconds."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeGuard

from kernelmark import names

NOT_RUN = "not run: "


@dataclass(frozen=True, eq=False)
class Run:
    """One run of one program."""

    path: Path
    context: dict[str, Any]

    def get(self, key: str) -> str:
        """Empty where the context lacks it."""
        value = self.context.get(key)
        return "" if value is None else str(value)

    def number(self, key: str) -> float:
        value = self.context.get(key)
        return value if is_finite(value) else 0

    @cached_property
    def gpu(self) -> str:
        return self.get("gpu_name")

    @property
    def files(self) -> list[Path]:
        """Its own, and the suite and models that it read."""
        listed = self.context.get("input_files")
        return [self.path, *(Path(str(path)) for path in (listed if isinstance(listed, list) else []))]

    @cached_property
    def commit(self) -> str:
        commit, dash, mark = self.get("git_commit").partition("-")
        return commit[:12] + dash + mark

    @cached_property
    def date(self) -> datetime:
        """The start of 1970 where it is unknown."""
        try:
            return datetime.fromisoformat(self.get("date")).astimezone(UTC)
        except (ValueError, OverflowError):
            return datetime.fromtimestamp(0, UTC)

    @cached_property
    def day(self) -> str:
        return f"{self.date:%Y-%m-%d %H:%M}" if self.date.timestamp() != 0 else ""


@dataclass(eq=False, slots=True)
class Row:
    name: str
    run: Run
    times: list[float]
    cpu_times: list[float]
    entries: list[dict[str, Any]]  # Each repetition, as the file has it.
    error: str | None
    time: float | None = field(init=False)  # The median. A row that failed in any repetition has none.

    def __post_init__(self) -> None:
        self.time = None if self.error is not None else statistics.median(self.times)

    @property
    def title(self) -> str:
        return self.name.removesuffix(names.MANUAL_TIME)

    @property
    def was_run(self) -> bool:
        """False for a row that never got its turn, as after an interrupt or another row's crash."""
        return self.error is None or not self.error.startswith(NOT_RUN)

    @property
    def floor(self) -> float | None:
        time, sol = self.time, self.counter("sol")
        return time * sol if time and sol else None

    @property
    def intensity(self) -> float | None:
        """FLOPs per byte."""
        teraflops, gigabytes = self.counter("TFLOPs") or 0, self.counter("GB/s") or 0
        return 1e3 * teraflops / gigabytes if teraflops > 0 and gigabytes > 0 else None

    @property
    def label(self) -> str:
        return str(self.entries[0].get("label", "")) if self.entries else ""

    @property
    def case(self) -> names.CaseName | None:
        return names.parse(self.name)

    @property
    def origin(self) -> names.Origin:
        """A row of some other Google Benchmark program is its user's."""
        with suppress(ValueError):
            return names.Origin(self.entries[0].get("origin", "") if self.entries else "")
        return self.case.origin if self.case else names.Origin.USER

    def counter(self, name: str) -> float | None:
        """The median, where the row has that counter."""
        if self.error is not None:
            return None
        if len(self.entries) == 1:  # The usual case, and large files feel it.
            return value if is_finite(value := self.entries[0].get(name)) else None
        values = [value for entry in self.entries if is_finite(value := entry.get(name))]
        return statistics.median(values) if values else None


@dataclass(eq=False)
class Results:
    runs: list[Run] = field(default_factory=list)
    rows: dict[str, Row] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # Why, by a row's title or a model's name.

    def rows_beside(self, row: Row) -> list[Row]:
        """Every row of its case."""
        return self._by_case[names.case_of(row.name)]

    def reference_of(self, row: Row) -> Row | None:
        """The row of the same case that speedups are against."""
        return self._references[names.case_of(row.name)]

    def reference_time(self, row: Row) -> float | None:
        if reference := self.reference_of(row):
            return reference.time
        # A filter may drop the reference's row, but its batches still ran between this row's.
        time, speedup = row.time, row.counter("speedup")
        return time * speedup if time and speedup else None

    def values_of(self, key: str) -> list[str]:
        """Those that a key of the context takes."""
        return sorted({run.get(key) for run in self.runs} - {""})

    @cached_property
    def _by_case(self) -> dict[str, list[Row]]:
        by_case = defaultdict(list)
        for row in self.rows.values():
            by_case[names.case_of(row.name)].append(row)
        return by_case

    @cached_property
    def _references(self) -> dict[str, Row | None]:
        return {case: _reference_among(rows) for case, rows in self._by_case.items()}


def _reference_among(rows: list[Row]) -> Row | None:
    exact = [row for row in rows if row.counter("speedup") == 1]
    by_name = {row.title.rpartition("/")[2]: row for row in exact or rows if row.error is None}
    for name in names.REFERENCES:
        if name in by_name:
            return by_name[name]
    return exact[0] if exact else None


def is_finite(value: object) -> TypeGuard[float]:
    return (type(value) is float or type(value) is int) and abs(value) < 1e100


def geometric_mean(ratios: Iterable[float]) -> float | None:
    """Of those that have a logarithm."""
    usable = [ratio for ratio in ratios if 0 < ratio < math.inf]
    return statistics.geometric_mean(usable) if usable else None
