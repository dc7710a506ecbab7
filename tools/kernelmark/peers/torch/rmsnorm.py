"""rmsnorm, add_rmsnorm and rmsnorm_bwd."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark.peers.torch.op import Op, Wrap, calling
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Launch, Tensors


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
    "rmsnorm": Op(_rmsnorm),
    "add_rmsnorm": Op(_add_rmsnorm),
    "rmsnorm_bwd": Op(_rmsnorm_bwd, prepares_from_values=True),
}
