"""How a kernel asks for its weights in a layout of its own: docs/python.md."""

from collections.abc import Callable
from typing import Any

from kernelmark.rounding import Function

PACKED = "packed"  # The kernel's parameter that gets them.


def repacked(repack: Callable[..., Any]) -> Callable[[Function], Function]:
    """`repack` names operands and axes as a kernel does, and runs untimed on each operand set."""
    if not callable(repack):
        raise TypeError("repacked takes the function that repacks")

    def declare(function: Function) -> Function:
        vars(function)["kernelmark_repack"] = repack
        return function

    return declare


def declared_repack(function: object) -> Callable[..., Any] | None:
    return getattr(function, "kernelmark_repack", None)
