"""sparse_gemv, which PyTorch computes densely."""

from kernelmark.peers.torch.op import Op, Wrap, calling
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind


def _dense_gemv(_case: Case, wrap: Wrap) -> Bind:
    return calling(wrap(lambda x, w: x @ w), ["x", "w"], "y")


OPS = {
    "sparse_gemv": Op(_dense_gemv, checked_as="cublaslt"),
}
