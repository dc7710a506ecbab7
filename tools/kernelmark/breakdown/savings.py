"""Each role's time in a step, and what reaching its floor would save. Times are microseconds, over all calls."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from kernelmark.names import OLDER_BESIDE_FP8, OURS, Origin
from kernelmark.results import Results, Row


@dataclass(frozen=True)
class Line:
    role: str
    calls: float
    row: Row  # Of the implementation that takes the role.
    time: float
    floor: float | None
    reference: float | None
    saved: float | None  # By a user's implementation, against ours.

    @property
    def implementation(self) -> str:
        return self.row.title.rpartition("/")[2]

    @property
    def note(self) -> str:
        """Whose kernel it is, unless it is simply ours."""
        if self.saved is not None:
            return f"{self.implementation}, which saves {self.saved:.1f} us"
        if self.row.origin is Origin.BASELINE:
            return f"{self.implementation}, a baseline"
        return "" if self.implementation == OURS else self.implementation

    @property
    def saving(self) -> float | None:
        """The floor is itself a measurement, and a kernel may be a little under it."""
        return None if self.floor is None else max(self.time - self.floor, 0)


@dataclass(frozen=True)
class Savings:
    lines: list[Line]  # The largest saving first.
    missing: dict[str, str]  # Why, by role.

    def total(self, column: str) -> float | None:
        """None unless every line has a figure, so that the columns sum the same roles."""
        values = [getattr(line, column) for line in self.lines]
        return None if None in values else sum(values)

    def share(self, line: Line) -> float:
        return line.time / self._whole_time

    @cached_property
    def _whole_time(self) -> float:
        return self.total("time") or 1


def savings_of(results: Results, roles: Iterable[tuple[str, float, list[Row]]]) -> Savings:
    """From each role's name, its calls, and every row of its case."""
    lines, missing = [], {}
    for role, calls, rows in roles:
        # A baseline takes a role only where the library has no kernel, and never a row of another precision.
        ours = [row for row in rows if row.origin is Origin.OURS]
        usual = ours or [row for row in rows if row.origin is Origin.BASELINE and not _is_other_precision(row)]
        fastest = _fastest([*usual, *(row for row in rows if row.origin is Origin.USER)])
        if fastest is None or fastest.time is None:
            missing[role] = _failure(usual or rows)
            continue
        library = _fastest(ours)
        saved = library.time - fastest.time if library and library.time and library is not fastest else None
        floor, reference, saved = (
            each and each * calls for each in (fastest.floor, results.reference_time(fastest), saved)
        )
        lines.append(Line(role, calls, fastest, fastest.time * calls, floor, reference, saved))
    return Savings(sorted(lines, key=lambda line: (-(line.saving or 0), -line.time)), missing)


def _is_other_precision(row: Row) -> bool:
    return row.case is not None and row.case.implementation in OLDER_BESIDE_FP8


def _fastest(rows: list[Row]) -> Row | None:
    return min((row for row in rows if row.time), key=lambda row: row.time or 0, default=None)


def _failure(rows: list[Row]) -> str:
    failed = next((row for row in rows if row.error is not None), None)
    if failed is None:
        return "not run"
    return f"failed: {failed.error}" if failed.was_run else str(failed.error)
