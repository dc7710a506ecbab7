"""sparse_gemv, which PyTorch computes densely: in float64, and as a user of PyTorch would write it."""

from collections.abc import Iterator

from kernelmark_torch.check import Expected
from kernelmark_torch.op import Bind, Op, Wrap, calling
from kernelmark_torch.operands import Tensors
from kernelmark_torch.plan import Case
from kernelmark_torch.references import product


def _dense_gemv_reference(_case: Case, t: Tensors) -> Iterator[Expected]:
    return product(t["x"], t["w"])


def _sparse_gemv_reference(case: Case, t: Tensors) -> Iterator[Expected]:
    return product(t["x"] * (t["x"].double().abs() > case.parameters["threshold"]), t["w"])


def _dense_gemv(_case: Case, wrap: Wrap) -> Bind:
    return calling(wrap(lambda x, w: x @ w), ["x", "w"], "y")


def _ideal_us(case: Case, dense_us: float) -> dict[str, float]:
    return {"ideal_us": dense_us * (100 - case.axes["sparsity"]) / 100}


OPS = {
    "sparse_gemv": Op(_dense_gemv, _dense_gemv_reference, counters=_ideal_us, strict_reference=_sparse_gemv_reference),
}
