"""A fused op that kernelmark has no name for, and one implementation of it. From this folder:

kernelmark run gated_rmsnorm.py --model=llama3_8b
"""

import torch
from torch import Tensor
from torch.nn.functional import silu

import kernelmark as km


def operands(rows: int, cols: int) -> dict[str, km.Operand]:
    matrix = km.Input(rows, cols)
    return {"x": matrix, "gate": matrix, "weight": km.Weight(cols), "y": km.Output(rows, cols)}


@km.define(operands, shapes="rmsnorm", eps=1e-6)
def gated_rmsnorm(x: Tensor, gate: Tensor, weight: Tensor, eps: float) -> Tensor:
    """The reference. The check runs it in float64, and the row `torch` in the case's dtype."""
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * weight * silu(gate)


@gated_rmsnorm.implementation
@torch.compile(dynamic=False)
def compiled(x: Tensor, gate: Tensor, weight: Tensor, eps: float) -> Tensor:
    y: Tensor = gated_rmsnorm(x.float(), gate.float(), weight.float(), eps)
    return y.to(x.dtype)
