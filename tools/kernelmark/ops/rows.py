"""The ops over a tensor's last dimension."""

from typing import Any

import torch
from torch import Tensor

from kernelmark.harness import core
from kernelmark.ops.launch import FLOATS, custom_op, expect, in_place, launch, like, matrix, require, rows_of

_EPS = 1e-6


def _launch_rows(kernel: Any, of: Tensor, *arguments: object) -> None:
    if of.numel() > 0:
        launch(kernel, of.device, of.dtype, rows_of(of), of.shape[-1], *arguments)


def _check_norm(x: Tensor, weight: Tensor, eps: float) -> None:
    expect("x", x, FLOATS, None, x.device)
    like("weight", weight, x, x.shape[-1:])
    require(eps >= 0, "eps must be 0 or more")


def _rmsnorm_outputs(x: Tensor, weight: Tensor, eps: float = _EPS) -> Tensor:
    _check_norm(x, weight, eps)
    return x.new_empty(x.shape)


@custom_op(_rmsnorm_outputs)
def rmsnorm(x: Tensor, weight: Tensor, eps: float = _EPS) -> Tensor:
    """x / sqrt(mean(x^2) + eps) * weight"""
    y = _rmsnorm_outputs(x, weight, eps)
    _launch_rows(core.kernels.rmsnorm, x, matrix(x), weight.contiguous(), matrix(y), eps)
    return y


def _check_add_rmsnorm(x: Tensor, residual: Tensor, weight: Tensor, eps: float = _EPS) -> None:
    _check_norm(x, weight, eps)
    like("residual", residual, x)


@custom_op(_check_add_rmsnorm, mutates=("x", "residual"))
def add_rmsnorm(x: Tensor, residual: Tensor, weight: Tensor, eps: float = _EPS) -> None:
    """In place: residual += x, then x = rmsnorm(residual)."""
    _check_add_rmsnorm(x, residual, weight, eps)
    require(x.numel() == 0 or x.data_ptr() != residual.data_ptr(), "x and residual must not share memory")
    with in_place(x, matrix(x)) as rows, in_place(residual, matrix(residual)) as residual_rows:
        _launch_rows(core.kernels.add_rmsnorm, x, rows, residual_rows, weight.contiguous(), eps)


def _rmsnorm_bwd_outputs(x: Tensor, weight: Tensor, dy: Tensor, eps: float = _EPS) -> tuple[Tensor, Tensor]:
    _check_norm(x, weight, eps)
    like("dy", dy, x)
    return x.new_empty(x.shape), x.new_empty(weight.shape)


@custom_op(_rmsnorm_bwd_outputs)
def rmsnorm_bwd(x: Tensor, weight: Tensor, dy: Tensor, eps: float = _EPS) -> tuple[Tensor, Tensor]:
    """The gradients of rmsnorm with respect to x and weight."""
    dx, dw = _rmsnorm_bwd_outputs(x, weight, dy, eps)
    _launch_rows(core.kernels.rmsnorm_bwd, x, matrix(x), weight.contiguous(), matrix(dy), matrix(dx), dw, eps)
    return dx, dw if x.numel() > 0 else dw.zero_()


def _softmax_outputs(x: Tensor) -> Tensor:
    expect("x", x, FLOATS, None, x.device)
    return x.new_empty(x.shape)


@custom_op(_softmax_outputs)
def softmax(x: Tensor) -> Tensor:
    """e^x / sum(e^x). A row that is wholly -inf gives zeros."""
    y = _softmax_outputs(x)
    _launch_rows(core.kernels.softmax, x, matrix(x), matrix(y))
    return y


def _softmax_bwd_outputs(y: Tensor, dy: Tensor) -> Tensor:
    expect("y", y, FLOATS, None, y.device)
    like("dy", dy, y)
    return y.new_empty(y.shape)


@custom_op(_softmax_bwd_outputs)
def softmax_bwd(y: Tensor, dy: Tensor) -> Tensor:
    """y * (dy - sum(y * dy)), where y is what softmax gave."""
    dx = _softmax_bwd_outputs(y, dy)
    _launch_rows(core.kernels.softmax_bwd, y, matrix(y), matrix(dy), matrix(dx))
    return dx


def _swiglu_outputs(gate_up: Tensor) -> Tensor:
    expect("gate_up", gate_up, FLOATS, None, gate_up.device)
    require(gate_up.shape[-1] % 2 == 0, "the last dimension of gate_up must be even")
    return gate_up.new_empty(*gate_up.shape[:-1], gate_up.shape[-1] // 2)


@custom_op(_swiglu_outputs)
def swiglu(gate_up: Tensor) -> Tensor:
    """silu(gate) * up, where each row holds its gates and then its ups."""
    y = _swiglu_outputs(gate_up)
    _launch_rows(core.kernels.swiglu, y, matrix(gate_up), matrix(y))
    return y


def _save_rmsnorm(ctx: Any, inputs: tuple[Tensor, Tensor, float], output: Tensor) -> None:
    x, weight, ctx.eps = inputs
    ctx.save_for_backward(x, weight)


def _rmsnorm_gradients(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor, None]:
    x, weight = ctx.saved_tensors
    return *rmsnorm_bwd(x, weight, dy, ctx.eps), None


def _save_softmax(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
    ctx.save_for_backward(output)


def _softmax_gradient(ctx: Any, dy: Tensor) -> Tensor:
    return softmax_bwd(ctx.saved_tensors[0], dy)


torch.library.register_autograd("kernelmark::rmsnorm", _rmsnorm_gradients, setup_context=_save_rmsnorm)
torch.library.register_autograd("kernelmark::softmax", _softmax_gradient, setup_context=_save_softmax)
