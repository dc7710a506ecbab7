"""The built-in ops as a user of PyTorch would write them. Each family's module has its ops in `OPS`."""

import functools
import importlib
import pkgutil

import torch
import torch._functorch.config

from kernelmark.peers.allowances import eager_precision
from kernelmark.peers.torch.op import WRAPS, Op
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Implementation

_OPS: dict[str, Op] = {
    name: op
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for name, op in getattr(importlib.import_module(module.name), "OPS", {}).items()
}


def implementations(name: str) -> list[Implementation]:
    if (op := _OPS.get(name)) is None:
        return []
    precision = eager_precision(name, exact_quantize=False)
    return [
        Implementation(
            row,
            functools.partial(_build, op, row),
            precision,
            checked_as=op.checked_as,
            prepares_from_values=op.prepares_from_values,
        )
        for row in op.rows
    ]


def _build(op: Op, row: str, case: Case, where: torch.device) -> Bind:
    if reason := op.refusal(case, row, where):
        raise NotImplementedError(reason)
    torch._functorch.config.donated_buffer = False  # A backward pass must be able to run twice.
    # Like the cuBLASLt baseline, a split GEMM sums in fp32.
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    return op.build(case, WRAPS[row])
