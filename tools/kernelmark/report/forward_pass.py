"""Where a forward pass's time goes: each role's time x calls, for one model at one token count."""

from collections import defaultdict
from dataclasses import dataclass

from kernelmark.names import OURS, case_of, spell
from kernelmark.results import Results, Row

COLUMNS = ("reference", "ours", "floor")

# For a file whose context does not list the model's own parts.
_USUAL_OPS = ("rmsnorm", "gemm", "rope", "attention", "swiglu")

# Stored results of these may hold baselines alone. The fastest then stands in, so that the column "ours" has a sum.
_MAY_LACK_OURS = ("attention/", "quantize/", "gemm_fp8/")
_BESIDE_FP8 = {"cublaslt_bf16", "loop_bf16"}

RowsByPart = dict[str, list[Row]]


@dataclass(frozen=True)
class Part:
    name: str  # "op/role"
    calls: float
    totals: dict[str, float | None]  # Microseconds, by column.
    stand_in: str = ""  # The implementation that counts as ours.

    @property
    def is_estimate(self) -> bool:
        """Routed experts are timed one at a time at their mean load; an engine groups them, and their loads differ."""
        return self.name.partition("/")[2].startswith("expert")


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
    """One in 16 bits, and one for each scaling of FP8 that the results hold."""
    groups: dict[tuple[str, str, int, str], RowsByPart] = defaultdict(lambda: defaultdict(list))
    for row in results.rows.values():
        axes = dict(row.case.axes) if row.case else {}
        if row.case and axes.get("tokens", "").isdecimal() and row.counter("calls") and "format" not in axes:
            tp = tuple(pair for pair in row.case.axes if pair[0] == "tp")
            setup = f"{row.case.dtype} {spell(tp + row.case.settings)}".strip()
            op = "attention" if row.case.op in ("attention_decode", "attention_prefill") else row.case.op
            group = groups[row.case.model, setup, int(axes["tokens"]), axes.get("scaling", "")]
            group[f"{op}/{row.case.role}"].append(row)

    passes = []
    for (model, setup, tokens, scaling), own in sorted(groups.items()):
        replaced = {name.replace("gemm_fp8/", "gemm/") for name in own}
        in_16_bits = groups.get((model, setup, tokens, ""), {})
        by_part = {name: rows for name, rows in in_16_bits.items() if name not in replaced} | own
        parts = [_part(results, name, rows) for name, rows in by_part.items() if _is_one_case(rows)]
        parts.sort(key=lambda part: -max(total or 0 for total in part.totals.values()))
        swept = [f"{name} (several cases)" for name, rows in by_part.items() if not _is_one_case(rows)]
        present = by_part.keys() | replaced
        absent = [name for name in _expected(results, model, list(present)) if name not in present]
        if parts:
            title = f"{model} {setup} tokens:{tokens}" + (f" FP8 scaling:{scaling}" if scaling else "")
            passes.append(ForwardPass(title, parts, absent + swept))
    return passes


def _is_one_case(rows: list[Row]) -> bool:
    return len({case_of(row.name) for row in rows}) == 1


def _part(results: Results, name: str, rows: list[Row]) -> Part:
    ours = next((row for row in rows if row.case and row.case.implementation == OURS), None)
    stand_in = ""
    if ours is None and name.startswith(_MAY_LACK_OURS):
        timed = {row.case.implementation: row for row in rows if row.case and row.time}
        stand_in = min(sorted(timed.keys() - _BESIDE_FP8), key=lambda each: timed[each].time or 0, default="")
        ours = timed.get(stand_in)
    row = ours or rows[0]
    calls = row.counter("calls") or 0
    times = (results.reference_time(row), ours.time if ours else None, row.floor)
    totals = {column: time and time * calls for column, time in zip(COLUMNS, times, strict=True)}
    return Part(name, calls, totals, stand_in)


def _expected(results: Results, model: str, present: list[str]) -> list[str]:
    for run in reversed(results.runs):
        listed = run.context.get("forward_pass")
        if isinstance(listed, dict) and isinstance(listed.get(model), list):
            return [str(part) for part in listed[model]]
    return [op for op in _USUAL_OPS if not any(part.startswith(op) for part in present)]
