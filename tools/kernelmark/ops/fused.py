"""The fused ops of a decode step: kernels/include/kernelmark/fused.h."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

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
    most, widest = core.kernels.MAX_FUSED_GEMM_TOKENS, core.kernels.MAX_FUSED_NORM_COLS
    require(rows_of(x) <= most, f"x has up to {most} rows")
    require(norm_weight is None or x.shape[-1] <= widest, f"with a norm, a row of x has up to {widest} elements")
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
    if y.numel() > 0:
        prologue = aligned(x), flat(norm_weight), eps
        activation = None if act is None else core.kernels.Activation[act]
        epilogue = flat(bias), activation, None if residual is None else matrix(residual), matrix(y)
        launch(core.kernels.fused_gemm, x.device, x.dtype, m, n, k, *prologue, aligned(w), *epilogue)
    return y


def _in_vectors(cache: Tensor) -> Tensor:
    """Itself if the kernel can write its heads, and else a copy."""
    *outer, inner = cache.stride()
    fits = inner == 1 and cache.data_ptr() % (8 * cache.element_size()) == 0 and all(each % 8 == 0 for each in outer)
    return cache if fits and min(outer) >= cache.shape[3] else cache.new_empty(cache.shape).copy_(cache)


@dataclass
class _CacheWrite:
    """What rope_cache and qkv_rope_cache have in common."""

    k_cache: Tensor
    v_cache: Tensor
    slots: Tensor
    positions: Tensor
    cos_sin: Tensor
    style: str
    k_scale: Tensor | None
    v_scale: Tensor | None
    eps: float

    def check(self, q: Tensor) -> Tensor:
        """`q` is the result, which this returns."""
        expect_word(core.kernels.RopeStyle, "style", self.style)
        require(self.k_cache.dim() == self.v_cache.dim() == 4, "the caches must be [pages, heads, slots, dim]")
        pages, _, page_size, _ = self.k_cache.shape
        for name, cache, scale in (("k", self.k_cache, self.k_scale), ("v", self.v_cache, self.v_scale)):
            shape = pages, cache.shape[1], page_size, cache.shape[3]
            expect(f"{name}_cache", cache, [q.dtype if scale is None else torch.float8_e4m3fn], shape, q.device)
            if scale is not None:
                expect(f"{name}_scale", scale.reshape(-1), _FP32, (1,), q.device)
        widest = core.kernels.MAX_ROPE_CACHE_DIM
        for dim in (q.shape[2], self.k_cache.shape[3], self.v_cache.shape[3]):
            require(0 < dim <= widest and dim % 8 == 0, f"a head must be a multiple of 8, up to {widest}")
        expect("slots", self.slots, INDICES, q.shape[:1], q.device)
        expect("positions", self.positions, INDICES, q.shape[:1], q.device)
        expect("cos_sin", self.cos_sin, _FP32, None, q.device)
        is_table = self.cos_sin.dim() == 2 and self.cos_sin.numel() > 0
        fits = is_table and self.cos_sin.shape[1] <= min(q.shape[2], self.k_cache.shape[3])
        require(fits, "cos_sin must be [positions, rotary], with a rotary of at most dim")
        return q

    def launch(
        self,
        kernel: Callable[..., None],
        q: Tensor,
        inputs: Sequence[tuple[Tensor | None, Tensor | None]],
        *more: object,
    ) -> None:
        """`inputs` are the rows and the norm's weight of q, k and v."""
        kind, (pages, _, page_size, _) = core.kernels.RopeStyle[self.style], self.k_cache.shape
        turns = core.kernels.rope_cache_turns(kind, self.cos_sin.shape[1])
        require(turns, "rotary must be up to 256: a multiple of 16, or of 8 if interleaved")
        require_within("positions", self.positions, len(self.cos_sin))
        if self.slots.is_cpu:
            require_within("slots", self.slots[self.slots >= 0], pages * page_size)
        if len(q) == 0:
            return
        with (
            in_place(self.k_cache, _in_vectors(self.k_cache)) as k,
            in_place(self.v_cache, _in_vectors(self.v_cache)) as v,
        ):
            parts = zip(inputs, (q.transpose(0, 1)[None], k, v), (None, self.k_scale, self.v_scale), strict=True)
            heads = ((out.shape[1], out.shape[3], *given, out, scale) for given, out, scale in parts)
            angles = *self.cos_sin.shape, self.positions.int().contiguous(), flat(self.cos_sin)
            places = self.slots.int().contiguous(), page_size
            launch(kernel, q.device, (q.dtype, len(q), *heads, self.eps, kind, *angles, *places), *more)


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
    expect("q", q, SIXTEEN_BITS, None, q.device)
    require(q.dim() == 3, "q, k and v must be [tokens, heads, dim]")
    y = _CacheWrite(k_cache, v_cache, slots, positions, cos_sin, style, k_scale, v_scale, eps).check(
        q.new_empty(q.shape)
    )
    like("k", k, q, (q.shape[0], *k_cache.shape[1::2]))
    like("v", v, q, (q.shape[0], *v_cache.shape[1::2]))
    for name, x, norm in (("q", q, q_norm), ("k", k, k_norm), ("v", v, v_norm)):
        _check_norm(f"{name}_norm", norm, x, eps)
    return y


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
    places, norms, last = (
        (k_cache, v_cache, slots, positions, cos_sin, style),
        (q_norm, k_norm, v_norm),
        (k_scale, v_scale, eps),
    )
    y = _rope_cache_outputs(q, k, v, *places, *norms, *last)
    inputs = [(aligned(x.flatten(1)), flat(norm)) for x, norm in zip((q, k, v), norms, strict=True)]
    _CacheWrite(*places, *last).launch(core.kernels.rope_cache, y, inputs)
    return y


def _qkv_outputs(
    x: Tensor,
    w: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    slots: Tensor,
    positions: Tensor,
    cos_sin: Tensor,
    style: str = "neox",
    norm_weight: Tensor | None = None,
    bias: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    eps: float = _EPS,
) -> Tensor:
    _fused_gemm_outputs(x, w, norm_weight, None, None, bias, eps)
    require(x.dim() == 2, "x must be [tokens, hidden]")
    is_cache = k_cache.dim() == 4 and k_cache.shape == v_cache.shape and k_cache.numel() > 0
    require(is_cache, "both caches must be [pages, heads, slots, dim]")
    _, kv_heads, _, dim = k_cache.shape
    heads = w.shape[0] // dim - 2 * kv_heads
    require(heads > 0 and w.shape[0] % dim == 0, "w must hold whole heads of q, and then the caches' of k and of v")
    write = _CacheWrite(k_cache, v_cache, slots, positions, cos_sin, style, k_scale, v_scale, eps)
    return write.check(x.new_empty(x.shape[0], heads, dim))


@custom_op(_qkv_outputs, mutates=("k_cache", "v_cache"))
def qkv_rope_cache(
    x: Tensor,
    w: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    slots: Tensor,
    positions: Tensor,
    cos_sin: Tensor,
    style: str = "neox",
    norm_weight: Tensor | None = None,
    bias: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    eps: float = _EPS,
) -> Tensor:
    """rope_cache of rmsnorm(x) w^T + bias, for a few tokens."""
    places, last = (k_cache, v_cache, slots, positions, cos_sin, style), (k_scale, v_scale, eps)
    q = _qkv_outputs(x, w, *places, norm_weight, bias, *last)
    projection = x.shape[1], aligned(x), flat(norm_weight), aligned(w), flat(bias)
    _CacheWrite(*places, *last).launch(core.kernels.qkv_rope_cache, q, [(None, None)] * 3, *projection)
    return q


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
