"""Linear layers and experts with 4-bit weights. kernelmark/w4a16.h has each checkpoint format's layout."""

from typing import Any

import torch
from torch import Tensor

from kernelmark.harness import core
from kernelmark.ops.experts import expect_counts, expect_experts_within_limit, expect_routing
from kernelmark.ops.launch import (
    INDICES,
    SIXTEEN_BITS,
    aligned,
    custom_op,
    expect,
    expect_word,
    flat,
    launch,
    matrix,
    require,
    rows_of,
)
from kernelmark.pytorch.tensors import dtype_name

# Repacked weights serve one dtype, which their own tells. They are integers, so that a module's cast leaves them alone.
_PACKED_AS = {torch.bfloat16: torch.int32, torch.float16: torch.int16}
_WORDS = [torch.int32]


def _shape(dtype: torch.dtype, format: str, n: int, k: int, group: int | None) -> Any:
    expect_word(core.kernels.W4Format, "format", format)
    require(dtype in SIXTEEN_BITS, f"the activations must be torch.float16 or torch.bfloat16, not {dtype}")
    size = (32 if format == "mxfp4" else 128) if group is None else k if group == -1 else group
    require(n > 0, "the weights must have rows")
    shape = core.kernels.W4Shape(
        core.kernels.DType[dtype_name(dtype)], core.kernels.W4Format[format], int(n), int(k), int(size)
    )
    if format == "mxfp4":
        require(shape.packed_bytes > 0, "mxfp4 needs k to be a multiple of 32, and has groups of 32")
    require(
        shape.packed_bytes > 0, "k must be a multiple of 8, and group 32, 64, a multiple of 128, or -1 for all of k"
    )
    return shape


def _packed_size(shape: Any, dtype: torch.dtype) -> int:
    return int(shape.packed_bytes) // _PACKED_AS[dtype].itemsize


def _as_words(qweight: Tensor, scales: Tensor, format: str) -> Tensor:
    """gpt-oss stores each block of 32 codes as 16 bytes."""
    if format != "mxfp4" or qweight.dtype != torch.uint8:
        return qweight
    expect("qweight", qweight, [torch.uint8], (*scales.shape, 16), scales.device)
    return qweight.flatten(-2).clone(memory_format=torch.contiguous_format).view(torch.int32)


def _checkpoint_shape(
    qweight: Tensor, scales: Tensor, qzeros: Tensor | None, format: str, group: int | None, dtype: torch.dtype
) -> Any:
    expect("qweight", qweight, _WORDS, None, scales.device)
    require(qweight.dim() in (2, 3), "qweight must be a matrix, or one for each expert")
    *experts, rows, cols = qweight.shape
    n, k = {"mxfp4": (rows, 8 * cols), "awq": (8 * cols, rows)}.get(format, (cols, 8 * rows))
    shape = _shape(dtype, format, n, k, group)
    if format == "mxfp4":
        require(qzeros is None, "mxfp4 has no zeros")
        expect("scales", scales, [torch.uint8], (*experts, n, shape.groups), qweight.device)
    else:
        expect("scales", scales, [dtype], (*experts, shape.groups, n), qweight.device)
    if qzeros is not None:
        require(n % 8 == 0, "with zeros, n must be a multiple of 8")
        expect("qzeros", qzeros, _WORDS, (*experts, shape.groups, n // 8), qweight.device)
    return shape


def _activations_dtype(scales: Tensor, dtype: torch.dtype | None) -> torch.dtype:
    return dtype or (torch.bfloat16 if scales.dtype == torch.uint8 else scales.dtype)


def _repack_outputs(
    qweight: Tensor,
    scales: Tensor,
    format: str,
    qzeros: Tensor | None = None,
    group: int | None = None,
    g_idx: Tensor | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    words, dtype = _as_words(qweight, scales, format), _activations_dtype(scales, dtype)
    shape = _checkpoint_shape(words, scales, qzeros, format, group, dtype)
    if g_idx is not None:
        expect("g_idx", g_idx, INDICES, (*words.shape[:-2], shape.k), words.device)
    return words.new_empty((*words.shape[:-2], _packed_size(shape, dtype)), dtype=_PACKED_AS[dtype])


@custom_op(_repack_outputs)
def repack_w4(
    qweight: Tensor,
    scales: Tensor,
    format: str,
    qzeros: Tensor | None = None,
    group: int | None = None,
    g_idx: Tensor | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """A checkpoint's matrix, or a stack of experts' matrices, as the ops below take it.

    `format` is "gptq", "gptq_v2", "awq" or "mxfp4". `dtype` is the activations': by default the scales', or else bf16.
    """
    qweight, dtype = _as_words(qweight, scales, format), _activations_dtype(scales, dtype)
    packed = _repack_outputs(qweight, scales, format, qzeros, group, g_idx, dtype)
    shape = _checkpoint_shape(qweight, scales, qzeros, format, group, dtype)
    if g_idx is not None:
        in_order = bool((g_idx == torch.arange(shape.k, device=g_idx.device) // shape.group).all())
        require(in_order, "an activation order (desc_act) is not served: g_idx must be k // group")
    for expert in range(len(packed)) if packed.dim() == 2 else [...]:
        tensors = (None if each is None else matrix(each[expert]) for each in (qweight, scales, qzeros))
        launch(core.kernels.repack_w4, qweight.device, shape, *tensors, packed[expert])
    return packed


def _expect_packed(name: str, w: Tensor, bias: Tensor | None, x: Tensor, shape: Any, experts: tuple[int, ...]) -> None:
    fits = w.dtype == _PACKED_AS[x.dtype] and tuple(w.shape) == (*experts, _packed_size(shape, x.dtype))
    require(fits, f"{name} is not what repack_w4 makes for {x.dtype} and this format, group, n and k")
    expect(name, w, [w.dtype], None, x.device)
    if bias is not None:
        expect("bias" if name == "w" else f"{name}_bias", bias, [x.dtype], (*experts, shape.n), x.device)


def _gemm_outputs(
    x: Tensor, w: Tensor, n: int, format: str, group: int | None = None, bias: Tensor | None = None
) -> Tensor:
    expect("x", x, SIXTEEN_BITS, None, x.device)
    _expect_packed("w", w, bias, x, _shape(x.dtype, format, n, x.shape[-1], group), ())
    return x.new_empty(*x.shape[:-1], n)


@custom_op(_gemm_outputs)
def gemm_w4a16(
    x: Tensor, w: Tensor, n: int, format: str, group: int | None = None, bias: Tensor | None = None
) -> Tensor:
    """x w^T + bias, for `n` rows of weights from repack_w4."""
    y = _gemm_outputs(x, w, n, format, group, bias)
    shape = _shape(x.dtype, format, n, x.shape[-1], group)
    launch(core.kernels.gemm_w4a16, x.device, shape, rows_of(x), aligned(x), flat(w), flat(bias), matrix(y))
    return y


def _grouped_gemm_outputs(
    x: Tensor, w: Tensor, counts: Tensor, n: int, format: str, group: int | None = None, bias: Tensor | None = None
) -> Tensor:
    require(x.dim() == 2 and w.dim() == 2, "x must be a matrix [m, k], and w have a row for each expert")
    require(n % 8 == 0, "n must be a multiple of 8")
    expect_experts_within_limit(w.shape[0])
    expect("counts", counts, INDICES, w.shape[:1], x.device)
    _expect_packed("w", w, bias, x, _shape(x.dtype, format, n, x.shape[1], group), w.shape[:1])
    return x.new_empty(x.shape[0], n)


@custom_op(_grouped_gemm_outputs)
def grouped_gemm_w4a16(
    x: Tensor, w: Tensor, counts: Tensor, n: int, format: str, group: int | None = None, bias: Tensor | None = None
) -> Tensor:
    """grouped_gemm, for weights from repack_w4."""
    y = _grouped_gemm_outputs(x, w, counts, n, format, group, bias)
    expect_counts(counts, len(x))
    sizes = (_shape(x.dtype, format, n, x.shape[1], group), len(w), len(x))
    tensors = (flat(counts.int()), aligned(x), flat(w), flat(bias), matrix(y))
    launch(core.kernels.grouped_gemm_w4a16, x.device, *sizes, *tensors)
    return y


def _layer_shapes(x: Tensor, inter: int, format: str, group: int | None) -> tuple[Any, Any]:
    hidden = x.shape[-1]
    return _shape(x.dtype, format, 2 * inter, hidden, group), _shape(x.dtype, format, hidden, inter, group)


def _moe_outputs(
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    gate_up: Tensor,
    down: Tensor,
    inter: int,
    format: str,
    group: int | None = None,
    act: str = "swiglu",
    gate_up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    first_expert: int = 0,
) -> Tensor:
    expect_routing(x, ids, weights, act, first_expert)
    require(gate_up.dim() == 2, "gate_up must have a row for each expert")
    require(inter % 16 == 0, "inter must be a multiple of 16")
    expect_experts_within_limit(gate_up.shape[0])
    first, second = _layer_shapes(x, inter, format, group)
    _expect_packed("gate_up", gate_up, gate_up_bias, x, first, gate_up.shape[:1])
    _expect_packed("down", down, down_bias, x, second, gate_up.shape[:1])
    return x.new_empty(x.shape)


@custom_op(_moe_outputs)
def moe_w4a16(
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    gate_up: Tensor,
    down: Tensor,
    inter: int,
    format: str,
    group: int | None = None,
    act: str = "swiglu",
    gate_up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    first_expert: int = 0,
) -> Tensor:
    """moe, for weights from repack_w4."""
    y = _moe_outputs(x, ids, weights, gate_up, down, inter, format, group, act, gate_up_bias, down_bias, first_expert)
    sizes = (
        *_layer_shapes(x, inter, format, group),
        core.kernels.Activation[act],
        rows_of(x),
        ids.shape[-1],
        len(down),
    )
    routing = (flat(ids.int()), flat(weights), first_expert)
    experts = (flat(gate_up), flat(gate_up_bias), flat(down), flat(down_bias))
    launch(core.kernels.moe_w4a16, x.device, *sizes, aligned(x), *routing, *experts, matrix(y))
    return y
