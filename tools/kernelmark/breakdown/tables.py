"""A step's breakdown as JSON's values, and those as a table."""

from collections.abc import Callable, Sequence
from typing import Any

from kernelmark.breakdown.savings import Savings
from kernelmark.breakdown.steps import Role, Step
from kernelmark.breakdown.whole_step import whole_steps
from kernelmark.names import case_of
from kernelmark.results import Row
from kernelmark.text import printable

Breakdown = dict[str, Any]

_MEASURED = "measured step"

# Where a 16-bit kernel on an H100 turns from memory-bound to compute-bound. A plan has no card to measure it on.
FLOPS_PER_BYTE = 250


def planned(step: Step) -> Breakdown:
    """Ranked by the larger of the two costs."""

    def cost(role: Role) -> float:
        return max(role.bytes, role.flops / FLOPS_PER_BYTE)

    whole = sum(map(cost, step.roles))
    roles = [
        {"role": r.name, "case": r.case, "calls": r.calls, "bytes": r.bytes, "flops": r.flops, "share": cost(r) / whole}
        for r in sorted(step.roles, key=cost, reverse=True)
    ]
    sums = {key: sum(getattr(role, key) for role in step.roles) for key in ("calls", "bytes", "flops")}
    return {"title": step.title, "roles": roles, "sum": sums, "missing": {}, "not_covered": step.not_covered}


def timed(step: Step, savings: Savings, whole_rows: list[Row], title: str) -> Breakdown:
    times = ("time", "floor", "saving", "reference")
    roles = [
        {"role": line.role, "case": case_of(line.row.name), "calls": line.calls, "share": savings.share(line)}
        | {"implementation": line.implementation, "origin": line.row.origin, "saved_us": line.saved, "note": line.note}
        | {f"{column}_us": getattr(line, column) for column in times}
        for line in savings.lines
    ]
    sums = {"calls": savings.total("calls")} | {f"{column}_us": savings.total(column) for column in times}
    wholes = [
        {"implementation": w.implementation, "time_us": w.time, "floor_us": w.floor, "layers": w.layers, "note": w.note}
        for w in whole_steps(whole_rows)
    ]
    failed = next((row for row in whole_rows if row.error and row.was_run), None)
    missing = savings.missing | ({_MEASURED: f"failed: {failed.error}"} if failed else {})
    return {
        "title": title,
        "roles": roles,
        "sum": sums,
        "measured": wholes,
        "missing": missing,
        "not_covered": step.not_covered,
    }


# By key: a column's heading, and how its values are written.
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "calls": ("calls", "{:.0f}".format),
    "bytes": ("MB", lambda count: f"{count / 1e6:.1f}"),
    "flops": ("GFLOPs", lambda count: f"{count / 1e9:.1f}"),
    "time_us": ("time us", "{:.1f}".format),
    "share": ("share", "{:.1%}".format),
    "floor_us": ("floor us", "{:.1f}".format),
    "saving_us": ("saving us", "{:.1f}".format),
}


def as_text(breakdown: Breakdown) -> str:
    roles, sums = breakdown["roles"], breakdown["sum"]
    columns = {key: column for key, column in _COLUMNS.items() if key in sums or key == "share"}
    cells = [["role", *(heading for heading, _ in columns.values()), ""]]
    measured = (whole | {"role": _MEASURED} for whole in breakdown.get("measured", []))
    for role in [*roles, sums | {"role": "sum of these"}, *measured]:
        figures = (write(role[key]) if role.get(key) is not None else "" for key, (_, write) in columns.items())
        cells.append([role["role"], *figures, role.get("note", "")])
    lines = [breakdown["title"], *(_aligned(cells) if roles else [])]
    lines += [f"missing: {role}: {why}" for role, why in breakdown["missing"].items()]
    lines += [f"not covered: {role}: {why}" for role, why in breakdown["not_covered"].items()]
    return "".join(f"{printable(line)}\n" for line in lines)


def _aligned(cells: Sequence[Sequence[str]]) -> list[str]:
    """Words in the first and the last column, and numbers between."""
    first, *middle, _ = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [
        "  ".join([role.ljust(first), *map(str.rjust, figures, middle), kernel]).rstrip()
        for role, *figures, kernel in cells
    ]
