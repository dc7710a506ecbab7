"""How a plain function gets its arguments and gives its outputs: docs/python.md."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor

from kernelmark.harness import core
from kernelmark.pytorch.tensors import DTYPES
from kernelmark.repacking import PACKED
from kernelmark.run.case import Case, Operand, Shapes
from kernelmark.run.implementation import Bind, Launch, Tensors


def bind_by_name(
    function: Callable[..., Any],
    parameters: Collection[str],
    case: Case,
    shapes: Shapes,
    where: torch.device,
    repack: tuple[Callable[..., Any], Collection[str]] | None = None,
) -> Bind:
    """`repack` is a function that makes the argument `packed`, and its own parameters."""
    written = case.written

    def bind(t: Tensors) -> Launch:
        arguments = arguments_for(parameters, case, shapes, t)
        if repack:
            arguments[PACKED] = repack[0](**arguments_for(repack[1], case, shapes, t))

        def launch() -> Tensors:
            outputs = arguments | by_name(function(**arguments), written)
            return {operand.name: _as_matrix(outputs.get(operand.name), operand, where) for operand in written}

        return launch

    return bind


def arguments_for(parameters: Collection[str], case: Case, shapes: Shapes, tensors: Tensors) -> dict[str, Any]:
    """The numbers and the tensors that a function names."""
    numbers = {name: value for name, value in case.numbers.items() if name in parameters}
    return numbers | {name: tensor.view(shapes[name]) for name, tensor in tensors.items() if name in parameters}


def by_name(returned: object, written: list[Operand]) -> dict[str, Any]:
    """A function returns nothing, a dict, or its outputs in their order."""
    if returned is None or isinstance(returned, dict):
        return returned or {}
    values = list(returned) if isinstance(returned, tuple | list) else [returned]
    if any(value is not None for value in values[len(written) :]):
        raise core.WrongResult(f"it returned {len(values)} values for {', '.join(each.name for each in written)}")
    return {operand.name: value for operand, value in zip(written, values, strict=False)}


def _as_matrix(value: object, operand: Operand, where: torch.device) -> Tensor:
    shape, dtype = (operand.rows, operand.cols), DTYPES[operand.dtype]
    if not isinstance(value, Tensor):
        kind = type(value).__name__
        raise core.WrongResult(f"it gave {kind} for {operand.name}, which it must return or take and fill")
    if (value.numel(), value.dtype, value.device) != (operand.rows * operand.cols, dtype, where):
        found = f"{tuple(value.shape)} of {value.dtype} on {value.device}"
        raise core.WrongResult(f"{operand.name} is {found}, not {shape} of {dtype} on {where}")
    return value.reshape(shape)
