"""RoPE, and attention over a contiguous or paged cache."""

from typing import Any

import torch
from torch import Tensor

from kernelmark.harness import core
from kernelmark.ops.attention_call import AttentionCall
from kernelmark.ops.launch import (
    FLOATS,
    INDICES,
    SIXTEEN_BITS,
    custom_op,
    dense_last,
    expect,
    expect_word,
    launch,
    like,
    matrix,
    require,
    require_within,
)


def _rope_outputs(
    q: Tensor, k: Tensor, positions: Tensor, cos_sin: Tensor, style: str = "neox"
) -> tuple[Tensor, Tensor]:
    expect_word(core.kernels.RopeStyle, "style", style)
    expect("q", q, FLOATS, None, q.device)
    require(q.dim() in (3, 4) and k.dim() == q.dim(), "q and k must be [tokens, heads, dim], with or without a batch")
    like("k", k, q, (*q.shape[:-2], k.shape[-2], q.shape[-1]))
    expect("positions", positions, INDICES, q.shape[-3:-2] if positions.dim() == 1 else q.shape[:-2], q.device)
    expect("cos_sin", cos_sin, [torch.float32], None, q.device)
    fits = cos_sin.dim() == 2 and cos_sin.numel() > 0 and cos_sin.shape[1] % 2 == 0 and cos_sin.shape[1] <= q.shape[-1]
    require(fits, "cos_sin must be [positions, rotary], with an even rotary of at most dim")
    return q.new_empty(q.shape), k.new_empty(k.shape)


@custom_op(_rope_outputs)
def rope(q: Tensor, k: Tensor, positions: Tensor, cos_sin: Tensor, style: str = "neox") -> tuple[Tensor, Tensor]:
    """q and k, rotated. A row of `cos_sin` holds one position's cosines and then its sines."""
    outputs = _rope_outputs(q, k, positions, cos_sin, style)
    require_within("positions", positions, len(cos_sin))
    if q.numel() + k.numel() > 0:
        places = positions.expand(q.shape[:-2]).int().contiguous()
        heads = [each if each.dim() == 4 else each[None] for each in (dense_last(q), dense_last(k), *outputs)]
        sizes = (*heads[0].shape[:3], k.shape[-2], q.shape[-1], *cos_sin.shape)
        kind = core.kernels.RopeStyle[style]
        launch(core.kernels.rope, q.device, q.dtype, kind, *sizes, *heads, places, cos_sin.contiguous())
    return outputs


def _decode(*arguments: Any) -> AttentionCall:
    """It has no `q_starts`."""
    return AttentionCall(False, *arguments[:6], *[None] * (len(arguments) > 6), *arguments[6:])


@custom_op(lambda *arguments: _decode(*arguments).outputs()[0])
def attention_decode(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None = None,
    page_table: Tensor | None = None,
    lengths: Tensor | None = None,
    queries: int = 1,
    window: int = 0,
    softcap: float = 0.0,
    sinks: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
) -> Tensor:
    """Each sequence's last `queries` tokens attend to it. With no `page_table`, sequence i is page i."""
    return _decode(q, k, v, scale, page_table, lengths, queries, window, softcap, sinks, k_scale, v_scale).run()[0]


@custom_op(lambda *arguments: AttentionCall(True, *arguments).outputs()[0])
def attention_prefill(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None = None,
    page_table: Tensor | None = None,
    lengths: Tensor | None = None,
    q_starts: Tensor | None = None,
    queries: int = 0,
    window: int = 0,
    softcap: float = 0.0,
    sinks: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
) -> Tensor:
    """Causal attention. q holds the sequences' queries one after another, each from its `q_starts`."""
    return AttentionCall(
        True, q, k, v, scale, page_table, lengths, q_starts, queries, window, softcap, sinks, k_scale, v_scale
    ).run()[0]


@custom_op(lambda q, k, v, prefill, *others: AttentionCall(prefill, q, k, v, *others).outputs())
def attention_with_lse(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    prefill: bool,
    scale: float | None = None,
    page_table: Tensor | None = None,
    lengths: Tensor | None = None,
    q_starts: Tensor | None = None,
    queries: int = 0,
    window: int = 0,
    softcap: float = 0.0,
    sinks: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Either of the two, and the natural log of each softmax's sum, for `merge_attention`."""
    call = AttentionCall(
        prefill, q, k, v, scale, page_table, lengths, q_starts, queries, window, softcap, sinks, k_scale, v_scale
    )
    return call.run(with_lse=True)


def _latent(
    q: Tensor,
    cache: Tensor,
    latent: int,
    scale: float,
    page_table: Tensor | None = None,
    lengths: Tensor | None = None,
    queries: int = 1,
    k_scale: Tensor | None = None,
) -> AttentionCall:
    require(cache.dim() == 3 and 0 < latent <= cache.shape[2], "cache must be [pages, slots, latent + rope]")
    k = cache[:, None]
    return AttentionCall(
        False, q, k, k[..., :latent], scale, page_table, lengths, queries=queries, k_scale=k_scale, v_scale=k_scale
    )


@custom_op(lambda *arguments: _latent(*arguments).outputs()[0])
def mla_decode(
    q: Tensor,
    cache: Tensor,
    latent: int,
    scale: float,
    page_table: Tensor | None = None,
    lengths: Tensor | None = None,
    queries: int = 1,
    k_scale: Tensor | None = None,
) -> Tensor:
    """Absorbed MLA. `scale` has no default: a model's follows from its head size before absorbing."""
    return _latent(q, cache, latent, scale, page_table, lengths, queries, k_scale).run()[0]


def _merge_outputs(y_a: Tensor, lse_a: Tensor, y_b: Tensor, lse_b: Tensor) -> tuple[Tensor, Tensor]:
    expect("y_a", y_a, SIXTEEN_BITS, None, y_a.device)
    require(y_a.dim() == 3, "y_a must be [queries, heads, dim]")
    expect("lse_a", lse_a, [torch.float32], y_a.shape[:2], y_a.device)
    like("y_b", y_b, y_a)
    like("lse_b", lse_b, lse_a)
    return y_a.new_empty(y_a.shape), lse_a.new_empty(lse_a.shape)


@custom_op(_merge_outputs)
def merge_attention(y_a: Tensor, lse_a: Tensor, y_b: Tensor, lse_b: Tensor) -> tuple[Tensor, Tensor]:
    """The result over the keys of both parts, and its LSE."""
    y, lse = _merge_outputs(y_a, lse_a, y_b, lse_b)
    parts = (matrix(y_a.flatten(1)), lse_a.contiguous(), matrix(y_b.flatten(1)), lse_b.contiguous())
    launch(core.kernels.merge_attention, y.device, y.dtype, *y.shape, *parts, matrix(y.flatten(1)), lse)
    return y, lse
