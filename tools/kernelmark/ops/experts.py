"""Mixture of experts. kernelmark/moe.h says what each computes, and how scales are laid out."""

import torch
from torch import Tensor

from kernelmark.harness import core
from kernelmark.ops.launch import (
    FLOATS,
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

_E4M3 = torch.float8_e4m3fn
_FP32 = [torch.float32]
_BLOCK = 128
_MAX_EXPERTS, _MAX_TOP, _MAX_GROUPS = 1024, 32, 32


def expect_experts_within_limit(experts: int) -> None:
    require(0 < experts <= _MAX_EXPERTS, f"there must be from 1 to {_MAX_EXPERTS} experts")


def expect_counts(counts: Tensor, rows: int) -> None:
    """Only on the host: to read a GPU's values would synchronise."""
    if counts.is_cpu:
        require(bool((counts >= 0).all() and counts.sum() <= rows), "counts must be from 0, and sum to at most m")


def expect_routing(x: Tensor, ids: Tensor, weights: Tensor, act: str, first_expert: int) -> None:
    expect_word(core.kernels.Activation, "act", act)
    expect("x", x, SIXTEEN_BITS, None, x.device)
    expect("ids", ids, INDICES, (*x.shape[:-1], *ids.shape[-1:]), x.device)
    expect("weights", weights, _FP32, ids.shape, x.device)
    require(0 < ids.shape[-1] <= _MAX_TOP, f"a token must have from 1 to {_MAX_TOP} ids")
    require(first_expert >= 0, "first_expert must be 0 or more")


def _expect_experts(
    name: str, w: Tensor, scale: Tensor | None, bias: Tensor | None, dtype: torch.dtype, k: int, device: torch.device
) -> None:
    require(w.dim() == 3, f"{name} must be [experts, n, k]")
    experts, n = w.shape[:2]
    expect(name, w, [dtype if scale is None else _E4M3], (experts, n, k), device)
    expect_experts_within_limit(experts)
    unit = 16 // w.element_size()
    require(n % 8 == 0 and k % unit == 0 and k > 0, f"{name} needs n to be a multiple of 8, and k one of {unit}")
    if scale is not None:
        expect(f"{name}_scale", scale, _FP32, (experts, (n + _BLOCK - 1) // _BLOCK, (k + _BLOCK - 1) // _BLOCK), device)
    if bias is not None:
        expect(f"{name}_bias", bias, [dtype], (experts, n), device)


def _route_outputs(
    logits: Tensor,
    top: int,
    scoring: str = "softmax",
    bias: Tensor | None = None,
    groups: int = 1,
    keep: int = 1,
    group_best: int = 2,
    renormalize: bool = True,
    scale: float = 1.0,
) -> tuple[Tensor, Tensor]:
    expect_word(core.kernels.Scoring, "scoring", scoring)
    expect("logits", logits, FLOATS, None, logits.device)
    experts = logits.shape[-1]
    require(experts <= _MAX_EXPERTS, f"there must be at most {_MAX_EXPERTS} experts")
    require(0 < keep <= groups <= _MAX_GROUPS, f"it needs 1 <= keep <= groups <= {_MAX_GROUPS}")
    require(experts % groups == 0, "groups must divide the experts")
    require(
        0 < top <= min(_MAX_TOP, experts // groups * keep), f"top must be from 1 to {_MAX_TOP} and the experts kept"
    )
    require(group_best in (1, 2), "group_best must be 1 or 2")
    if bias is not None:
        expect("bias", bias, _FP32, (experts,), logits.device)
    shape = (*logits.shape[:-1], top)
    return logits.new_empty(shape, dtype=torch.int32), logits.new_empty(shape, dtype=torch.float32)


@custom_op(_route_outputs)
def moe_route(
    logits: Tensor,
    top: int,
    scoring: str = "softmax",
    bias: Tensor | None = None,
    groups: int = 1,
    keep: int = 1,
    group_best: int = 2,
    renormalize: bool = True,
    scale: float = 1.0,
) -> tuple[Tensor, Tensor]:
    """Each token's `top` expert ids, best first, and their weights. `scoring` is "softmax" or "sigmoid"."""
    ids, weights = _route_outputs(logits, top, scoring, bias, groups, keep, group_best)
    sizes = (logits.dtype, core.kernels.Scoring[scoring], rows_of(logits), logits.shape[-1], top)
    choice = (groups, keep, group_best, renormalize, scale)
    launch(core.kernels.moe_route, logits.device, *sizes, matrix(logits), flat(bias), *choice, ids, weights)
    return ids, weights


def _grouped_gemm_outputs(
    x: Tensor,
    w: Tensor,
    counts: Tensor,
    x_scale: Tensor | None = None,
    w_scale: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    require((x_scale is None) == (w_scale is None), "FP8 needs both x_scale and w_scale")
    require(x.dim() == 2, "x must be a matrix [m, k]")
    expect("x", x, SIXTEEN_BITS if x_scale is None else [_E4M3], None, x.device)
    dtype = x.dtype if x_scale is None else out_dtype
    require(dtype in SIXTEEN_BITS, "out_dtype must be torch.float16 or torch.bfloat16")
    _expect_experts("w", w, w_scale, bias, dtype, x.shape[1], x.device)
    expect("counts", counts, INDICES, w.shape[:1], x.device)
    if x_scale is not None:
        expect("x_scale", x_scale, _FP32, ((x.shape[1] + _BLOCK - 1) // _BLOCK, x.shape[0]), x.device)
    return x.new_empty((x.shape[0], w.shape[1]), dtype=dtype)


@custom_op(_grouped_gemm_outputs)
def grouped_gemm(
    x: Tensor,
    w: Tensor,
    counts: Tensor,
    x_scale: Tensor | None = None,
    w_scale: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """x w[e]^T + bias[e] on each expert's `counts[e]` rows in turn. Rows beyond them all are left unwritten."""
    y = _grouped_gemm_outputs(x, w, counts, x_scale, w_scale, bias, out_dtype)
    expect_counts(counts, len(x))
    of_x, of_w = (aligned(x), flat(x_scale)), (aligned(w), flat(w_scale), flat(bias))
    launch(core.kernels.grouped_gemm, x.device, y.dtype, len(x), *w.shape, flat(counts.int()), *of_x, *of_w, matrix(y))
    return y


def _moe_outputs(
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    gate_up: Tensor,
    down: Tensor,
    act: str = "swiglu",
    gate_up_scale: Tensor | None = None,
    down_scale: Tensor | None = None,
    gate_up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    first_expert: int = 0,
) -> Tensor:
    expect_routing(x, ids, weights, act, first_expert)
    require((gate_up_scale is None) == (down_scale is None), "FP8 needs both gate_up_scale and down_scale")
    _expect_experts("gate_up", gate_up, gate_up_scale, gate_up_bias, x.dtype, x.shape[-1], x.device)
    hidden, inter = x.shape[-1], gate_up.shape[1] // 2
    _expect_experts("down", down, down_scale, down_bias, x.dtype, inter, x.device)
    expect("down", down, [gate_up.dtype], (gate_up.shape[0], hidden, inter), x.device)
    if down_scale is not None:
        require(hidden % _BLOCK == 0 and inter % _BLOCK == 0, "FP8 needs hidden and inter to be multiples of 128")
    return x.new_empty(x.shape)


@custom_op(_moe_outputs)
def moe(
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    gate_up: Tensor,
    down: Tensor,
    act: str = "swiglu",
    gate_up_scale: Tensor | None = None,
    down_scale: Tensor | None = None,
    gate_up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    first_expert: int = 0,
) -> Tensor:
    """The routed experts of a layer: `gate_up` is [experts, 2 inter, hidden], and `down` [experts, hidden, inter].

    `act` is "swiglu", "geglu" or "clamped". Ids outside the experts from `first_expert` on add nothing.
    """
    y = _moe_outputs(
        x, ids, weights, gate_up, down, act, gate_up_scale, down_scale, gate_up_bias, down_bias, first_expert
    )
    sizes = (x.dtype, core.kernels.Activation[act], rows_of(x), ids.shape[-1], *down.shape)
    routing = (flat(ids.int()), flat(weights), first_expert)
    first = (aligned(gate_up), flat(gate_up_scale), flat(gate_up_bias))
    second = (aligned(down), flat(down_scale), flat(down_bias))
    launch(core.kernels.moe, x.device, *sizes, aligned(x), *routing, *first, *second, matrix(y))
    return y
