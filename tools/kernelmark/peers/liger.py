"""Liger Kernel's Triton kernels, through the autograd functions that its layers call."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kernelmark.peers.adapter import Adapter

if TYPE_CHECKING:
    from torch import Tensor

_WIDEST = 65536


def _ops(cols: int = 0) -> Any:
    if cols > _WIDEST:
        raise NotImplementedError(f"Liger takes rows of at most {_WIDEST}")
    import liger_kernel.ops

    return liger_kernel.ops


def _rmsnorm(x: Tensor, weight: Tensor, eps: float, cols: int) -> Any:
    return _ops(cols).LigerRMSNormFunction.apply(x, weight, eps)


def _add_rmsnorm(x: Tensor, residual: Tensor, weight: Tensor, eps: float, cols: int) -> Any:
    """It writes two new tensors, where the op works in place."""
    return _ops(cols).LigerFusedAddRMSNormFunction.apply(x, residual, weight, eps)


def _softmax(x: Tensor) -> Any:
    return _ops().LigerSoftmaxFunction.apply(x)


def _swiglu(gate_up: Tensor, cols: int) -> Any:
    if (fused := getattr(_ops(cols), "LigerFusedGateUpSiLUMulFunction", None)) is None:
        raise NotImplementedError("this release of Liger takes no fused gate and up")
    return fused.apply(gate_up)


_FUNCTIONS: dict[str, Any] = {"rmsnorm": _rmsnorm, "add_rmsnorm": _add_rmsnorm, "softmax": _softmax, "swiglu": _swiglu}
implementations = Adapter("liger", "liger_kernel", _FUNCTIONS).implementations
