"""--impl=NAME=module:function: a user's function as an implementation. docs/pytorch.md says how it is called."""

import importlib
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from kernelmark.tool import ToolError
from kernelmark_torch.check import WrongResult, describe
from kernelmark_torch.op import Bind
from kernelmark_torch.operands import DTYPES, Tensors
from kernelmark_torch.plan import Case, Operand

# The plan has only matrices. These operands are passed with one dimension.
_VECTORS = ("weight", "dw", "positions", "lengths", "q_starts")
_FORM = re.compile(r"(?P<name>[A-Za-z0-9._-]+)=(?P<module>.+):(?P<function>[\w.]+)")


@dataclass(frozen=True)
class OwnFunction:
    name: str
    function: Callable[..., Any]
    parameters: Mapping[str, inspect.Parameter]
    file: Path | None = None  # Of its module.

    def serves(self, case: Case) -> bool:
        """It names every operand that the op reads, and needs nothing that the op lacks."""
        needed = {name for name, parameter in self.parameters.items() if parameter.default is parameter.empty}
        offered = {operand.name for operand in case.operands} | _numbers(case).keys()
        return needed <= offered and all(operand.name in self.parameters for operand in _read(case))

    def require_some(self, cases: list[Case]) -> None:
        by_op = {case.op: case for case in cases}
        if by_op and not any(map(self.serves, cases)):
            calls = [f"{op}({', '.join([*(o.name for o in _read(c)), *c.parameters])})" for op, c in by_op.items()]
            raise ToolError(
                f"--impl={self.name}: its parameters ({', '.join(self.parameters)}) fit no op of the plan; "
                f"name them as in {' or '.join(calls)}"
            )

    def build(self, case: Case, where: torch.device) -> Bind:
        numbers = {name: value for name, value in _numbers(case).items() if name in self.parameters}
        written = [operand for operand in case.operands if operand.kind in ("output", "in_out")]
        lent = [operand for operand in written if operand.kind == "output" and operand.name in self.parameters]

        def launch(inputs: Tensors) -> Tensors:
            outputs = {o.name: torch.empty(_shape(o), dtype=DTYPES[o.dtype], device=where) for o in lent}
            returned = self.function(**inputs, **outputs, **numbers)
            outputs = inputs | outputs | _named(returned, written)
            return {operand.name: _as_matrix(outputs.get(operand.name), operand, where) for operand in written}

        def bind(t: Tensors) -> Callable[[], Tensors]:
            inputs = {operand.name: t[operand.name].view(_shape(operand)) for operand in _read(case)}
            return lambda: launch(inputs)

        return bind


def load(text: str) -> OwnFunction:
    """The module is found from the working folder, or is the path of a file."""
    if not (form := _FORM.fullmatch(text)):
        raise ToolError(f"--impl: expected NAME=module:function, with a name such as my_kernel-2, not {text!r}")
    path = Path(form["module"]).expanduser()
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise ToolError(f"--impl={text}: no such file")
    sys.path.insert(0, str(path.parent.resolve() if is_file else Path.cwd()))
    try:
        function: Any = importlib.import_module(path.stem if is_file else form["module"])
        if is_file and not path.samefile(function.__file__):
            raise ImportError(f"another module is already called {path.stem}; rename the file")
        source = getattr(function, "__file__", None)
        for attribute in form["function"].split("."):
            function = getattr(function, attribute)
        parameters = inspect.signature(function).parameters
    except Exception as error:  # Importing runs the user's code.
        raise ToolError(f"--impl={text}: {describe(error)}") from error
    by_name = {name: p for name, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    return OwnFunction(form["name"], function, by_name, Path(source) if source else None)


def _numbers(case: Case) -> dict[str, Any]:
    return case.axes | case.parameters | {"op": case.op}


def _read(case: Case) -> list[Operand]:
    return [operand for operand in case.operands if operand.kind != "output"]


def _shape(operand: Operand) -> tuple[int, ...]:
    return (operand.cols,) if operand.name in _VECTORS else (operand.rows, operand.cols)


def _named(returned: object, written: list[Operand]) -> dict[str, Any]:
    if returned is None or isinstance(returned, dict):
        return returned or {}
    values = list(returned) if isinstance(returned, tuple | list) else [returned]
    if any(value is not None for value in values[len(written) :]):
        raise WrongResult(f"it returned {len(values)} values for {', '.join(operand.name for operand in written)}")
    return {operand.name: value for operand, value in zip(written, values, strict=False)}


def _as_matrix(value: object, operand: Operand, where: torch.device) -> Tensor:
    shape, dtype = (operand.rows, operand.cols), DTYPES[operand.dtype]
    if not isinstance(value, Tensor):
        raise WrongResult(f"it gave {type(value).__name__} for {operand.name}, which it must return or take and fill")
    if (value.numel(), value.dtype, value.device) != (operand.rows * operand.cols, dtype, where):
        found = f"{tuple(value.shape)} of {value.dtype} on {value.device}"
        raise WrongResult(f"{operand.name} is {found}, not {shape} of {dtype} on {where}")
    return value.reshape(shape)
