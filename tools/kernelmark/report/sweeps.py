"""Finds what is worth a chart: cases that differ along one axis and in nothing else. Knows no family."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from kernelmark.names import CUSTOM_MODEL, CaseName, Origin, Pairs
from kernelmark.results import Results, Row

MODEL = "model"
CASE = "case"  # The axis of the chart for cases that lie on no sweep.

_UNNAMED = (MODEL, "role", "dtype")
_CASES_PER_CHART = 6

Case = tuple[CaseName, Row]


@dataclass(frozen=True)
class Sweep:
    op: str
    axis: str
    fixed: str  # What its cases have in common.
    points: list[tuple[str, Row]]  # Each row, after its place on the axis.

    @property
    def title(self) -> str:
        return f"{self.op} by {self.axis}: {self.fixed}"


def sweeps_by_op(results: Results) -> dict[str, list[Sweep]]:
    by_op: dict[str, list[Case]] = defaultdict(list)
    for row in results.rows.values():
        if row.case and row.time:
            by_op[row.case.op].append((row.case, row))
    ceilings_last = sorted(by_op, key=lambda op: by_op[op][0][1].origin is Origin.CEILING)
    return {op: list(_sweeps(op, by_op[op])) for op in ceilings_last}


def _sweeps(op: str, cases: list[Case]) -> Iterator[Sweep]:
    # An op may have shapes that follow from the tokens, and others beside them.
    free = {kind: _free_axes([case for case, _ in cases if _has_tokens(case) == kind]) for kind in (True, False)}
    places = [(_coordinates(case, free[_has_tokens(case)]), row) for case, row in cases]
    axes = dict.fromkeys(["tokens", MODEL, *(axis for case, _ in cases for axis, _ in case.axes)])
    charted: set[Row] = set()
    for axis in axes:
        for sweep in _along(op, axis, places):
            charted.update(row for _, row in sweep.points)
            yield sweep

    rest: dict[str, list[Row]] = defaultdict(list)
    for coordinates, row in places:
        if row not in charted:
            rest[_spell(tuple(coordinates.items()))].append(row)
    labels = list(rest)
    for start in range(0, len(labels), _CASES_PER_CHART):
        some = labels[start : start + _CASES_PER_CHART]
        fixed = some[0] if len(some) == 1 else f"{some[0]} and {len(some) - 1} more"
        yield Sweep(op, CASE, fixed, [(label, row) for label in some for row in rest[label]])


def _has_tokens(case: CaseName) -> bool:
    return "tokens" in dict(case.axes)


def _free_axes(cases: list[CaseName]) -> set[str]:
    """The axes that a model's cases are swept along. The others follow from the model and the tokens."""
    alike = defaultdict(list)
    for case in cases:
        axes = dict(case.axes)
        if case.model != CUSTOM_MODEL:
            alike[case.model, case.role, axes.get("tokens"), axes.get("tp")].append(axes)
    swept = {axis for one, *others in alike.values() for other in others for axis, _ in one.items() ^ other.items()}
    return {"tokens", "tp"} | swept


def _coordinates(case: CaseName, free: set[str]) -> dict[str, str]:
    if case.model == CUSTOM_MODEL:
        label = {} if case.role == CASE else {"role": case.role}
        return label | {"dtype": case.dtype} | dict(case.axes) | dict(case.settings)
    axes = {axis: value for axis, value in case.axes if axis in free}
    axes.setdefault("tp", "1")
    return {MODEL: case.model, "role": case.role, "dtype": case.dtype} | axes | dict(case.settings)


def _along(op: str, axis: str, places: list[tuple[dict[str, str], Row]]) -> Iterator[Sweep]:
    # Each model has a dtype of its own.
    varying = (MODEL, "dtype") if axis == MODEL else (axis,)
    groups = defaultdict(list)
    for coordinates, row in places:
        if axis in coordinates:
            fixed = tuple(pair for pair in coordinates.items() if pair[0] not in varying)
            groups[fixed].append((" ".join(coordinates[key] for key in varying), row))
    for fixed, points in groups.items():
        if len({place for place, _ in points}) > 1:
            yield Sweep(op, axis, _spell(fixed), points)


def _spell(coordinates: Pairs) -> str:
    shown = (pair for pair in coordinates if pair != ("tp", "1"))
    return " ".join(value if axis in _UNNAMED else f"{axis}:{value}" for axis, value in shown)
