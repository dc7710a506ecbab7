"""A comparison as a comment on a pull request."""

from kernelmark.compare.comparison import Comparison
from kernelmark.text import markdown, microseconds, percent

# GitHub refuses a comment of more than 65536 characters.
_MOST_ROWS = 100
_LONGEST_CELL = 200


def render(comparison: Comparison) -> str:
    lines = [f"### kernelmark is {comparison.headline()}", ""]
    lines += [f"- **Fault:** {markdown(fault)}" for fault in comparison.faults]
    lines += [f"- **Note:** {markdown(note)}" for note in comparison.notes]
    lines += [f"- {side.capitalize()}: {markdown(origin)}" for side, origin in comparison.sides()]
    lines += [f"- {comparison.limits()}"]

    changed = [
        [
            comparison.word_for(f),
            f.row.title,
            percent(f.change),
            microseconds(f.before_us),
            microseconds(f.after_us),
            "; ".join(f.notes),
        ]
        for f in comparison.changes()
    ]
    lines += _table("| verdict | case | change | before, us | after, us | why |", "|---|---|--:|--:|--:|---|", changed)

    means = [
        [
            mean.op,
            str(mean.rows),
            percent(mean.change),
            ", ".join(f"{name} {percent(change)}" for name, change in mean.by_implementation.items()),
        ]
        for mean in comparison.means_by_op()
    ]
    lines += _table("| op | rows | geometric mean | by implementation |", "|---|--:|--:|---|", means)
    return "\n".join(lines) + "\n"


def _table(header: str, rule: str, rows: list[list[str]]) -> list[str]:
    body = [f"| {' | '.join(markdown(cell[:_LONGEST_CELL]) for cell in row)} |" for row in rows[:_MOST_ROWS]]
    rest = ["", f"And {len(rows) - _MOST_ROWS} more."] if len(rows) > _MOST_ROWS else []
    return ["", header, rule, *body, *rest] if rows else []
