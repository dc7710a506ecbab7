"""gemm and the ceiling matmul: in float64, and as a user of PyTorch would write it."""

from collections.abc import Iterator

from torch.nn import functional

from kernelmark_torch.check import Expected
from kernelmark_torch.op import Bind, Op, Wrap, calling
from kernelmark_torch.operands import Tensors
from kernelmark_torch.plan import Case
from kernelmark_torch.references import product


def _gemm_reference(_case: Case, t: Tensors) -> Iterator[Expected]:
    return product(t["x"], t["w"].T)


def _gemm(_case: Case, wrap: Wrap) -> Bind:
    return calling(wrap(lambda x, w: functional.linear(x, w)), ["x", "w"], "y")


OPS = {
    "gemm": Op(_gemm, _gemm_reference),
    "matmul": Op(_gemm, _gemm_reference),
}
