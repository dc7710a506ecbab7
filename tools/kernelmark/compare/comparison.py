"""Two runs side by side: all that the output formats show."""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from kernelmark.compare import causes
from kernelmark.compare.verdicts import BAD, Finding, Rules, Verdict, judge
from kernelmark.results import Results, geometric_mean
from kernelmark.text import counted
from kernelmark.tool import ToolError

_RANK = {verdict: rank for rank, verdict in enumerate(Verdict)}


@dataclass(frozen=True)
class OpMean:
    op: str
    rows: int
    change: float
    by_implementation: dict[str, float]


@dataclass
class Comparison:
    baseline: Results
    contender: Results
    rules: Rules
    findings: list[Finding]
    notes: list[str]
    faults: list[str] = field(default_factory=list)  # Reasons to be red that belong to no row.

    @property
    def is_red(self) -> bool:
        return bool(self.faults) or any(self.fails(finding) for finding in self.findings)

    def fails(self, finding: Finding) -> bool:
        if finding.verdict not in BAD or (self.rules.allow_missing and finding.verdict is Verdict.MISSING):
            return False
        return self.rules.gates(finding.row)

    def word_for(self, finding: Finding) -> str:
        return _word(finding.verdict, self.fails(finding))

    def worst_first(self) -> list[Finding]:
        return sorted(self.findings, key=lambda f: (not self.fails(f), _RANK[f.verdict], -(f.change or 0)))

    def changes(self) -> list[Finding]:
        return [finding for finding in self.worst_first() if finding.verdict is not Verdict.SAME]

    def headline(self) -> str:
        tally = Counter((finding.verdict, self.fails(finding)) for finding in self.findings)
        parts = [counted(len(self.faults), "fault")] if self.faults else []
        parts += [f"{tally[v, fails]} {_word(v, fails)}" for fails in (True, False) for v in Verdict if tally[v, fails]]
        return f"{'RED' if self.is_red else 'GREEN'}: {', '.join(parts)}"

    def limits(self) -> str:
        rules = self.rules
        limits = f"Slower means by more than {100 * rules.threshold:g}% and {rules.floor_us:g} us"
        if any(f.before_us and rules.floor_for(f.before_us) < rules.floor_us for f in self.findings):
            limits += f" (at most {100 * rules.floor_share:g}%)"
        if any(finding.p_value is not None for finding in self.findings):
            return f"{limits}, with p < {rules.alpha:g} in the U test."
        if rules.u_test and any(finding.change is not None for finding in self.findings):
            return f"{limits}; there are too few repetitions for the U test."
        return f"{limits}."

    def sides(self) -> list[tuple[str, str]]:
        """Where each run comes from."""
        sides = (("baseline", self.baseline), ("contender", self.contender))
        return [(side, _origin(results)) for side, results in sides if results.runs]

    def means_by_op(self) -> list[OpMean]:
        """Geometric, over the rows that both runs timed; worst first."""
        ratios: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for finding in self.findings:
            if finding.before_us and finding.after_us:
                row = finding.row
                implementation = row.case.implementation if row.case else ""
                ratios[row.name.partition("/")[0]][implementation].append(finding.after_us / finding.before_us)
        means = []
        for op, groups in ratios.items():
            every = [ratio for group in groups.values() for ratio in group]
            parts = {name: _mean_change(group) for name, group in groups.items() if name and len(groups) > 1}
            means.append(OpMean(op, len(every), _mean_change(every), parts))
        return sorted(means, key=lambda mean: -mean.change)


def compare(baseline: Results, contender: Results, rules: Rules) -> Comparison:
    findings = judge(baseline, contender, rules)
    for finding in findings:
        finding.notes += causes.of_row(baseline, contender, finding)
    comparison = Comparison(baseline, contender, rules, findings, list(causes.of_run(baseline, contender, findings)))
    if unknown := [f.before for f in findings if f.before and f.after and not f.before.was_run and rules.gates(f.row)]:
        message = f"baseline: no time to compare {counted(len(unknown), 'row')} with ({unknown[0].error})"
        (comparison.notes if rules.allow_missing else comparison.faults).append(message)
    return comparison


def require_comparable(baseline: Results, contender: Results, *, allow_different_gpu: bool) -> None:
    common = [(row, contender.rows[name]) for name, row in baseline.rows.items() if name in contender.rows]
    if not common:
        before, after = (next(iter(results.rows.values())).title for results in (baseline, contender))
        raise ToolError(f"no case in common: the baseline has names like {before}, the contender like {after}")
    if not any(old.was_run for old, _ in common) and all(new.error is None for _, new in common):
        raise ToolError(f"the baseline has no time for any case in common ({common[0][0].error})")
    for before_gpu, after_gpu in dict.fromkeys((old.run.gpu, new.run.gpu) for old, new in common):
        if before_gpu and after_gpu and before_gpu != after_gpu and not allow_different_gpu:
            raise ToolError(f"different GPUs: {before_gpu} and {after_gpu}; --allow-different-gpu compares them anyway")


@functools.cache
def _word(verdict: Verdict, fails: bool) -> str:
    """In capitals where it fails the job."""
    if fails:
        return verdict.upper()
    return f"warn: {verdict}" if verdict in BAD else str(verdict)


def _mean_change(ratios: list[float]) -> float:
    return (geometric_mean(ratios) or 1) - 1


def _origin(results: Results) -> str:
    first = min(results.runs, key=lambda run: run.date)
    commits = sorted({f"commit {run.commit}" for run in results.runs if run.commit})
    return ", ".join(filter(None, [first.day, *commits, *results.values_of("gpu_name")])) or str(first.path)
