"""What the baseline needs to know of an op."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from kernelmark_torch.check import Expected, Precision
from kernelmark_torch.operands import Tensors
from kernelmark_torch.plan import Case

# torch.compile, a choice of back end, or nothing.
Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]

# One launch on one operand set. It returns the outputs, by their operands' names.
Launch = Callable[[], Tensors]
Bind = Callable[[Tensors], Launch]

USUAL_IMPLEMENTATIONS = ("torch", "torch_compile")

# Eager PyTorch rounds between steps that a fused kernel keeps in fp32.
TWO_STEPS = Precision(roundings=2)
ROUNDED_TERMS = Precision(roundings=2, sums_in_output=4)


@dataclass(frozen=True)
class Op:
    build: Callable[[Case, Wrap], Bind]
    reference: Callable[[Case, Tensors], Iterator[Expected]]
    precision: Precision = field(default_factory=Precision)
    # The op's own counters, from the microseconds of the family's reference.
    counters: Callable[[Case, float], dict[str, float]] = lambda _case, _reference_us: {}
    # Where PyTorch computes something else than the op: what a function that does compute it is held to.
    strict_reference: Callable[[Case, Tensors], Iterator[Expected]] | None = None
    implementations: tuple[str, ...] = USUAL_IMPLEMENTATIONS
    # Why one of those cannot serve a case on a device, if it cannot.
    refusal: Callable[[Case, str, torch.device], str | None] = lambda _case, _implementation, _where: None


def calling(function: Callable[..., Tensor], inputs: list[str], output: str) -> Bind:
    return lambda t: lambda: {output: function(*(t[name] for name in inputs))}
