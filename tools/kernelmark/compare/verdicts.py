"""What became of each row between two runs, and whether that turns the job red."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from kernelmark.compare.u_test import p_values
from kernelmark.results import Results, Row


class Verdict(StrEnum):
    """Worst first."""

    FAILED = "failed"
    MISSING = "missing"
    SLOWER = "slower"
    NOISY = "noisy"  # Past the limits, but the U test or a second measurement disagrees.
    STILL_FAILING = "still failing"
    SAME = "same"
    FASTER = "faster"
    FIXED = "fixed"
    NEW = "new"


BAD = frozenset({Verdict.FAILED, Verdict.MISSING, Verdict.SLOWER})


@dataclass(frozen=True)
class Rules:
    threshold: float = 0.03
    floor_us: float = 0.1
    alpha: float = 0.05
    u_test: bool = True
    allow_missing: bool = False
    gates: Callable[[Row], bool] = lambda _row: True  # The other rows only warn.
    floor_share: float = 0.1  # The floor is never more than this share of a time.
    excuses_old_failures: bool = True

    def floor_for(self, time: float) -> float:
        return min(self.floor_us, self.floor_share * time) if time > 0 else self.floor_us

    def is_slower(self, before: float, after: float) -> bool:
        limit = max(self.threshold * before, self.floor_for(before))
        return after - before > limit and not math.isclose(after - before, limit)

    def is_faster(self, before: float, after: float) -> bool:
        return self.is_slower(before, 2 * before - after)


@dataclass(slots=True)
class Finding:
    row: Row  # The contender's, unless it is missing.
    before: Row | None
    after: Row | None
    before_us: float | None
    after_us: float | None
    verdict: Verdict = Verdict.SAME
    p_value: float | None = None
    notes: list[str] = field(default_factory=list)
    change: float | None = field(init=False)

    def __post_init__(self) -> None:
        self.change = relative_change(self.before_us, self.after_us)


def relative_change(before: float | None, after: float | None) -> float | None:
    if before is None or after is None:
        return None
    if before == 0:
        return math.inf if after > 0 else 0.0
    return after / before - 1


def judge(baseline: Results, contender: Results, rules: Rules) -> list[Finding]:
    """One finding for each row of either run."""
    findings = []
    for name, row in (baseline.rows | contender.rows).items():
        before, after = baseline.rows.get(name), contender.rows.get(name)
        findings.append(Finding(row, before, after, before.time if before else None, after.time if after else None))

    if rules.u_test:
        timed = [(f, (f.before.times, f.row.times)) for f in findings if f.before and f.change is not None]
        for (finding, _), p_value in zip(timed, p_values([samples for _, samples in timed], rules.alpha), strict=True):
            finding.p_value = p_value
    for finding in findings:
        finding.verdict = _verdict(finding, rules)
    return findings


def _verdict(finding: Finding, rules: Rules) -> Verdict:
    before, after = finding.before_us, finding.after_us
    if finding.after is None:
        return Verdict.MISSING
    failed_before = finding.before is not None and before is None and finding.before.was_run
    if after is None:
        is_excused = rules.excuses_old_failures or not rules.gates(finding.after)
        return Verdict.STILL_FAILING if failed_before and finding.after.was_run and is_excused else Verdict.FAILED
    if after == 0 and before != 0:
        return Verdict.FAILED
    if finding.before is None or before is None:
        return Verdict.FIXED if failed_before else Verdict.NEW
    is_significant = finding.p_value is None or finding.p_value < rules.alpha
    if rules.is_slower(before, after):
        is_real = is_significant or _lie_apart(finding.before.times, finding.after.times)
        return Verdict.SLOWER if is_real else Verdict.NOISY
    if rules.is_faster(before, after) and (is_significant or _lie_apart(finding.after.times, finding.before.times)):
        return Verdict.FASTER
    return Verdict.SAME


def _lie_apart(lower: list[float], higher: list[float]) -> bool:
    """Whether the gap between the middles of two samples is wider than either middle.

    The U test sees only ranks, so among five repetitions one outlier would hide any change from it.
    """
    low, high = _middle(lower), _middle(higher)
    return high[0] - low[-1] > max(low[-1] - low[0], high[-1] - high[0])


def _middle(times: list[float]) -> list[float]:
    """Sorted, and without the outer quarters."""
    quarter = len(times) // 4
    return sorted(times)[quarter : len(times) - quarter]
