"""swiglu: in float64, and as a user of PyTorch would write it."""

from collections.abc import Iterator

from torch import Tensor
from torch.nn import functional

from kernelmark_torch.check import Expected
from kernelmark_torch.op import TWO_STEPS, Bind, Op, Wrap, calling
from kernelmark_torch.operands import Tensors
from kernelmark_torch.plan import Case
from kernelmark_torch.references import by_rows


def _swiglu_reference(_case: Case, t: Tensors) -> Iterator[Expected]:
    for first, (gate_up,) in by_rows(t["gate_up"]):
        gate, up = gate_up.chunk(2, dim=-1)
        y = gate / (1 + (-gate).exp()) * up
        yield Expected("y", y, y.abs() * (1 + (-gate).clamp(min=0) / 4), 1, first)


def _swiglu(_case: Case, wrap: Wrap) -> Bind:
    def activate(gate_up: Tensor) -> Tensor:
        gate, up = gate_up.chunk(2, dim=-1)
        return functional.silu(gate) * up

    return calling(wrap(activate), ["gate_up"], "y")


OPS = {
    "swiglu": Op(_swiglu, _swiglu_reference, TWO_STEPS),
}
