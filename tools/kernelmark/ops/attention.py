"""RoPE, and attention over a contiguous or paged cache."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark.harness import core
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
    _require_within("positions", positions, len(cos_sin))
    if q.numel() + k.numel() > 0:
        places = positions.expand(q.shape[:-2]).int().contiguous()
        heads = [each if each.dim() == 4 else each[None] for each in (dense_last(q), dense_last(k), *outputs)]
        sizes = (*heads[0].shape[:3], k.shape[-2], q.shape[-1], *cos_sin.shape)
        kind = core.kernels.RopeStyle[style]
        launch(core.kernels.rope, q.device, q.dtype, kind, *sizes, *heads, places, cos_sin.contiguous())
    return outputs


def _batch_and_context(k: Tensor, page_table: Tensor | None) -> tuple[int, int]:
    return (k.shape[0], k.shape[2]) if page_table is None else (page_table.shape[0], page_table.shape[1] * k.shape[2])


def _attention_outputs(
    q: Tensor, k: Tensor, v: Tensor, scale: float | None, page_table: Tensor | None, lengths: Tensor | None
) -> Tensor:
    expect("q", q, SIXTEEN_BITS, None, q.device)
    require(q.dim() == 3 and k.dim() == 4, "q must be [queries, heads, dim], and k [pages, KV heads, slots, dim]")
    require(q.shape[2] in (64, 128), "the head size must be 64 or 128")
    like("k", k, q, (*k.shape[:3], q.shape[2]))
    like("v", v, k)
    require(k.shape[1] > 0 and q.shape[1] % k.shape[1] == 0, "the query heads must be a multiple of the KV heads")
    require(scale is None or 0 < scale < math.inf, "scale must be positive and finite")
    if page_table is not None:
        require(page_table.dim() == 2, "page_table must be [batch, pages]")
        expect("page_table", page_table, INDICES, None, q.device)
    if lengths is not None:
        expect("lengths", lengths, INDICES, _batch_and_context(k, page_table)[:1], q.device)
    return q.new_empty(q.shape)


def _decode_outputs(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None = None,
    page_table: Tensor | None = None,
    lengths: Tensor | None = None,
) -> Tensor:
    y = _attention_outputs(q, k, v, scale, page_table, lengths)
    require(q.shape[0] == _batch_and_context(k, page_table)[0], "q must have one query for each sequence")
    return y


@custom_op(_decode_outputs)
def attention_decode(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None = None,
    page_table: Tensor | None = None,
    lengths: Tensor | None = None,
) -> Tensor:
    """Each sequence's one query attends to all of it. With no `page_table`, sequence i is page i."""
    y = _decode_outputs(q, k, v, scale, page_table, lengths)
    _attend(q, k, v, scale, page_table, lengths, None, y, prefill=False)
    return y


def _prefill_outputs(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None = None,
    page_table: Tensor | None = None,
    lengths: Tensor | None = None,
    q_starts: Tensor | None = None,
) -> Tensor:
    y = _attention_outputs(q, k, v, scale, page_table, lengths)
    batch, context = _batch_and_context(k, page_table)
    if lengths is None:
        require(q_starts is None, "q_starts needs lengths")
        require(q.shape[0] == batch * context, "with no lengths, q must have a query for every slot of every sequence")
    elif q_starts is not None:
        expect("q_starts", q_starts, INDICES, (batch + 1,), q.device)
    return y


@custom_op(_prefill_outputs)
def attention_prefill(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None = None,
    page_table: Tensor | None = None,
    lengths: Tensor | None = None,
    q_starts: Tensor | None = None,
) -> Tensor:
    """Causal attention. q holds the sequences one after another; `q_starts` is the running sum of `lengths`, from 0."""
    y = _prefill_outputs(q, k, v, scale, page_table, lengths, q_starts)
    if lengths is not None and (q_starts is None or q.is_cpu):
        sums = functional.pad(lengths.cumsum(0), (1, 0))
        if q.is_cpu:
            require(int(sums[-1]) == len(q), "the lengths must add up to the number of queries")
            require(q_starts is None or torch.equal(q_starts.long(), sums), "q_starts must be the lengths' running sum")
        q_starts = sums
    _attend(q, k, v, scale, page_table, lengths, q_starts, y, prefill=True)
    return y


def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None,
    page_table: Tensor | None,
    lengths: Tensor | None,
    q_starts: Tensor | None,
    y: Tensor,
    *,
    prefill: bool,
) -> None:
    batch, context = _batch_and_context(k, page_table)
    if y.numel() == 0 or context == 0:
        y.zero_()
        return
    if lengths is not None:
        _require_within("lengths", lengths, context + 1)
    if page_table is not None and page_table.is_cpu:
        first_slots = torch.arange(0, context, k.shape[2])
        _require_within(
            "page_table", page_table if lengths is None else page_table[first_slots < lengths[:, None]], len(k)
        )
    if k.stride() != v.stride() or k.stride(3) != 1 or k.stride(2) < k.shape[3]:
        k, v = (each.clone(memory_format=torch.contiguous_format) for each in (k, v))
    rows, heads, dim = q.shape
    sizes = (q.dtype, prefill, batch, context, rows, heads, k.shape[1], dim, k.shape[2], scale or dim**-0.5)
    table = None if page_table is None else matrix(page_table.int())
    counts = [None if each is None else each.int().contiguous() for each in (lengths, q_starts)]
    launch(core.kernels.attention, q.device, *sizes, matrix(q.flatten(1)), k, v, table, *counts, matrix(y.flatten(1)))


def _require_within(name: str, indices: Tensor, end: int) -> None:
    """Only on the host: to read a GPU's values would synchronise."""
    if indices.is_cpu:
        require(bool(((indices >= 0) & (indices < end)).all()), f"{name} must be from 0 to {end - 1}")
