"""Linear layers: in 16 bits, in FP8, and with sparse activations. kernelmark/fp8.h says how scales are laid out."""

import torch
from torch import Tensor

from kernelmark.harness import core
from kernelmark.ops.launch import (
    SIXTEEN_BITS,
    aligned,
    custom_op,
    expect,
    expect_word,
    launch,
    like,
    matrix,
    require,
    rows_of,
)

_FORMATS = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}
_FP32 = [torch.float32]
_BLOCK = 128


def _blocks(size: int) -> int:
    return (size + _BLOCK - 1) // _BLOCK


def _linear_outputs(x: Tensor, w: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    require(w.dim() == 2, "w must be a matrix [n, k]")
    like("w", w, x, (w.shape[0], x.shape[-1]))
    if bias is not None:
        expect("bias", bias, [dtype], w.shape[:1], x.device)
    return x.new_empty((*x.shape[:-1], w.shape[0]), dtype=dtype)


def _dense(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()


def _gemm_outputs(x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    expect("x", x, SIXTEEN_BITS, None, x.device)
    return _linear_outputs(x, w, bias, x.dtype)


@custom_op(_gemm_outputs)
def gemm(x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    """x w^T + bias, as torch.nn.functional.linear."""
    y = _gemm_outputs(x, w, bias)
    launch(core.kernels.gemm, x.device, x.dtype, rows_of(x), *w.shape, matrix(x), matrix(w), _dense(bias), matrix(y))
    return y


def _batched_gemm_outputs(x: Tensor, w: Tensor) -> Tensor:
    expect("x", x, SIXTEEN_BITS, None, x.device)
    require(x.dim() == 3 and w.dim() == 3, "x must be [m, heads, k], and w [heads, n, k]")
    like("w", w, x, (x.shape[1], w.shape[1], x.shape[2]))
    require(w.shape[1] % 8 == 0 and w.shape[2] % 8 == 0, "n and k must be multiples of 8")
    return x.new_empty(*x.shape[:2], w.shape[1])


@custom_op(_batched_gemm_outputs)
def batched_gemm(x: Tensor, w: Tensor) -> Tensor:
    """x w^T for each head."""
    y = _batched_gemm_outputs(x, w)
    if x.numel() == 0 or w.numel() == 0:
        return y.zero_()
    operands = (aligned(x.flatten(1)), aligned(w), matrix(y.flatten(1)))
    launch(core.kernels.batched_gemm, x.device, x.dtype, len(w), len(x), *w.shape[1:], *operands)
    return y


def _gemm_fp8_outputs(
    x: Tensor,
    x_scale: Tensor,
    w: Tensor,
    w_scale: Tensor,
    scaling: str,
    bias: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    expect_word(core.kernels.Scaling, "scaling", scaling)
    expect("x", x, [torch.float8_e4m3fn], None, x.device)
    require(out_dtype in SIXTEEN_BITS, "out_dtype must be torch.float16 or torch.bfloat16")
    y = _linear_outputs(x, w, bias, out_dtype)
    m, (n, k) = rows_of(x), w.shape
    if scaling == "block":
        expect("x_scale", x_scale, _FP32, (_blocks(k), m), x.device)
        require(w_scale.dim() == 2, "w_scale must be a matrix")
        # Its rows may be padded to a multiple of 4, as for cuBLASLt.
        padded = (_blocks(k) + 3) // 4 * 4
        expect("w_scale", w_scale, _FP32, (_blocks(n), padded if w_scale.shape[1] == padded else _blocks(k)), x.device)
    else:
        expect("x_scale", x_scale.reshape(-1), _FP32, (m if scaling == "row" else 1,), x.device)
        expect("w_scale", w_scale.reshape(-1), _FP32, (n if scaling == "row" else 1,), x.device)
    return y


@custom_op(_gemm_fp8_outputs)
def gemm_fp8(
    x: Tensor,
    x_scale: Tensor,
    w: Tensor,
    w_scale: Tensor,
    scaling: str,
    bias: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """x w^T + bias, of e4m3 values times their scales. `scaling` is "tensor", "row" or "block"."""
    y = _gemm_fp8_outputs(x, x_scale, w, w_scale, scaling, bias, out_dtype)
    of_w = matrix(w_scale) if scaling == "block" else w_scale.contiguous()
    sizes = (out_dtype, core.kernels.Scaling[scaling], rows_of(x), *w.shape)
    tensors = (matrix(x), x_scale.contiguous(), matrix(w), of_w, _dense(bias), matrix(y))
    launch(core.kernels.gemm_fp8, x.device, *sizes, *tensors)
    return y


def _quantized(x: Tensor, format: str) -> Tensor:
    expect("x", x, SIXTEEN_BITS, None, x.device)
    require(format in _FORMATS, f"format must be e4m3 or e5m2, not {format!r}")
    return x.new_empty(x.shape, dtype=_FORMATS[format])


def _launch_quantize(x: Tensor, q: Tensor, scaling: str, scale: Tensor, amax: Tensor | None) -> None:
    if x.numel() > 0:
        sizes = (x.dtype, q.dtype, core.kernels.Scaling[scaling], rows_of(x), x.shape[-1])
        launch(core.kernels.quantize, x.device, *sizes, matrix(x), matrix(q), scale, amax)


def quantize_outputs(x: Tensor, scaling: str, format: str = "e4m3") -> tuple[Tensor, Tensor]:
    require(scaling in ("row", "block"), f"scaling must be row or block, not {scaling!r}; see quantize_with_scale")
    q = _quantized(x, format)
    require(x.shape[-1] > 0, "a row without elements has no scale")
    return q, x.new_empty((rows_of(x),) if scaling == "row" else (_blocks(x.shape[-1]), rows_of(x)), dtype=_FP32[0])


@custom_op(quantize_outputs)
def quantize(x: Tensor, scaling: str, format: str = "e4m3") -> tuple[Tensor, Tensor]:
    """x in FP8, and the scale of each "row", or of each "block" of 128, as gemm_fp8 takes them."""
    q, scale = quantize_outputs(x, scaling, format)
    _launch_quantize(x, q, scaling, scale, None)
    return q, scale


def _quantize_with_scale_outputs(x: Tensor, scale: Tensor, amax: Tensor, format: str = "e4m3") -> Tensor:
    expect("scale", scale.reshape(-1), _FP32, (1,), x.device)
    expect("amax", amax.reshape(-1), _FP32, (1,), x.device)
    return _quantized(x, format)


@custom_op(_quantize_with_scale_outputs, mutates=("amax",))
def quantize_with_scale(x: Tensor, scale: Tensor, amax: Tensor, format: str = "e4m3") -> Tensor:
    """x / scale in FP8. It raises `amax` to x's largest magnitude, for the next step's scale."""
    q = _quantize_with_scale_outputs(x, scale, amax, format)
    _launch_quantize(x, q, "tensor", scale, amax)
    return q


def _sparse_gemv_outputs(x: Tensor, w: Tensor, threshold: float) -> Tensor:
    expect("x", x, SIXTEEN_BITS, None, x.device)
    require(rows_of(x) == 1, "x must be one token")
    require(w.dim() == 2, "w must be a matrix [k, n]")
    like("w", w, x, (x.shape[-1], w.shape[1]))
    require(threshold >= 0, "threshold must be 0 or more")
    return x.new_empty(*x.shape[:-1], w.shape[1])


@custom_op(_sparse_gemv_outputs)
def sparse_gemv(x: Tensor, w: Tensor, threshold: float) -> Tensor:
    """x w, over the elements of x that are larger in magnitude than `threshold`."""
    y = _sparse_gemv_outputs(x, w, threshold)
    launch(core.kernels.sparse_gemv, x.device, x.dtype, w.shape[1], w.shape[0], matrix(x), matrix(w), y, threshold)
    return y
