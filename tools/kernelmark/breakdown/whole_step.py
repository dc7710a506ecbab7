"""The rows of bench_step that time a forward pass whole."""

from dataclasses import dataclass

from kernelmark.names import CaseName, Origin, Pairs, parse
from kernelmark.report.forward_pass import ForwardPass
from kernelmark.results import Results, Row

_ROLE = "step"
_AXES = ("tokens", "context", "tp", "ep", "kv", "weights")

StepKey = tuple[str, str, Pairs, Pairs]  # The model, the dtype, those axes, and the settings.


@dataclass(frozen=True)
class WholeStep:
    implementation: str
    time: float
    floor: float | None
    layers: int | None  # Where the step has fewer than the model.

    @property
    def note(self) -> str:
        return self.implementation + (f", of only {self.layers} layers" if self.layers else "")


def key_of_pass(forward: ForwardPass) -> StepKey:
    cases = [case for part in forward.parts if (case := part.rows[0].case)]
    axes = {axis: value for case in cases for axis, value in case.axes}
    if "scaling" in axes:
        axes["weights"] = "fp8"
    return _key(cases[0], axes)


def key_of_row(name: str) -> StepKey | None:
    """None unless it is a row of a whole step."""
    case = parse(name)
    return _key(case, dict(case.axes)) if case and case.role == _ROLE and "context" in dict(case.axes) else None


def rows_by_step(results: Results) -> dict[StepKey, list[Row]]:
    steps: dict[StepKey, list[Row]] = {}
    for row in results.rows.values():
        if key := key_of_row(row.name):
            steps.setdefault(key, []).append(row)
    return steps


def contenders(rows: list[Row]) -> list[Row]:
    """Baselines count only where the library has no row."""
    return [row for row in rows if row.origin is not Origin.BASELINE] or rows


def whole_steps(rows: list[Row]) -> list[WholeStep]:
    """From the rows of one step, the slowest first."""
    steps = (
        WholeStep(row.case.implementation, row.time, row.floor, int(dict(row.case.axes).get("layers", 0)) or None)
        for row in contenders(rows)
        if row.case and row.time
    )
    return sorted(steps, key=lambda step: -step.time)


def _key(case: CaseName, axes: dict[str, str]) -> StepKey:
    return case.model, case.dtype, tuple((axis, axes[axis]) for axis in _AXES if axis in axes), case.settings
