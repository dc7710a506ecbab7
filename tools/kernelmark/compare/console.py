"""A comparison for a terminal or a cron mail. The verdict comes last, where it stays in sight."""

from collections.abc import Iterator

from kernelmark.compare.comparison import Comparison
from kernelmark.compare.verdicts import Finding, Verdict
from kernelmark.text import counted, microseconds, percent, printable

_COLUMNS = "{:<13} {:>8} {:>12} {:>12} {:>6}  {}"
_INDENT = " " * len(_COLUMNS.format(*[""] * 6)) + "  "
_RED, _GREEN, _YELLOW = 31, 32, 33


def render(comparison: Comparison, *, color: bool = False, repetitions: bool = False, unchanged: bool = True) -> str:
    def paint(text: str, code: int | None) -> str:
        return f"\033[{code}m{printable(text)}\033[0m" if color and code else printable(text)

    lines = [printable(f"{side + ':':<11}{origin}") for side, origin in comparison.sides()]
    findings = comparison.worst_first() if unchanged else comparison.changes()
    if findings:
        lines += ["", _COLUMNS.format("verdict", "change", "before us", "after us", "p", "case")]
    for finding in findings:
        figures = percent(finding.change), microseconds(finding.before_us), microseconds(finding.after_us)
        p_value = "-" if finding.p_value is None else f"{finding.p_value:.3f}"
        line = _COLUMNS.format(comparison.word_for(finding), *figures, p_value, finding.row.title)
        lines.append(paint(line, _color_of(comparison, finding) if color else None))
        lines += [_INDENT + printable(note) for note in finding.notes]
        lines += _repetitions(finding) if repetitions else []

    if means := comparison.means_by_op():
        lines += ["", "Geometric mean by op:"]
        width = max(len(mean.op) for mean in means)
        for mean in means:
            parts = "".join(f", {name} {percent(change)}" for name, change in mean.by_implementation.items())
            lines.append(
                printable(f"  {mean.op:<{width}} {percent(mean.change):>8}  {counted(mean.rows, 'row')}{parts}")
            )

    lines.append("")
    lines += [paint(f"Note: {note}", _YELLOW) for note in comparison.notes]
    lines += [paint(f"Fault: {fault}", _RED) for fault in comparison.faults]
    lines += [comparison.limits(), paint(comparison.headline(), _RED if comparison.is_red else _GREEN)]
    return "\n".join(lines) + "\n"


def _color_of(comparison: Comparison, finding: Finding) -> int | None:
    if comparison.fails(finding):
        return _RED
    if finding.verdict in (Verdict.FASTER, Verdict.FIXED):
        return _GREEN
    return None if finding.verdict in (Verdict.SAME, Verdict.NEW) else _YELLOW


def _repetitions(finding: Finding) -> Iterator[str]:
    if finding.change is None or finding.verdict is Verdict.SAME:
        return
    for side, row in (("before", finding.before), ("after", finding.after)):
        if row and len(row.times) > 1:
            yield f"{_INDENT}{side:<7}{' '.join(microseconds(time) for time in sorted(row.times))}"
