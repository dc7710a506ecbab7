"""The rows of a stored plan's cases: PyTorch's, and a user's own."""

from pathlib import Path

import torch

from kernelmark import peers, reader
from kernelmark.harness import core
from kernelmark.names import MANUAL_TIME, case_of, matches
from kernelmark.peers.allowances import eager_precision
from kernelmark.peers.torch.op import USUAL_ROWS, WRAPS
from kernelmark.run.case import Case
from kernelmark.run.hooks import Hooks
from kernelmark.run.implementation import Implementation
from kernelmark.run.own_function import OwnFunction, first_misfit
from kernelmark.run.stored_plan import Plan
from kernelmark.run.user_code import NamedFunction
from kernelmark.tool import ToolError, regex_of, say


class PlanLineup:
    def __init__(self, plan: Plan, functions: list[NamedFunction], pattern: str) -> None:
        self._plan, self._stored, self._hooks = plan, core.StoredPlan(), Hooks()
        self._hooks.context_keys |= {key: value for key, value in plan.context.items() if key != "skipped"}
        self._builtin = {op.name: op for ops in core.builtin_ops().values() for op in ops}
        self._functions = [OwnFunction(each.name, each.function) for each in functions]
        taken = WRAPS.keys() | plan.implementations
        for function in self._functions:
            if function.name in taken:
                raise ToolError(f"--impl: the name {function.name!r} is taken")
            taken.add(function.name)
        self._negated = pattern.startswith("-")
        self._regex = regex_of("--benchmark_filter", "" if pattern == "all" else pattern.removeprefix("-"))
        self._chosen: list[str] = []  # The cases with a row that passes the filter.
        self._ops: dict[str, core.Op] = {}

        for name, (case, text) in plan.cases.items():
            self._add(name, case, text)
        if misfit := first_misfit(self._functions):
            raise ToolError(f"--impl={misfit}")
        if plan.cases and not self._chosen:
            example = next(iter(plan.cases))
            raise ToolError(f"--benchmark_filter: {pattern!r} matches no case. Names look like {example}/torch")

    def stand_beside(self, path: Path) -> None:
        """Takes each case's reference time and floor from results, and does not measure them again."""
        results, device = reader.read(path), str(self._plan.context["device"])
        is_there = device.isdecimal() and int(device) < torch.cuda.device_count()
        gpu = torch.cuda.get_device_name(int(device)) if is_there else "cpu"
        if (is_there or device == "cpu") and (others := [x for x in results.values_of("gpu_name") if x != gpu]):
            raise ToolError(f"--beside: {path} is from {others[0]}, and this run is on {gpu}")
        self._hooks.yardsticks = {
            case_of(row.name): ((results.reference_time(row) or 0) / 1e6, row.floor / 1e6)
            for row in results.rows.values()
            if row.floor
        }
        if missing := [name for name in self._chosen if name not in self._hooks.yardsticks]:
            say(f"warning: the reference and the floor are measured anew where {path} lacks a case, as {missing[0]}")

    def run(self, flags: list[str]) -> int:
        return self._hooks.run(flags, list(self._ops.values()), self._stored)

    def _add(self, name: str, case: Case, text: str) -> None:
        pytorch = peers.implementations("torch", case.op)
        usual = eager_precision(case.op, exact_quantize=False)
        own = [function.implementation(usual) for function in self._functions if function.serves(case)]
        names = [each.name for each in pytorch + own] if pytorch else [*USUAL_ROWS, *(each.name for each in own)]
        chosen = [each for each in names if matches(self._regex, f"{name}/{each}{MANUAL_TIME}") != self._negated]
        if not chosen:
            return
        self._chosen.append(name)
        if pytorch:
            self._add_rows(name, text, case.op, [each for each in pytorch + own if each.name in chosen])
        else:
            for each in chosen:
                self._stored.skip(f"{name}/{each}", f"the PyTorch baseline has no op {case.op!r}")

    def _add_rows(self, name: str, text: str, op: str, implementations: list[Implementation]) -> None:
        self._ops[op] = self._builtin[op]
        try:
            self._stored.add(self._ops[op], name, text, implementations)
        except core.InputError as error:
            raise ToolError(f"the plan is damaged: {error}") from error
