"""rope: in float64, and as a user of PyTorch would write it."""

from collections.abc import Iterator

import torch
from torch import Tensor

from kernelmark_torch.check import Expected
from kernelmark_torch.op import Bind, Op, Wrap
from kernelmark_torch.operands import Tensors
from kernelmark_torch.plan import Case
from kernelmark_torch.references import by_rows


def _rope_reference(case: Case, t: Tensors) -> Iterator[Expected]:
    dim, half = case.axes["dim"], t["cos_sin"].shape[1] // 2
    angle = torch.arange(half, device=t["q"].device)
    lower, upper = (angle, angle + half) if case.axes["style"] == "neox" else (2 * angle, 2 * angle + 1)
    for name in {"q", "k"} & t.keys():
        for first, (rows,) in by_rows(t[name]):
            cos, sin = t["cos_sin"][t["positions"][0, first : first + len(rows)], None].double().chunk(2, dim=-1)
            heads = rows.view(len(rows), -1, dim)
            a, b = heads[..., lower], heads[..., upper]
            turned, terms = heads.clone(), torch.zeros_like(heads)
            turned[..., lower], terms[..., lower] = a * cos - b * sin, (a * cos).abs() + (b * sin).abs()
            turned[..., upper], terms[..., upper] = b * cos + a * sin, (b * cos).abs() + (a * sin).abs()
            output = name if case.axes.get("inplace") else f"{name}_out"
            yield Expected(output, turned.flatten(1), terms.flatten(1), 2, first)


def _rope(case: Case, wrap: Wrap) -> Bind:
    dim, neox, in_place = case.axes["dim"], case.axes["style"] == "neox", case.axes.get("inplace")

    def turn(matrix: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        rotary = 2 * cos.shape[-1]
        heads = matrix.view(len(matrix), -1, dim)
        part = heads[..., :rotary]
        a, b = part.chunk(2, dim=-1) if neox else (part[..., 0::2], part[..., 1::2])
        halves = ((a * cos - b * sin).to(matrix.dtype), (b * cos + a * sin).to(matrix.dtype))
        turned = torch.cat(halves, dim=-1) if neox else torch.stack(halves, dim=-1).flatten(-2)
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
    "rope": Op(_rope, _rope_reference),
}
