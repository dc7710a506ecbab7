"""What an implementation declares of its arithmetic. The check allows it this much error, and no more."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])


@dataclass(frozen=True)
class Precision:
    """bench/harness/precision.h says what each field means. The accumulator is fp32."""

    roundings: int = 1
    sums_in_output: int = 0
    term_error: float = 0
    underflow_gain: float = 8  # The largest factor among the built-in ops' operands.


def precision(*, roundings: int = 1, sums_in_output: int = 0, term_error: float = 0) -> Callable[[Function], Function]:
    """Declares a kernel's arithmetic, in place of its op's usual allowance."""
    if not (type(roundings) is type(sums_in_output) is int and 1 <= roundings < 2**30 and 0 <= sums_in_output < 2**30):
        raise ValueError("roundings is a whole number from 1, and sums_in_output one from 0")
    if not (math.isfinite(term_error) and term_error >= 0):
        raise ValueError("term_error is a finite share, 0 or more")

    def declare(function: Function) -> Function:
        vars(function)["kernelmark_precision"] = Precision(roundings, sums_in_output, term_error)
        return function

    return declare


def declared_precision(function: object) -> Precision | None:
    return getattr(function, "kernelmark_precision", None)
