"""rope: a lookup in the table, then the rotation in fp32."""

import torch
from torch import Tensor

from kernelmark.peers.torch.op import Op, Wrap
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Tensors


def rotated(part: Tensor, cos: Tensor, sin: Tensor, *, neox: bool) -> Tensor:
    a, b = part.chunk(2, dim=-1) if neox else (part[..., 0::2], part[..., 1::2])
    halves = ((a * cos - b * sin).to(part.dtype), (b * cos + a * sin).to(part.dtype))
    return torch.cat(halves, dim=-1) if neox else torch.stack(halves, dim=-1).flatten(-2)


def _rope(case: Case, wrap: Wrap) -> Bind:
    dim, neox, in_place = case.axes["dim"], case.axes["style"] == "neox", case.axes.get("inplace")

    def turn(matrix: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        rotary = 2 * cos.shape[-1]
        heads = matrix.view(len(matrix), -1, dim)
        part = heads[..., :rotary]
        turned = rotated(part, cos, sin, neox=neox)
        if in_place:
            part.copy_(turned)
            return matrix
        return (turned if rotary == dim else torch.cat((turned, heads[..., rotary:]), dim=-1)).flatten(1)

    @wrap
    def turn_all(t: Tensors) -> Tensors:
        cos, sin = t["cos_sin"][t["positions"][0], None].chunk(2, dim=-1)
        return {name if in_place else f"{name}_out": turn(t[name], cos, sin) for name in ("q", "k") if name in t}

    return lambda t: lambda: turn_all(t)


OPS = {
    "rope": Op(_rope),
}
