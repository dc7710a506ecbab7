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

    def is_slower(self, before: float, after: float) -> bool:
        limit = max(self.threshold * before, self.floor_us)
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
    if after is None:
        return Verdict.STILL_FAILING if finding.before and before is None else Verdict.FAILED
    if before is None:
        return Verdict.FIXED if finding.before else Verdict.NEW
    agrees = finding.p_value is None or finding.p_value < rules.alpha
    if rules.is_slower(before, after):
        return Verdict.SLOWER if agrees else Verdict.NOISY
    return Verdict.FASTER if agrees and rules.is_faster(before, after) else Verdict.SAME
