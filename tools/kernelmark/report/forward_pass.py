"""Where a forward pass's time goes: each role's time x calls, for one model at one token count."""

from collections import defaultdict
from dataclasses import dataclass

from kernelmark.names import OLDER_BESIDE_FP8, OLDER_PASS_MEMBERSHIP, OLDER_PASS_OPS, OURS, CaseName, case_of, spell
from kernelmark.results import Results, Row, Run

COLUMNS = ("reference", "ours", "floor")

RowsByPart = dict[str, list[Row]]


@dataclass(frozen=True)
class Membership:
    """How a row counts in a pass, from its file's `pass_membership`."""

    part: str  # "op/role"
    variant: str  # Such as "FP8 scaling:row". Empty for a part of every pass.
    replaces: str  # The part whose place it takes in that variant.
    covers: frozenset[str]  # The roles whose work it does, whatever their op.


@dataclass(frozen=True)
class Part:
    name: str  # "op/role"
    calls: float
    totals: dict[str, float | None]  # Microseconds, by column.
    stand_in: str = ""  # The implementation that counts as ours.

    @property
    def is_estimate(self) -> bool:
        """Without a row of the whole layer, experts count one at a time; an engine groups them, and is far faster."""
        return _role_of(self.name) in ("expert", "expert_gate_up", "expert_down")


@dataclass(frozen=True)
class ForwardPass:
    title: str
    parts: list[Part]  # Largest first.
    not_covered: list[str]

    def total(self, column: str) -> float | None:
        """None unless every part has a figure, so that the columns sum the same parts."""
        values = [value for part in self.parts if (value := part.totals[column]) is not None]
        return sum(values) if len(values) == len(self.parts) else None

    @property
    def longest(self) -> float:
        return max(self.total(column) or 0 for column in COLUMNS)


def forward_passes(results: Results) -> list[ForwardPass]:
    """A plain one, and one for each variant that the results hold."""
    groups: dict[tuple[str, str, int, str], RowsByPart] = defaultdict(lambda: defaultdict(list))
    replacing: dict[tuple[str, str, int, str], set[str]] = defaultdict(set)
    covering: dict[str, frozenset[str]] = {}  # By part.
    for row in results.rows.values():
        tokens = dict(row.case.axes).get("tokens", "") if row.case else ""
        if row.case and tokens.isdecimal() and row.counter("calls") and (member := _membership(row.case, row.run)):
            tp = tuple(pair for pair in row.case.axes if pair[0] == "tp")
            setup = f"{row.case.dtype} {spell(tp + row.case.settings)}".strip()
            key = (row.case.model, setup, int(tokens), member.variant)
            groups[key][member.part].append(row)
            replacing[key].add(member.replaces)
            covering[member.part] = member.covers

    passes = []
    for (model, setup, count, variant), own in sorted(groups.items()):
        replaced = replacing[model, setup, count, variant]
        plain = groups.get((model, setup, count, ""), {})
        by_part = {name: rows for name, rows in plain.items() if name not in replaced} | own
        present = by_part.keys() | replaced
        covered = _count_once(by_part, own, covering)
        parts = [_part(results, name, rows) for name, rows in by_part.items() if _is_one_case(rows)]
        parts.sort(key=lambda part: -max(total or 0 for total in part.totals.values()))
        swept = [f"{name} (several cases)" for name, rows in by_part.items() if not _is_one_case(rows)]
        expected = _expected(results, model, list(present))
        absent = [name for name in expected if name not in present and _role_of(name) not in covered]
        if parts:
            passes.append(ForwardPass(f"{model} {setup} tokens:{count} {variant}".strip(), parts, absent + swept))
    return passes


def _role_of(part: str) -> str:
    return part.partition("/")[2]


def _count_once(by_part: RowsByPart, own: RowsByPart, covering: dict[str, frozenset[str]]) -> set[str]:
    """Drops the parts whose work another does, and returns their roles. A variant's own rows beat the plain pass's."""
    covered: set[str] = set()
    for name in list(by_part):
        roles = covering[name]
        if name not in own and any(_role_of(other) in roles for other in own):
            by_part.pop(name, None)
        else:
            covered |= roles
    for name in [name for name in by_part if _role_of(name) in covered]:
        del by_part[name]
    return covered


def _membership(case: CaseName, run: Run) -> Membership | None:
    """None for a case that belongs to no pass."""
    by_op = run.context.get("pass_membership", OLDER_PASS_MEMBERSHIP)
    stated = by_op.get(case.op) if isinstance(by_op, dict) else None
    facts, axes = stated if isinstance(stated, dict) else {}, dict(case.axes)
    if isinstance(barred := facts.get("not_with"), list) and any(axis in barred for axis in axes):
        return None
    axis = str(facts.get("variant_axis"))
    variant = [str(facts.get("variant", "")), f"{axis}:{axes[axis]}" if axis in axes else ""]
    if isinstance(by_pair := facts.get("variants"), dict):
        variant += [str(by_pair[pair]) for pair in spell(case.axes).split() if pair in by_pair]
    op, roles = facts.get("counts_as", case.op), facts.get("covers_roles")
    covers = frozenset(map(str, roles if isinstance(roles, list) else []))
    replaces = f"{facts.get('replaces', op)}/{case.role}"
    return Membership(f"{op}/{case.role}", " ".join(variant).strip(), replaces, covers)


def _is_one_case(rows: list[Row]) -> bool:
    return len({case_of(row.name) for row in rows}) == 1


def _part(results: Results, name: str, rows: list[Row]) -> Part:
    ours = next((row for row in rows if row.case and row.case.implementation == OURS), None)
    stand_in = ""
    if ours is None and all(map(_predates_our_kernel, rows)):
        timed = {row.case.implementation: row for row in rows if row.case and row.time}
        stand_in = min(sorted(timed.keys() - OLDER_BESIDE_FP8), key=lambda each: timed[each].time or 0, default="")
        ours = timed.get(stand_in)
    row = ours or rows[0]
    calls = row.counter("calls") or 0
    times = (results.reference_time(row), ours.time if ours else None, row.floor)
    totals = {column: time and time * calls for column, time in zip(COLUMNS, times, strict=True)}
    return Part(name, calls, totals, stand_in)


def _predates_our_kernel(row: Row) -> bool:
    """The fastest of such rows stands in, so that the column "ours" has a sum."""
    return "pass_membership" not in row.run.context and row.case is not None and row.case.op in OLDER_PASS_MEMBERSHIP


def _expected(results: Results, model: str, present: list[str]) -> list[str]:
    for run in reversed(results.runs):
        listed = run.context.get("forward_pass")
        if isinstance(listed, dict) and isinstance(listed.get(model), list):
            return [str(part) for part in listed[model]]
    return [op for op in OLDER_PASS_OPS if not any(part.startswith(op) for part in present)]
