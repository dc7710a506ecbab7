"""From an operator of a PyTorch profiler trace, with its recorded inputs, to a case."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from kernelmark.workload.catalog import shape_of
from kernelmark.workload.workload import Shape, Unfit

_DTYPES = {"c10::Half": "fp16", "c10::BFloat16": "bf16", "float": "fp32"}
_SCALAR_TYPES = {"5": "fp16", "15": "bf16"}  # Of c10::ScalarType.
_BLOCK = 128


class Inputs(NamedTuple):
    """Each by the argument's place."""

    dims: list[Any]
    types: list[str]
    values: list[str]  # Of scalars and short lists.

    def dtype(self, place: int = 0) -> str:
        if self.types[place] not in _DTYPES:
            raise Unfit(f"no op takes {self.types[place]}")
        return _DTYPES[self.types[place]]

    def value(self, place: int) -> str:
        """Empty where PyTorch did not record it."""
        return self.values[place] if place < len(self.values) else ""

    def rows_and_cols(self, place: int = 0, last: int = 1) -> dict[str, int]:
        dims = self.dims[place]
        return {"rows": math.prod(dims[:-last]), "cols": math.prod(dims[-last:])}


Reader = Callable[[Inputs], Shape]


def _rows(op: str) -> Reader:
    return lambda inputs: shape_of(op, inputs.dtype(), inputs.rows_and_cols())


def _linear(inputs: Inputs) -> Shape:
    x, w = inputs.dims[:2]
    return shape_of("gemm", inputs.dtype(), {"m": math.prod(x[:-1]), "n": math.prod(w[:-1]), "k": w[-1]})


def _mm(first: int) -> Reader:
    def read(inputs: Inputs) -> Shape:
        (m, k), (_, n) = inputs.dims[first : first + 2]
        return shape_of("gemm", inputs.dtype(first), {"m": m, "n": n, "k": k})

    return read


def _scaled_mm(inputs: Inputs) -> Shape:
    (m, k), (_, n), x_scale, w_scale = inputs.dims[:4]
    if inputs.types[:4] != ["c10::Float8_e4m3fn"] * 2 + ["float"] * 2:
        raise Unfit("gemm_fp8 takes e4m3 with fp32 scales")
    sizes = (math.prod(x_scale), math.prod(w_scale))
    is_block = x_scale == [m, math.ceil(k / _BLOCK)] and w_scale[-1:] == [math.ceil(n / _BLOCK)]
    scaling = "tensor" if sizes == (1, 1) else "row" if sizes == (m, n) else "block" if is_block else None
    if scaling is None:
        raise Unfit("its scales are for neither a tensor, nor rows, nor blocks of 1 x 128 and 128 x 128")
    if inputs.value(6) not in _SCALAR_TYPES:
        raise Unfit("gemm_fp8 gives fp16 or bf16")
    return shape_of("gemm_fp8", _SCALAR_TYPES[inputs.value(6)], {"m": m, "n": n, "k": k, "scaling": scaling})


def _rms_norm(op: str, normalized_shape: int) -> Reader:
    return lambda inputs: shape_of(
        op, inputs.dtype(), inputs.rows_and_cols(last=inputs.value(normalized_shape).count(",") + 1)
    )


def _softmax(op: str, dim: int) -> Reader:
    def read(inputs: Inputs) -> Shape:
        if math.prod(inputs.dims[0][int(inputs.value(dim) or -1) :][1:]) != 1:
            raise Unfit("it is not over the last dimension")
        return _rows(op)(inputs)

    return read


def _attention(is_causal: int) -> Reader:
    def read(inputs: Inputs) -> Shape:
        (*outer, q_heads, queries, dim), (*_, kv_heads, context, _), v = inputs.dims[:3]
        if v[-1] != dim:
            raise Unfit("its values have another head size than its keys")
        if queries > 1 and (queries != context or inputs.value(is_causal) != "True"):
            raise Unfit("it is neither a decode step of one query nor a causal prefill of a whole sequence")
        axes = {"batch": math.prod(outer), "context": context, "q_heads": q_heads, "kv_heads": kv_heads, "dim": dim}
        return shape_of("attention_prefill" if queries > 1 else "attention_decode", inputs.dtype(), axes)

    return read


def _own_swiglu(inputs: Inputs) -> Shape:
    sizes = inputs.rows_and_cols()
    return shape_of("swiglu", inputs.dtype(), sizes | {"cols": sizes["cols"] // 2})


def _never(reason: str) -> Reader:
    def read(_inputs: Inputs) -> Shape:
        raise Unfit(reason)

    return read


READERS: dict[str, Reader] = {
    "aten::linear": _linear,
    "aten::mm": _mm(0),
    "aten::addmm": _mm(1),
    "aten::_scaled_mm": _scaled_mm,
    "aten::rms_norm": _rms_norm("rmsnorm", 1),
    "aten::_fused_rms_norm": _rms_norm("rmsnorm", 1),
    "aten::_fused_rms_norm_backward": _rms_norm("rmsnorm_bwd", 2),
    "aten::softmax": _softmax("softmax", 1),
    "aten::_softmax": _softmax("softmax", 1),
    "aten::_safe_softmax": _softmax("softmax", 1),
    "aten::_softmax_backward_data": _softmax("softmax_bwd", 2),
    "aten::scaled_dot_product_attention": _attention(5),
    "aten::_scaled_dot_product_flash_attention": _attention(4),
    "aten::_scaled_dot_product_flash_attention_for_cpu": _attention(4),
    "aten::_scaled_dot_product_efficient_attention": _attention(6),
    "aten::_scaled_dot_product_cudnn_attention": _attention(6),
    "kernelmark::gemm": _linear,
    "kernelmark::swiglu": _own_swiglu,
    **{f"kernelmark::{op}": _rows(op) for op in ("rmsnorm", "add_rmsnorm", "rmsnorm_bwd", "softmax", "softmax_bwd")},
    **dict.fromkeys(("aten::bmm", "aten::baddbmm"), _never("there is no op for a batch of GEMMs")),
    **dict.fromkeys(("aten::layer_norm", "aten::native_layer_norm"), _never("there is no op for LayerNorm")),
}
