"""quantize and gemm_fp8. kernelmark/fp8.h says how scales are laid out."""

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark.peers.torch.op import Op, Wrap, calling
from kernelmark.pytorch.tensors import DTYPES
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Tensors

_BLOCK = 128
_LEAST_SCALE = 2.0**-126


def _dtype_of(case: Case, name: str) -> torch.dtype:
    return next(DTYPES[operand.dtype] for operand in case.operands if operand.name == name)


def _grouped(x: Tensor, scaling: str) -> Tensor:
    """[rows, groups, the elements that share a scale]"""
    return functional.pad(x, (0, -x.shape[1] % _BLOCK)).view(len(x), -1, _BLOCK) if scaling == "block" else x[:, None]


def _spread(by_group: Tensor, scaling: str, cols: int) -> Tensor:
    """From [rows, groups] to what broadcasts over [rows, cols]."""
    return by_group[:, torch.arange(cols, device=by_group.device) // _BLOCK] if scaling == "block" else by_group


def saturated(values: Tensor, fp8: torch.dtype) -> Tensor:
    return values.clamp(torch.finfo(fp8).min, torch.finfo(fp8).max).to(fp8)


def quantized(x: Tensor, scaling: str, fp8: torch.dtype) -> Tensors:
    largest = _grouped(x, scaling).abs().amax(-1).float()
    scale = (largest * (1 / torch.finfo(fp8).max)).clamp(min=_LEAST_SCALE)
    return {"q": saturated(x * _spread(scale.reciprocal(), scaling, x.shape[1]), fp8), "scale": scale.T.contiguous()}


def _quantize(case: Case, wrap: Wrap) -> Bind:
    fp8, scaling = _dtype_of(case, "q"), case.axes["scaling"]

    def with_given_scale(t: Tensors) -> Tensors:
        t["amax"].copy_(torch.maximum(t["amax"], t["x"].abs().amax()))
        return {"q": saturated(t["x"].float() * t["scale"].reciprocal(), fp8), "amax": t["amax"]}

    def with_own_scales(t: Tensors) -> Tensors:
        return quantized(t["x"], scaling, fp8)

    quantize = wrap(with_given_scale if scaling == "tensor" else with_own_scales)
    return lambda t: lambda: quantize(t)


def _dequantized(t: Tensors, name: str, scaling: str) -> Tensor:
    """In float64."""
    matrix, scale = t[name], t[f"{name}_scale"]
    if scaling == "block":
        by_row = scale.T if name == "x" else scale.repeat_interleave(_BLOCK, 0)[: len(matrix)]
        return matrix.double() * _spread(by_row, scaling, matrix.shape[1])
    return matrix.double() * scale.T


def _gemm(case: Case, wrap: Wrap) -> Bind:
    dtype, scaling = _dtype_of(case, "y"), case.axes["scaling"]

    def multiply(x: Tensor, x_scale: Tensor, w: Tensor, w_scale: Tensor) -> Tensor:
        if x.is_cpu:
            t = {"x": x, "x_scale": x_scale, "w": w, "w_scale": w_scale}
            return (_dequantized(t, "x", scaling) @ _dequantized(t, "w", scaling).T).to(dtype)
        if scaling != "block":
            return torch._scaled_mm(x, w.T, x_scale.view(-1, 1), w_scale, out_dtype=dtype, use_fast_accum=False)
        of_x, of_w = functional.ScalingType.BlockWise1x128, functional.ScalingType.BlockWise128x128
        return functional.scaled_mm(x, w.T, x_scale.T, of_x, w_scale.T, of_w, output_dtype=dtype)

    return calling(wrap(multiply), ["x", "x_scale", "w", "w_scale"], "y")


def _lacks_fp8(_case: Case, _implementation: str, where: torch.device) -> str | None:
    too_old = where.type == "cuda" and torch.cuda.get_device_capability(where) < (8, 9)
    return "FP8 needs compute capability 8.9" if too_old else None


def _gemm_refusal(case: Case, implementation: str, where: torch.device) -> str | None:
    if where.type != "cuda":
        return None
    if case.axes["n"] % 16 or case.axes["k"] % 16:
        return "PyTorch needs n and k to be multiples of 16"
    if case.axes["scaling"] == "block":
        if not hasattr(functional, "scaled_mm") or torch.cuda.get_device_capability(where)[0] != 9:
            return "block scaling needs a Hopper card and torch.nn.functional.scaled_mm"
        if case.axes["m"] % 4:
            return "block scaling needs m to be a multiple of 4"
        if implementation == "torch_compile" and case.axes["n"] % _BLOCK:
            return "compiled, block scaling needs n to be a multiple of 128"
    return _lacks_fp8(case, implementation, where)


OPS = {
    "quantize": Op(_quantize, refusal=_lacks_fp8),
    "gemm_fp8": Op(_gemm, refusal=_gemm_refusal),
}
