"""Where a forward pass's time goes: each role's time x calls, for one model at one token count."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kernelmark.names import (
    MAX_DECODE_TOKENS,
    OLDER_BESIDE_FP8,
    OLDER_PASS_MEMBERSHIP,
    OLDER_PASS_OPS,
    OURS,
    CaseName,
    Pairs,
    case_of,
    spell,
)
from kernelmark.report.pass_facts import expected_parts, named_contexts, quantized_roles, stored_weights
from kernelmark.results import Results, Row, Run

COLUMNS = ("reference", "ours", "floor")
_CONTEXT = "context"

RowsByPart = dict[str, list[Row]]


@dataclass(frozen=True)
class Membership:
    """How a row counts in a pass, from its file's `pass_membership`."""

    part: str  # "op/role"
    variant: str  # Such as "FP8 scaling:row". Empty for a part of every pass.
    replaces: str  # The part whose place it takes in that variant.
    covers: frozenset[str]  # The roles whose work it does, whatever their op.
    split: Pairs | None  # Such as a decode step's context. None for a row that all passes at its token count share.


class _Step(NamedTuple):
    model: str
    setup: str
    tokens: int
    is_large_batch: bool  # A decode step of so many tokens that they would otherwise be a prefill.


@dataclass(frozen=True)
class Part:
    name: str  # "op/role"
    calls: float
    totals: dict[str, float | None]  # Microseconds, by column.
    stand_in: str = ""  # The implementation that counts as ours.
    rows: list[Row] = field(default_factory=list)  # Of its case, those that failed too.

    @property
    def is_estimate(self) -> bool:
        """Without a row of the whole layer, experts count one at a time; an engine groups them, and is far faster."""
        return _role_of(self.name) in ("expert", "expert_gate_up", "expert_down")

    @property
    def label(self) -> str:
        return f"{self.name} (estimate)" if self.is_estimate else self.name


@dataclass(frozen=True)
class ForwardPass:
    title: str
    parts: list[Part]  # Largest first.
    not_covered: list[str]
    stored_as: str = ""  # The variant of a quantized model's own pass, if this is another.
    model: str = ""
    is_as_stored: bool = True

    # Scripts written against release 0.1 use these two. The page sums breakdown/savings.py's lines.

    def total(self, column: str) -> float | None:
        """None unless every part has a figure, so that the columns sum the same parts."""
        values = [value for part in self.parts if (value := part.totals[column]) is not None]
        return sum(values) if len(values) == len(self.parts) else None

    @property
    def longest(self) -> float:
        return max(self.total(column) or 0 for column in COLUMNS)


def forward_passes(results: Results) -> list[ForwardPass]:
    """For each step a plain one, and one for each variant that the results hold. A quantized model's own is first."""
    steps: dict[_Step, list[tuple[Membership, Row]]] = defaultdict(list)
    for row in results.rows.values():
        tokens = dict(row.case.axes).get("tokens", "") if row.case else ""
        if row.case and tokens.isdecimal() and row.counter("calls") and (member := _membership(row.case, row.run)):
            tp = tuple(pair for pair in row.case.axes if pair[0] == "tp")
            setup = f"{row.case.dtype} {spell(tp + row.case.settings)}".strip()
            is_large_batch = int(tokens) > MAX_DECODE_TOKENS and bool(
                named_contexts([row.run], row.case.model, int(tokens))
            )
            steps[_Step(row.case.model, setup, int(tokens), is_large_batch)].append((member, row))
    return [each for step, members in sorted(steps.items()) for each in _passes_of(results, step, members)]


def _passes_of(results: Results, step: _Step, members: list[tuple[Membership, Row]]) -> Iterator[ForwardPass]:
    """For each context, and each setting of any other axis that splits a step."""
    named = named_contexts({row.run for _, row in members}, step.model, step.tokens)
    splits = dict.fromkeys(member.split for member, _ in members if member.split is not None)
    contexts = {dict(split).get(_CONTEXT) for split in splits}
    splits |= dict.fromkeys(((_CONTEXT, context),) for context in sorted(named - contexts, key=int))
    for split in splits or [()]:
        context = dict(split).get(_CONTEXT)
        shown = split if named or len(contexts) > 1 else tuple(pair for pair in split if pair[0] != _CONTEXT)
        title = f"{step.model} {step.setup} tokens:{step.tokens} {spell(shown)}".strip()
        expected = expected_parts(results, step.model, step.tokens, context if context in named else None)
        yield from _variants_of(
            results, step.model, title, [each for each in members if each[0].split in (None, split)], expected
        )


def _variants_of(
    results: Results, model: str, title: str, members: list[tuple[Membership, Row]], expected: list[str] | None
) -> Iterator[ForwardPass]:
    by_variant: dict[str, RowsByPart] = {}
    for member, row in members:
        by_variant.setdefault(member.variant, {}).setdefault(member.part, []).append(row)
    stored = stored_weights(results, model)
    stored_as = stored.variant if stored else ""
    variants = sorted(by_variant)
    variants.insert(0 if stored_as in by_variant else len(variants), stored_as)
    for variant in dict.fromkeys(variants):
        known = {member.part: member for wanted in ("", variant) for member, _ in members if member.variant == wanted}
        quantized = stored.roles if stored and variant == stored_as else quantized_roles(results, model, variant)
        parts, absent = _assemble(
            results, (by_variant.get("", {}), by_variant.get(variant, {})), known, quantized, expected
        )
        absent = [f"{name} ({variant})" if _role_of(name) in quantized else name for name in absent]
        if parts:
            is_as_stored = variant == stored_as
            yield ForwardPass(
                f"{title} {variant}".strip(), parts, absent, "" if is_as_stored else stored_as, model, is_as_stored
            )


def _assemble(
    results: Results,
    plain_and_own: tuple[RowsByPart, RowsByPart],
    members: dict[str, Membership],
    quantized: frozenset[str],
    expected: list[str] | None,
) -> tuple[list[Part], list[str]]:
    """A variant's parts, and the names of those that it lacks. Plain rows never stand in for a `quantized` role."""
    plain, own = plain_and_own
    replaced = {members[name].replaces: name for name in own}
    by_part = {name: rows for name, rows in plain.items() if name not in replaced} | own
    present = by_part.keys() | replaced
    covered = _count_once(by_part, own, members)
    for name in [name for name in by_part if name not in own and _role_of(name) in quantized]:
        del by_part[name]
        present.remove(name)

    parts = {name: _part(results, name, rows) for name, rows in by_part.items() if _is_one_case(rows)}
    for name, instead in replaced.items():
        if _role_of(name) in quantized and instead in parts and _is_one_case(plain.get(name, [])):
            whole = _part(results, name, plain[name])
            if whole.calls > parts[instead].calls:
                parts[f"{name} (16 bits)"] = _remainder(whole, whole.calls - parts[instead].calls)

    if expected is None:
        expected = [op for op in OLDER_PASS_OPS if not any(name.startswith(op) for name in present)]
    absent = [name for name in expected if name not in present and _role_of(name) not in covered]
    swept = [f"{name} (several cases)" for name in by_part if name not in parts]
    return sorted(parts.values(), key=lambda part: -max(total or 0 for total in part.totals.values())), absent + swept


def _remainder(whole: Part, calls: float) -> Part:
    """The layers that a checkpoint exempts from its quantization."""
    totals = {column: total and total * calls / whole.calls for column, total in whole.totals.items()}
    return replace(whole, name=f"{whole.name} (16 bits)", calls=calls, totals=totals)


def _role_of(part: str) -> str:
    return part.partition("/")[2]


def _count_once(by_part: RowsByPart, own: RowsByPart, members: dict[str, Membership]) -> set[str]:
    """Drops the parts whose work another does, and returns their roles. A variant's own rows beat the plain pass's."""
    covered: set[str] = set()
    for name in list(by_part):
        roles = members[name].covers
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
    splitting = facts.get("splits_by")
    split = tuple(pair for pair in case.axes if pair[0] in splitting) if isinstance(splitting, list) else None
    return Membership(f"{op}/{case.role}", " ".join(variant).strip(), replaces, covers, split)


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
    return Part(name, calls, totals, stand_in, results.rows_beside(row))


def _predates_our_kernel(row: Row) -> bool:
    """The fastest of such rows stands in, so that the column "ours" has a sum."""
    return "pass_membership" not in row.run.context and row.case is not None and row.case.op in OLDER_PASS_MEMBERSHIP
