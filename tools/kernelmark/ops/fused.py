"""The fused ops of a decode step: kernels/include/kernelmark/fused.h."""

from contextlib import nullcontext

import torch
from torch import Tensor

from kernelmark.harness import core
from kernelmark.ops.launch import (
    INDICES,
    SIXTEEN_BITS,
    aligned,
    custom_op,
    expect,
    expect_word,
    flat,
    in_place,
    launch,
    like,
    matrix,
    require,
    require_within,
    rows_of,
)
from kernelmark.ops.matmul import quantize_outputs

_EPS = 1e-6
_FP32 = [torch.float32]


def _check_norm(name: str, weight: Tensor | None, x: Tensor, eps: float) -> None:
    require(x.shape[-1] > 0 and x.shape[-1] % 8 == 0, "the last dimension must be a positive multiple of 8")
    require(eps >= 0, "eps must be 0 or more")
    if weight is not None:
        like(name, weight, x, x.shape[-1:])


def _fused_gemm_outputs(
    x: Tensor,
    w: Tensor,
    norm_weight: Tensor | None = None,
    act: str | None = None,
    residual: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = _EPS,
) -> Tensor:
    expect("x", x, SIXTEEN_BITS, None, x.device)
    _check_norm("norm_weight", norm_weight, x, eps)
    like("w", w, x, (*w.shape[:1], x.shape[-1]))
    if act is not None:
        expect_word(core.kernels.Activation, "act", act)
        require(w.shape[0] % 2 == 0, "with an activation, w holds the gate's rows and then as many of up")
    y = x.new_empty(*x.shape[:-1], w.shape[0] if act is None else w.shape[0] // 2)
    if residual is not None:
        like("residual", residual, y)
    if bias is not None:
        like("bias", bias, x, w.shape[:1])
    return y


@custom_op(_fused_gemm_outputs)
def fused_gemm(
    x: Tensor,
    w: Tensor,
    norm_weight: Tensor | None = None,
    act: str | None = None,
    residual: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = _EPS,
) -> Tensor:
    """act(rmsnorm(x) w^T + bias) + residual, for a few tokens. Each part but the GEMM is optional."""
    y = _fused_gemm_outputs(x, w, norm_weight, act, residual, bias, eps)
    m, n, k = rows_of(x), y.shape[-1], x.shape[-1]
    holds = core.kernels.fused_gemm_holds(m, k, norm_weight is not None) if m > 0 else True
    require(holds, "fused_gemm holds up to 8 tokens, and 32768 elements of x and norm_weight")
    if y.numel() > 0:
        prologue = aligned(x), flat(norm_weight), eps
        activation = None if act is None else core.kernels.Activation[act]
        epilogue = flat(bias), activation, None if residual is None else matrix(residual), matrix(y)
        launch(core.kernels.fused_gemm, x.device, x.dtype, m, n, k, *prologue, aligned(w), *epilogue)
    return y


def _check_cache(name: str, x: Tensor, cache: Tensor, scale: Tensor | None, k_cache: Tensor) -> None:
    require(cache.dim() == 4, f"{name}_cache must be [pages, heads, slots, dim]")
    shape = (k_cache.shape[0], x.shape[1], k_cache.shape[2], x.shape[2])
    expect(f"{name}_cache", cache, [x.dtype if scale is None else torch.float8_e4m3fn], shape, x.device)
    if scale is not None:
        expect(f"{name}_scale", scale.reshape(-1), _FP32, (1,), x.device)


def _rope_cache_outputs(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    slots: Tensor,
    positions: Tensor,
    cos_sin: Tensor,
    style: str = "neox",
    q_norm: Tensor | None = None,
    k_norm: Tensor | None = None,
    v_norm: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    eps: float = _EPS,
) -> Tensor:
    expect_word(core.kernels.RopeStyle, "style", style)
    expect("q", q, SIXTEEN_BITS, None, q.device)
    require(q.dim() == k.dim() == v.dim() == 3, "q, k and v must be [tokens, heads, dim]")
    for name, x, norm in (("q", q, q_norm), ("k", k, k_norm), ("v", v, v_norm)):
        like(name, x, q, (q.shape[0], *x.shape[1:]))
        require(x.shape[2] <= core.kernels.MAX_ROPE_CACHE_DIM, f"a head has up to {core.kernels.MAX_ROPE_CACHE_DIM}")
        _check_norm(f"{name}_norm", norm, x, eps)
    _check_cache("k", k, k_cache, k_scale, k_cache)
    _check_cache("v", v, v_cache, v_scale, k_cache)
    expect("slots", slots, INDICES, q.shape[:1], q.device)
    expect("positions", positions, INDICES, q.shape[:1], q.device)
    expect("cos_sin", cos_sin, _FP32, None, q.device)
    fits = cos_sin.dim() == 2 and cos_sin.numel() > 0 and cos_sin.shape[1] <= min(q.shape[2], k.shape[2])
    require(fits, "cos_sin must be [positions, rotary], with a rotary of at most dim")
    return q.new_empty(q.shape)


def _in_vectors(cache: Tensor) -> Tensor:
    """Itself if the kernel can write its heads, and else a copy."""
    *outer, inner = cache.stride()
    fits = inner == 1 and cache.data_ptr() % (8 * cache.element_size()) == 0 and all(each % 8 == 0 for each in outer)
    return cache if fits and min(outer) >= cache.shape[3] else cache.new_empty(cache.shape).copy_(cache)


@custom_op(_rope_cache_outputs, mutates=("k_cache", "v_cache"))
def rope_cache(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    slots: Tensor,
    positions: Tensor,
    cos_sin: Tensor,
    style: str = "neox",
    q_norm: Tensor | None = None,
    k_norm: Tensor | None = None,
    v_norm: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    eps: float = _EPS,
) -> Tensor:
    """Norms each head, rotates q and k, writes k and v to their `slots` unless those are negative, and returns q."""
    norms, scales = (q_norm, k_norm, v_norm), (k_scale, v_scale)
    y = _rope_cache_outputs(q, k, v, k_cache, v_cache, slots, positions, cos_sin, style, *norms, *scales, eps)
    kind, (pages, _, page_size, _) = core.kernels.RopeStyle[style], k_cache.shape
    turns = core.kernels.rope_cache_turns(kind, cos_sin.shape[1])
    require(turns, "rotary must be up to 256: a multiple of 16, or of 8 if interleaved")
    require_within("positions", positions, len(cos_sin))
    if slots.is_cpu:
        require_within("slots", slots[slots >= 0], pages * page_size)
    if len(q) > 0:
        with in_place(k_cache, _in_vectors(k_cache)) as keys, in_place(v_cache, _in_vectors(v_cache)) as values:
            parts = zip((q, k, v), norms, (y.transpose(0, 1)[None], keys, values), (None, *scales), strict=True)
            heads = ((*x.shape[1:], aligned(x.flatten(1)), flat(norm), out, scale) for x, norm, out, scale in parts)
            angles = *cos_sin.shape, positions.int().contiguous(), flat(cos_sin)
            places = slots.int().contiguous(), page_size
            launch(core.kernels.rope_cache, q.device, q.dtype, len(q), *heads, eps, kind, *angles, *places)
    return y


def _norm_quantize_outputs(
    x: Tensor, residual: Tensor | None, weight: Tensor, scaling: str, eps: float = _EPS
) -> tuple[Tensor, Tensor]:
    outputs = quantize_outputs(x, scaling)
    _check_norm("weight", weight, x, eps)
    widest = core.kernels.MAX_NORM_QUANTIZE_COLS
    require(x.shape[-1] <= widest, f"a row has up to {widest} elements")
    if residual is not None:
        like("residual", residual, x)
    return outputs


@custom_op(_norm_quantize_outputs, mutates=("residual",))
def add_rmsnorm_quantize(
    x: Tensor, residual: Tensor | None, weight: Tensor, scaling: str, eps: float = _EPS
) -> tuple[Tensor, Tensor]:
    """residual += x in place, then quantize(rmsnorm(residual), scaling). Without a residual, that of x."""
    q, scale = _norm_quantize_outputs(x, residual, weight, scaling, eps)
    if x.numel() > 0:
        with nullcontext() if residual is None else in_place(residual, aligned(residual)) as sums:
            sizes = x.dtype, core.kernels.Scaling[scaling], rows_of(x), x.shape[-1]
            launch(
                core.kernels.add_rmsnorm_quantize,
                x.device,
                *sizes,
                aligned(x),
                sums,
                flat(weight),
                eps,
                matrix(q),
                scale,
            )
    return q, scale
