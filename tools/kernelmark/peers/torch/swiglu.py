"""swiglu."""

from torch import Tensor
from torch.nn import functional

from kernelmark.peers.torch.op import Op, Wrap, calling
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind


def _swiglu(_case: Case, wrap: Wrap) -> Bind:
    def activate(gate_up: Tensor) -> Tensor:
        gate, up = gate_up.chunk(2, dim=-1)
        return functional.silu(gate) * up

    return calling(wrap(activate), ["gate_up"], "y")


OPS = {
    "swiglu": Op(_swiglu),
}
