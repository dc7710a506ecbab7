"""softmax, softmax_bwd and softmax_full: in float64, and as a user of PyTorch would write it."""

from collections.abc import Iterator

import torch

from kernelmark_torch.check import Expected
from kernelmark_torch.op import ROUNDED_TERMS, Bind, Op, Wrap, calling
from kernelmark_torch.operands import Tensors
from kernelmark_torch.plan import Case
from kernelmark_torch.references import by_rows


def _softmax_reference(case: Case, t: Tensors) -> Iterator[Expected]:
    for first, (x,) in by_rows(t["x"]):
        exponent = x - x.amax(-1, keepdim=True)
        y = exponent.exp() / exponent.exp().sum(-1, keepdim=True)
        yield Expected("y", y, y * (1 - exponent / 4), case.axes["cols"], first)


def _softmax_bwd_reference(case: Case, t: Tensors) -> Iterator[Expected]:
    for first, (y, dy) in by_rows(t["y"], t["dy"]):
        terms = y * (dy.abs() + (y * dy).abs().sum(-1, keepdim=True))
        yield Expected("dx", y * (dy - (y * dy).sum(-1, keepdim=True)), terms, case.axes["cols"], first)


def _softmax_full_reference(case: Case, t: Tensors) -> Iterator[Expected]:
    """dx is held to y as it was stored, once that has passed."""
    yield from _softmax_reference(case, t)
    yield from _softmax_bwd_reference(case, t)


def _softmax(_case: Case, wrap: Wrap) -> Bind:
    return calling(wrap(lambda x: x.softmax(-1)), ["x"], "y")


def _softmax_bwd(_case: Case, wrap: Wrap) -> Bind:
    """What autograd calls."""
    return calling(wrap(lambda y, dy: torch._softmax_backward_data(dy, y, -1, y.dtype)), ["y", "dy"], "dx")


def _softmax_full(case: Case, wrap: Wrap) -> Bind:
    """Compiled apart: in training, dy is not known until long after the forward pass."""
    forward, backward = _softmax(case, wrap), _softmax_bwd(case, wrap)

    def launch(t: Tensors) -> Tensors:
        outputs = forward(t)()
        return outputs | backward(t | outputs)()

    return lambda t: lambda: launch(t)


OPS = {
    "softmax": Op(_softmax, _softmax_reference),
    "softmax_bwd": Op(_softmax_bwd, _softmax_bwd_reference, ROUNDED_TERMS),
    "softmax_full": Op(_softmax_full, _softmax_full_reference, ROUNDED_TERMS),
}
