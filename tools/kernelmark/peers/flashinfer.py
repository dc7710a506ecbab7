"""FlashInfer's kernels. It compiles each on its first call, unless its prebuilt packages are installed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kernelmark.peers.adapter import Adapter

if TYPE_CHECKING:
    from torch import Tensor


def _library(of: Tensor, width: int = 0) -> Any:
    """`width` is one that the kernel reads in whole vectors."""
    if of.element_size() != 2:
        raise NotImplementedError("FlashInfer takes fp16 and bf16")
    if width % 8:
        raise NotImplementedError("FlashInfer needs rows that are a multiple of 16 bytes")
    import flashinfer

    return flashinfer


def _rmsnorm(x: Tensor, weight: Tensor, y: Tensor, eps: float) -> None:
    _library(x).rmsnorm(x, weight, eps, out=y, enable_pdl=False)


def _add_rmsnorm(x: Tensor, residual: Tensor, weight: Tensor, eps: float) -> None:
    _library(x).fused_add_rmsnorm(x, residual, weight, eps, enable_pdl=False)


def _swiglu(gate_up: Tensor, y: Tensor, cols: int) -> None:
    _library(gate_up, cols).silu_and_mul(gate_up, out=y, enable_pdl=False)


def _rope(
    q: Tensor, positions: Tensor, cos_sin: Tensor, dim: int, style: str, k: Tensor | None = None, inplace: int = 0
) -> Any:
    if k is None or dim not in (64, 128, 256) or cos_sin.shape[1] % 16:
        raise NotImplementedError("FlashInfer needs k, heads of 64, 128 or 256, and a rotary that is a multiple of 16")
    library = _library(q)
    rotate = library.apply_rope_with_cos_sin_cache_inplace if inplace else library.apply_rope_with_cos_sin_cache
    return rotate(positions, q, k, dim, cos_sin, style == "neox")


_FUNCTIONS: dict[str, Any] = {"rmsnorm": _rmsnorm, "add_rmsnorm": _add_rmsnorm, "swiglu": _swiglu, "rope": _rope}
implementations = Adapter("flashinfer", "flashinfer", _FUNCTIONS).implementations
