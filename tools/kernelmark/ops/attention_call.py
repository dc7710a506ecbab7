"""One call of attention: the checks and the launch that all its ops share. kernelmark/attention.h has the layouts."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark.harness import core
from kernelmark.ops.launch import INDICES, SIXTEEN_BITS, expect, launch, like, matrix, require, require_within

_MAX_HEAD, _MAX_LATENT, _MAX_ROPE = 256, 512, 64


@dataclass
class AttentionCall:
    prefill: bool
    q: Tensor
    k: Tensor
    v: Tensor
    scale: float | None = None
    page_table: Tensor | None = None
    lengths: Tensor | None = None
    q_starts: Tensor | None = None
    queries: int = 0
    window: int = 0
    softcap: float = 0.0
    sinks: Tensor | None = None
    k_scale: Tensor | None = None
    v_scale: Tensor | None = None

    def outputs(self) -> tuple[Tensor, Tensor]:
        """Checks all that needs no values, and allocates y and the LSE."""
        self._check_heads()
        self._check_variants()
        self._check_sequences()
        q = self.q
        return q.new_empty(*q.shape[:2], self.v.shape[3]), q.new_empty(q.shape[:2], dtype=torch.float32)

    def run(self, *, with_lse: bool = False) -> tuple[Tensor, Tensor]:
        y, lse = self.outputs()
        q, (batch, context) = self.q, self._batch_and_context()
        q_starts = self._checked_starts()
        if y.numel() == 0 or context == 0:
            return y.zero_(), lse.fill_(-math.inf) if self.sinks is None else lse.copy_(self.sinks)
        self._check_indices()
        k, v = self._cache()
        rows, heads, dim = q.shape
        sizes = (batch, context, rows, heads, k.shape[1], dim, v.shape[3], k.shape[2], self.queries, self.window)
        numbers = (q.dtype, self.prefill, *sizes, self.scale or dim**-0.5, self.softcap)
        table = None if self.page_table is None else matrix(self.page_table.int())
        counts = [None if each is None else each.int().contiguous() for each in (self.lengths, q_starts)]
        floats = [None if each is None else each.contiguous() for each in (self.sinks, self.k_scale, self.v_scale)]
        inputs = (matrix(q.flatten(1)), k, v, table, *counts, *floats)
        launch(core.kernels.attention, q.device, *numbers, *inputs, matrix(y.flatten(1)), lse if with_lse else None)
        return y, lse

    def _batch_and_context(self) -> tuple[int, int]:
        k, table = self.k, self.page_table
        return (k.shape[0], k.shape[2]) if table is None else (table.shape[0], table.shape[1] * k.shape[2])

    def _check_heads(self) -> None:
        q, k, v = self.q, self.k, self.v
        expect("q", q, SIXTEEN_BITS, None, q.device)
        require(
            q.dim() == 3 and k.dim() == v.dim() == 4,
            "q must be [queries, heads, dim], and k and v [pages, KV heads, slots, dim]",
        )
        dim, v_dim = q.shape[2], v.shape[3]
        is_latent = not self.prefill and 0 <= dim - v_dim <= _MAX_ROPE and v_dim <= _MAX_LATENT
        fits = dim % 16 == 0 and v_dim % 16 == 0 and min(dim, v_dim) > 0 and (is_latent or max(dim, v_dim) <= _MAX_HEAD)
        require(fits, "the head size must be a multiple of 16, up to 256; a decode step of MLA may have up to 512 + 64")
        expect("k", k, [q.dtype, torch.float8_e4m3fn], (*k.shape[:3], dim), q.device)
        like("v", v, k, (*k.shape[:3], v_dim))
        require(k.shape[1] > 0 and q.shape[1] % k.shape[1] == 0, "the query heads must be a multiple of the KV heads")

    def _check_variants(self) -> None:
        require(self.scale is None or 0 < self.scale < math.inf, "scale must be positive and finite")
        require(self.queries >= 0 and self.window >= 0, "queries and window must not be negative")
        require(0 <= self.softcap < math.inf, "softcap must be finite, and not negative")
        if self.sinks is not None:
            expect("sinks", self.sinks, [torch.float32], self.q.shape[1:2], self.q.device)
        for name, scale in (("k_scale", self.k_scale), ("v_scale", self.v_scale)):
            require(
                (scale is None) == (self.k.dtype == self.q.dtype), f"an FP8 cache needs {name}, and no other takes it"
            )
            if scale is not None:
                expect(name, scale.reshape(-1), [torch.float32], (1,), self.q.device)

    def _check_sequences(self) -> None:
        q = self.q
        if self.page_table is not None:
            require(self.page_table.dim() == 2, "page_table must be [batch, pages]")
            expect("page_table", self.page_table, INDICES, None, q.device)
        batch, context = self._batch_and_context()
        if self.lengths is not None:
            expect("lengths", self.lengths, INDICES, (batch,), q.device)
        if self.prefill and self.lengths is not None:
            if self.q_starts is not None:
                expect("q_starts", self.q_starts, INDICES, (batch + 1,), q.device)
            return
        require(self.q_starts is None, "q_starts needs lengths, and a prefill")
        if self.queries > 1 or (self.prefill and self.queries == 1):
            require(q.shape[0] == batch * self.queries, "q must have `queries` rows for each sequence")
        elif self.prefill:
            require(
                q.shape[0] == batch * context, "with no lengths, q must have a query for every slot of every sequence"
            )
        else:
            require(q.shape[0] == batch, "q must have one query for each sequence")

    def _checked_starts(self) -> Tensor | None:
        """By default each sequence has as many queries as it may."""
        if not self.prefill or self.lengths is None:
            return None
        starts = self.q_starts
        if starts is None:
            starts = functional.pad(
                (self.lengths.clamp(max=self.queries) if self.queries else self.lengths).cumsum(0), (1, 0)
            )
        if self.q.is_cpu and self.queries:
            require_within("the steps of q_starts", starts.diff(), self.queries + 1)
            require(
                int(starts[0]) == 0 and int(starts[-1]) == len(self.q),
                "q_starts must go from 0 to the number of queries",
            )
        elif self.q.is_cpu:
            require(int(self.lengths.sum()) == len(self.q), "the lengths must add up to the number of queries")
            sums = functional.pad(self.lengths.cumsum(0), (1, 0))
            require(torch.equal(starts.long(), sums), "q_starts must be the lengths' running sum")
        return starts

    def _check_indices(self) -> None:
        """Only on the host. The pages past a sequence's length, or before all its windows, are never looked at."""
        context, slots = self._batch_and_context()[1], self.k.shape[2]
        if not self.q.is_cpu:
            return
        if self.lengths is not None:
            require_within("lengths", self.lengths, context + 1)
        if self.page_table is not None:
            lengths = torch.tensor([context]) if self.lengths is None else self.lengths[:, None]
            seen = self.window + (self.queries or (context if self.prefill else 1)) - 1 if self.window else context
            first_slots = torch.arange(0, context, slots)
            is_live = (first_slots < lengths) & (first_slots + slots > lengths - seen)
            require_within("page_table", self.page_table.masked_select(is_live), len(self.k))

    def _cache(self) -> tuple[Tensor, Tensor]:
        def usable(side: Tensor) -> Tensor:
            is_dense = side.stride(3) == 1 and side.stride(2) >= side.shape[3]
            return side if is_dense else side.clone(memory_format=torch.contiguous_format)

        k, v = self.k, self.v
        if v.data_ptr() == k.data_ptr() and v.stride() == k.stride() and v.shape[3] <= k.shape[3]:
            k = usable(k)
            return k, k[..., : v.shape[3]]
        require(
            max(k.shape[3], v.shape[3]) <= _MAX_HEAD, "past a head size of 256, v must be a view of k's first columns"
        )
        return usable(k), usable(v)
