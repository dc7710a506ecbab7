"""softmax, softmax_bwd and softmax_full."""

import torch

from kernelmark.peers.torch.op import Op, Wrap, calling
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Tensors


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
    "softmax": Op(_softmax),
    "softmax_bwd": Op(_softmax_bwd),
    "softmax_full": Op(_softmax_full),
}
