"""gemm, and the ceiling matmul."""

from torch.nn import functional

from kernelmark.peers.torch.op import Op, Wrap, calling
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind


def _gemm(_case: Case, wrap: Wrap) -> Bind:
    return calling(wrap(lambda x, w: functional.linear(x, w)), ["x", "w"], "y")


OPS = {
    "gemm": Op(_gemm),
    "matmul": Op(_gemm),
}
