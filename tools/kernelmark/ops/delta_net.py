"""A gated delta net's decode step: kernels/include/kernelmark/delta_net.h."""

import torch
from torch import Tensor

from kernelmark.harness import core
from kernelmark.ops.launch import (
    FLOATS,
    INDICES,
    custom_op,
    expect,
    in_place,
    launch,
    like,
    matrix,
    require,
    require_within,
)

_EPS = 1e-6


def _slots(slots: Tensor, state: Tensor) -> Tensor:
    """Any negative one is padding."""
    if slots.is_cpu:
        require_within("slots", slots[slots >= 0], len(state))
    return slots.int().contiguous()


def _conv_outputs(x: Tensor, weight: Tensor, state: Tensor, slots: Tensor) -> Tensor:
    expect("x", x, FLOATS, None, x.device)
    require(x.dim() == weight.dim() == 2, "x must be [batch, channels], and weight [channels, width]")
    (batch, channels), width = x.shape, weight.shape[1]
    require(width >= 2, "the width must be 2 or more")
    like("weight", weight, x, (channels, width))
    like("state", state, x, (*state.shape[:1], width - 1, channels))
    expect("slots", slots, INDICES, (batch,), x.device)
    return x.new_empty(x.shape)


@custom_op(_conv_outputs, mutates=("state",))
def causal_conv1d_decode(x: Tensor, weight: Tensor, state: Tensor, slots: Tensor) -> Tensor:
    """silu(weight . window), where the window is the sequence's state and then x. The state then takes x."""
    y = _conv_outputs(x, weight, state, slots)
    if y.numel() > 0:
        with in_place(state, state.contiguous()) as pool:
            tensors = matrix(x), weight.contiguous(), pool, _slots(slots, state), matrix(y)
            launch(core.kernels.causal_conv1d_decode, x.device, x.dtype, x.shape[0], *weight.shape, *tensors)
    return y


def _delta_outputs(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    a: Tensor,
    b: Tensor,
    a_log: Tensor,
    dt_bias: Tensor,
    state: Tensor,
    slots: Tensor,
    eps: float = _EPS,
) -> Tensor:
    expect("q", q, FLOATS, None, q.device)
    require(q.dim() == v.dim() == 3, "q, k and v must be [batch, heads, dim]")
    (batch, k_heads, dim), (heads, v_dim) = q.shape, v.shape[1:]
    require(k_heads > 0 and heads % k_heads == 0, "the value heads must be a multiple of the key heads")
    require(0 < dim <= core.kernels.MAX_DELTA_DIM, f"a key head's size must be from 1 to {core.kernels.MAX_DELTA_DIM}")
    like("k", k, q)
    like("v", v, q, (batch, heads, v_dim))
    like("a", a, q, (batch, heads))
    like("b", b, q, (batch, heads))
    expect("a_log", a_log, [torch.float32], (heads,), q.device)
    expect("dt_bias", dt_bias, [torch.float32], (heads,), q.device)
    expect("state", state, [torch.float32], (*state.shape[:1], heads, dim, v_dim), q.device)
    expect("slots", slots, INDICES, (batch,), q.device)
    require(eps >= 0, "eps must be 0 or more")
    return v.new_empty(v.shape)


@custom_op(_delta_outputs, mutates=("state",))
def gated_delta_decode(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    a: Tensor,
    b: Tensor,
    a_log: Tensor,
    dt_bias: Tensor,
    state: Tensor,
    slots: Tensor,
    eps: float = _EPS,
) -> Tensor:
    """One token of the gated delta rule for each sequence, whose state is `state[slots[i]]`."""
    y = _delta_outputs(q, k, v, a, b, a_log, dt_bias, state, slots, eps)
    if y.numel() > 0:
        inputs = (matrix(each.flatten(1)) for each in (q, k, v, a, b))
        with in_place(state, state.contiguous()) as pool:
            tensors = (
                *inputs,
                a_log.contiguous(),
                dt_bias.contiguous(),
                pool,
                _slots(slots, state),
                matrix(y.flatten(1)),
            )
            launch(core.kernels.gated_delta_decode, q.device, q.dtype, *q.shape[:2], *state.shape[1:], *tensors, eps)
    return y


def _gated_norm_outputs(x: Tensor, gate: Tensor, weight: Tensor, eps: float = _EPS) -> Tensor:
    expect("x", x, FLOATS, None, x.device)
    require(x.dim() >= 2, "x must be [..., heads, dim]")
    like("gate", gate, x)
    like("weight", weight, x, x.shape[-1:])
    require(eps >= 0, "eps must be 0 or more")
    return x.new_empty(x.shape)


@custom_op(_gated_norm_outputs)
def gated_norm(x: Tensor, gate: Tensor, weight: Tensor, eps: float = _EPS) -> Tensor:
    """For each head, x / sqrt(mean(x^2) + eps) * weight * silu(gate)."""
    y = _gated_norm_outputs(x, gate, weight, eps)
    if y.numel() > 0:
        rows, gates, out = (matrix(each.flatten(-2)) for each in (x, gate, y))
        sizes = len(rows), *x.shape[-2:]
        launch(core.kernels.gated_norm, x.device, x.dtype, *sizes, rows, gates, weight.contiguous(), out, eps)
    return y
