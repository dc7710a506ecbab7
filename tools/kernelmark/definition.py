"""What a user writes to define an op: docs/python.md. run/defined_op.py makes it an op of the harness."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from kernelmark.rounding import Function

Sizes = Mapping[str, int]  # By axis.


class Operand:
    """A tensor of `shape`, in the case's dtype unless it names one such as "fp32", "int32" or "e4m3".

    What is read is uniform between `low` and `high`. Each row is also halved up to `row_halvings` times.
    """

    kind: ClassVar[str]

    def __init__(
        self, *shape: int, dtype: str | None = None, low: float = -1, high: float = 1, row_halvings: int = 0
    ) -> None:
        if not shape or not all(type(size) is int and size > 0 for size in shape):
            raise ValueError(f"an operand's sizes are whole numbers from 1, not {shape}")
        if not low <= high or not 0 <= row_halvings <= 64:
            raise ValueError("an operand needs low <= high, and row_halvings from 0 to 64")
        self.shape, self.dtype = shape, dtype
        self.values = {"kind": "uniform", "low": low, "high": high, "row_halvings": row_halvings}


class Input(Operand):
    kind = "input"


class Weight(Operand):
    """An input that stays cold under --cache=weights."""

    kind = "weight"


class Output(Operand):
    kind = "output"


class InOut(Operand):
    kind = "in_out"


Operands = Callable[..., Mapping[str, Operand]]
Shapes = str | Sequence[Sizes] | Callable[[Any, int], Mapping[str, Sizes]]


@dataclass(eq=False)
class Definition:
    reference: Callable[..., Any]
    operands: Operands
    shapes: Shapes
    flops: Callable[..., float] | None
    parameters: dict[str, float]
    hard_values: bool = True
    implementations: list[Callable[..., Any]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.reference.__name__

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.reference(*arguments, **named)

    def implementation(self, function: Function) -> Function:
        """A decorator. The function's name is that of its rows."""
        self.implementations.append(function)
        return function


def define(
    operands: Operands,
    *,
    shapes: Shapes = (),
    flops: Callable[..., float] | None = None,
    hard_values: bool = True,
    **parameters: float,
) -> Callable[[Callable[..., Any]], Definition]:
    """Makes an op of a plain PyTorch function, which is its reference and gives it its name.

    `operands` and `flops` take a case's axes by name. `shapes` is a built-in op whose axes and shapes this one shares,
    or a list of sizes by axis, or a function from a model and a token count to such sizes by role. `parameters` are
    numbers such as eps. Without `hard_values`, the check stays within each operand's range.
    """
    if not callable(operands) or not inspect.signature(operands).parameters:
        raise TypeError("define() takes a function from the op's axes to its operands")
    numbers = {name: float(value) for name, value in parameters.items()}
    return lambda reference: Definition(reference, operands, shapes, flops, numbers, hard_values)
