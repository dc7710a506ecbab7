"""rmsnorm, add_rmsnorm and rmsnorm_bwd: in float64, and as a user of PyTorch would write it."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark_torch.check import Expected, Precision
from kernelmark_torch.op import ROUNDED_TERMS, TWO_STEPS, Bind, Launch, Op, Wrap, calling
from kernelmark_torch.operands import Tensors
from kernelmark_torch.plan import Case
from kernelmark_torch.references import by_rows


def _inverse_rms(case: Case, x: Tensor) -> Tensor:
    return (x.square().mean(-1, keepdim=True) + case.parameters["eps"]).rsqrt()


def _rmsnorm_reference(case: Case, t: Tensors) -> Iterator[Expected]:
    for first, (x,) in by_rows(t["x"]):
        y = x * _inverse_rms(case, x) * t["weight"]
        yield Expected("y", y, y.abs(), case.axes["cols"], first)


def _add_rmsnorm_reference(case: Case, t: Tensors) -> Iterator[Expected]:
    for first, (x, residual) in by_rows(t["x"], t["residual"]):
        total = x + residual
        yield Expected("residual", total, total.abs(), 1, first)
        y = total * _inverse_rms(case, total) * t["weight"]
        yield Expected("x", y, y.abs(), case.axes["cols"], first)


def _rmsnorm_bwd_reference(case: Case, t: Tensors) -> Iterator[Expected]:
    dw, dw_terms = (torch.zeros_like(t["weight"], dtype=torch.float64) for _ in range(2))
    for first, (x, dy) in by_rows(t["x"], t["dy"]):
        r, g = _inverse_rms(case, x), dy * t["weight"]
        dx = r * g - x * r**3 * (g * x).mean(-1, keepdim=True)
        terms = r * g.abs() + x.abs() * r**3 * (g * x).abs().mean(-1, keepdim=True)
        yield Expected("dx", dx, terms, case.axes["cols"], first)
        dw += (dy * x * r).sum(0)
        dw_terms += (dy * x * r).abs().sum(0)
    yield Expected("dw", dw, dw_terms, case.axes["rows"])


def _norm(case: Case) -> Callable[[Tensor, Tensor], Tensor]:
    eps = case.parameters["eps"]
    return lambda x, weight: functional.rms_norm(x, x.shape[-1:], weight.view(-1), eps)


def _rmsnorm(case: Case, wrap: Wrap) -> Bind:
    return calling(wrap(_norm(case)), ["x", "weight"], "y")


def _add_rmsnorm(case: Case, wrap: Wrap) -> Bind:
    norm = _norm(case)
    fused = wrap(lambda x, residual, weight: norm(residual.add_(x), weight))
    return lambda t: lambda: {"x": fused(t["x"], t["residual"], t["weight"]), "residual": t["residual"]}


def _rmsnorm_bwd(case: Case, wrap: Wrap) -> Bind:
    """Autograd's pass over a forward one that is not timed, and from which it keeps what it likes."""
    forward = wrap(_norm(case))

    def bind(t: Tensors) -> Launch:
        leaves = [t[name].detach().requires_grad_() for name in ("x", "weight")]
        y = forward(*leaves)
        return lambda: dict(zip(("dx", "dw"), torch.autograd.grad(y, leaves, t["dy"], retain_graph=True), strict=True))

    return bind


OPS = {
    "rmsnorm": Op(_rmsnorm, _rmsnorm_reference, TWO_STEPS),
    "add_rmsnorm": Op(_add_rmsnorm, _add_rmsnorm_reference, Precision(roundings=4)),
    "rmsnorm_bwd": Op(_rmsnorm_bwd, _rmsnorm_bwd_reference, ROUNDED_TERMS),
}
