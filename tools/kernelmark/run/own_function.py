"""A plain function as an implementation. Its parameters' names say which op it is: docs/python.md."""

import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from kernelmark.repacking import PACKED, declared_repack
from kernelmark.rounding import Precision, declared_precision
from kernelmark.run.case import Case, Shapes
from kernelmark.run.implementation import Bind, Implementation
from kernelmark.run.user_code import describe
from kernelmark.tool import ToolError

if TYPE_CHECKING:
    import torch


def _named_parameters(name: str, function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        every = inspect.signature(function).parameters.values()
    except (TypeError, ValueError) as error:
        raise ToolError(f"--impl={name}: {describe(error)}") from error
    return [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


class OwnFunction:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function
        by_name = _named_parameters(name, function)
        self._own_parameters = [each.name for each in by_name]
        self._repack: tuple[Callable[..., Any], list[str]] | None = None  # With its parameters.
        if repack := declared_repack(function):
            if PACKED not in self._own_parameters:
                raise ToolError(f"--impl={name}: a repacked kernel needs the parameter {PACKED}")
            of_repack = _named_parameters(name, repack)
            self._repack = repack, [each.name for each in of_repack]
            by_name = [each for each in by_name if each.name != PACKED] + of_repack
        self.parameters = list(dict.fromkeys(each.name for each in by_name))
        self._required = {each.name for each in by_name if each.default is each.empty}
        self._offered: dict[str, Case] = {}  # A case of each op that it was asked about.
        self._serves_some = False

    def implementation(
        self, usual: Precision, shapes: Callable[[Case], Shapes] = Case.shapes, *, is_users: bool = True
    ) -> Implementation:
        def build(case: Case, where: "torch.device") -> Bind:
            from kernelmark.pytorch.calling import bind_by_name

            return bind_by_name(self.function, self._own_parameters, case, shapes(case), where, self._repack)

        precision = declared_precision(self.function) or usual
        return Implementation(
            self.name, build, precision, is_users, serves=self.serves, prepares_from_values=bool(self._repack)
        )

    def serves(self, case: Case) -> bool:
        """It names the case's inputs and features, and needs nothing that the op lacks."""
        offered = {operand.name for operand in case.operands} | case.numbers.keys()
        fits = self._required <= offered and all(name in self.parameters for name in case.must_be_named)
        self._offered[case.op] = case
        self._serves_some |= fits
        return fits

    def misfit(self) -> str | None:
        """Once a plan is made: what is wrong, if it serves none of the cases."""
        if self._serves_some or not self._offered:
            return None
        calls = " or ".join(_call_of(case) for case in self._offered.values())
        return (
            f"{self.name}: its parameters ({', '.join(self.parameters)}) fit no op of the plan; name them as in {calls}"
        )


def first_misfit(functions: Iterable[OwnFunction]) -> str | None:
    return next(filter(None, (function.misfit() for function in functions)), None)


def _call_of(case: Case) -> str:
    return f"{case.op}({', '.join([*case.must_be_named, *case.parameters])})"
