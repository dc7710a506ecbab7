"""What a family's module says of an op."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind

# torch.compile, a choice of back end, or nothing.
Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]

WRAPS: dict[str, Wrap] = {
    "torch": lambda function: function,
    "torch_compile": lambda function: torch.compile(function, dynamic=False, fullgraph=True),
    "torch_cudnn": lambda function: sdpa_kernel(SDPBackend.CUDNN_ATTENTION)(function),
    "torch_flash": lambda function: sdpa_kernel(SDPBackend.FLASH_ATTENTION)(function),
}
USUAL_ROWS = ("torch", "torch_compile")


@dataclass(frozen=True)
class Op:
    build: Callable[[Case, Wrap], Bind]
    rows: tuple[str, ...] = USUAL_ROWS
    # Why one of those cannot serve a case on a device, if it cannot.
    refusal: Callable[[Case, str, torch.device], str | None] = lambda _case, _row, _where: None
    # Where PyTorch computes something else than the op: the built-in implementation that computes the same.
    checked_as: str | None = None
    prepares_from_values: bool = False  # See Implementation in _core.pyi.


def calling(function: Callable[..., Tensor], inputs: list[str], output: str) -> Bind:
    return lambda t: lambda: {output: function(*(t[name] for name in inputs))}
