"""How far an output may be from its float64 reference, and how far it is. The bounds are those of the programs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from kernelmark_torch.device import CaptureError
from kernelmark_torch.operands import Tensors

_FP32_ROUNDOFF = 2.0**-24
_PIECE_ELEMENTS = 16 << 20


class WrongResult(Exception):
    pass


def describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return first_line if isinstance(error, WrongResult | CaptureError) else f"{type(error).__name__}: {first_line}"


@dataclass(frozen=True)
class Precision:
    """What an implementation declares of its arithmetic, beside summing in fp32."""

    roundings: int = 1  # To the output's type, on the way to one result.
    sums_in_output: int = 0  # Terms that are rounded to that type before they are added.
    term_error: float = 0  # What else each term of a sum may lose, as a share of it.


@dataclass(frozen=True)
class Expected:
    """A piece of one output, in float64."""

    name: str
    value: Tensor
    terms: Tensor  # The sum of the magnitudes of the terms that make `value`.
    depth: int  # Terms in the longest sum.
    first_row: int = 0
    first_col: int = 0


def pieces(count: int, elements_each: int) -> Iterator[slice]:
    """A large reference is made a piece at a time."""
    step = max(1, _PIECE_ELEMENTS // elements_each)
    return (slice(start, start + step) for start in range(0, count, step))


class Errors:
    """Over all the outputs that were compared."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = defaultdict(float)
        self._largest = 0.0

    def compare(self, outputs: Tensors, reference: Iterable[Expected], precision: Precision) -> None:
        for expected in reference:
            self._compare(outputs[expected.name], expected, precision)

    def counters(self) -> dict[str, float]:
        sums = self._sums
        lengths = math.sqrt(sums["actual"] * sums["reference"])
        return {
            "max_abs_err": self._largest,
            "rel_err": math.sqrt(sums["error"] / (sums["reference"] or 1)),
            "cosine": min(sums["dot"] / lengths, 1) if lengths else 1,
        }

    def _compare(self, output: Tensor, expected: Expected, precision: Precision) -> None:
        value, (rows, cols) = expected.value, expected.value.shape
        actual = output.narrow(0, expected.first_row, rows).narrow(1, expected.first_col, cols).double()
        roundoff = torch.finfo(output.dtype).eps / 2
        rounding = precision.roundings * roundoff
        accumulation = (16 + 2 * math.sqrt(expected.depth)) * _FP32_ROUNDOFF
        accumulation += math.sqrt(precision.sums_in_output) * roundoff + precision.term_error
        # What underflows in an early rounding may be multiplied afterwards, by up to 8 with these operands.
        underflow = 2.0**-25 if output.dtype == torch.float16 else 2.0**-126
        underflow *= 1 + 8 * (precision.roundings - 1 + precision.sums_in_output)

        error = (actual - value).abs()
        allowed = rounding * value.abs() + accumulation * expected.terms + underflow
        if len(wrong := (~(error <= allowed)).nonzero()):
            row, col = wrong[0].tolist()
            raise WrongResult(
                f"{expected.name}[{expected.first_row + row}, {expected.first_col + col}] is {actual[row, col]:.9g}, "
                f"expected {value[row, col]:.9g} +- {allowed[row, col]:.2g}"
            )

        named = {"error": error, "actual": actual, "reference": value, "terms": expected.terms, "fourths": value**2}
        sums = {name: tensor.square().sum().item() for name, tensor in named.items()}
        carriers = sums["reference"] ** 2 / sums["fourths"] if sums["fourths"] else 1
        bound = min(1, 0.6 + 2 / math.sqrt(carriers)) * rounding * math.sqrt(sums["reference"])
        bound += accumulation * math.sqrt(max(sums["reference"], sums["terms"] / expected.depth))
        bound += underflow * math.sqrt(value.numel())
        if (norm := math.sqrt(sums["error"])) > bound:
            raise WrongResult(
                f"{expected.name} is too far off as a whole: its error has norm {norm:.3g}, allowed {bound:.3g}"
            )
        for name, total in (sums | {"dot": (actual * value).sum().item()}).items():
            self._sums[name] += total
        self._largest = max(self._largest, error.max().item())
