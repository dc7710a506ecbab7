"""Every op in float64, from its operands as they are before a launch."""

from collections.abc import Iterator

import torch
from torch import Tensor

from kernelmark_torch.check import Expected, pieces
from kernelmark_torch.operands import Tensors
from kernelmark_torch.plan import Case


def by_rows(*matrices: Tensor) -> Iterator[tuple[int, list[Tensor]]]:
    """The first row of each piece, and that piece of each matrix."""
    for rows in pieces(*matrices[0].shape):
        yield rows.start, [matrix[rows].double() for matrix in matrices]


def _inverse_rms(case: Case, x: Tensor) -> Tensor:
    return (x.square().mean(-1, keepdim=True) + case.parameters["eps"]).rsqrt()


def rmsnorm(case: Case, t: Tensors) -> Iterator[Expected]:
    for first, (x,) in by_rows(t["x"]):
        y = x * _inverse_rms(case, x) * t["weight"]
        yield Expected("y", y, y.abs(), case.axes["cols"], first)


def add_rmsnorm(case: Case, t: Tensors) -> Iterator[Expected]:
    for first, (x, residual) in by_rows(t["x"], t["residual"]):
        total = x + residual
        yield Expected("residual", total, total.abs(), 1, first)
        y = total * _inverse_rms(case, total) * t["weight"]
        yield Expected("x", y, y.abs(), case.axes["cols"], first)


def rmsnorm_bwd(case: Case, t: Tensors) -> Iterator[Expected]:
    dw, dw_terms = (torch.zeros_like(t["weight"], dtype=torch.float64) for _ in range(2))
    for first, (x, dy) in by_rows(t["x"], t["dy"]):
        r, g = _inverse_rms(case, x), dy * t["weight"]
        dx = r * g - x * r**3 * (g * x).mean(-1, keepdim=True)
        terms = r * g.abs() + x.abs() * r**3 * (g * x).abs().mean(-1, keepdim=True)
        yield Expected("dx", dx, terms, case.axes["cols"], first)
        dw += (dy * x * r).sum(0)
        dw_terms += (dy * x * r).abs().sum(0)
    yield Expected("dw", dw, dw_terms, case.axes["rows"])


def product(x: Tensor, w: Tensor, first_col: int = 0) -> Iterator[Expected]:
    """x w, whose terms are bounded by the lengths of their vectors."""
    for cols in pieces(w.shape[1], w.shape[0]):
        right = w[:, cols].double()
        for rows in pieces(x.shape[0], max(right.shape)):
            left = x[rows].double()
            terms = torch.outer(left.norm(dim=1), right.norm(dim=0))
            yield Expected("y", left @ right, terms, x.shape[1], rows.start, first_col + cols.start)


def gemm(_case: Case, t: Tensors) -> Iterator[Expected]:
    return product(t["x"], t["w"].T)


def dense_gemv(_case: Case, t: Tensors) -> Iterator[Expected]:
    return product(t["x"], t["w"])


def sparse_gemv(case: Case, t: Tensors) -> Iterator[Expected]:
    return product(t["x"] * (t["x"].double().abs() > case.parameters["threshold"]), t["w"])


def softmax(case: Case, t: Tensors) -> Iterator[Expected]:
    for first, (x,) in by_rows(t["x"]):
        exponent = x - x.amax(-1, keepdim=True)
        y = exponent.exp() / exponent.exp().sum(-1, keepdim=True)
        yield Expected("y", y, y * (1 - exponent / 4), case.axes["cols"], first)


def softmax_bwd(case: Case, t: Tensors) -> Iterator[Expected]:
    for first, (y, dy) in by_rows(t["y"], t["dy"]):
        terms = y * (dy.abs() + (y * dy).abs().sum(-1, keepdim=True))
        yield Expected("dx", y * (dy - (y * dy).sum(-1, keepdim=True)), terms, case.axes["cols"], first)


def softmax_full(case: Case, t: Tensors) -> Iterator[Expected]:
    """dx is held to y as it was stored, once that has passed."""
    yield from softmax(case, t)
    yield from softmax_bwd(case, t)


def swiglu(_case: Case, t: Tensors) -> Iterator[Expected]:
    for first, (gate_up,) in by_rows(t["gate_up"]):
        gate, up = gate_up.chunk(2, dim=-1)
        y = gate / (1 + (-gate).exp()) * up
        yield Expected("y", y, y.abs() * (1 + (-gate).clamp(min=0) / 4), 1, first)


def rope(case: Case, t: Tensors) -> Iterator[Expected]:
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
