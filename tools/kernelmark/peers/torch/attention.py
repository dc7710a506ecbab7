"""The ops of bench_attention. kernelmark/attention.h has the layouts."""

from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark.peers.torch.op import Op, Wrap, calling
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Launch, Tensors


class _Attention:
    """Sequences are padded to the most queries and live keys that one may have."""

    def __init__(self, case: Case) -> None:
        axes = case.axes
        self.batch, self.context, self.heads = axes["batch"], axes["context"], axes["q_heads"]
        self.kv_heads, self.page = axes.get("kv_heads", 1), axes.get("page", self.context)
        self.latent, self.softcap, self.scale = axes.get("latent"), axes.get("softcap"), case.parameters["scale"]
        self.by_formula = _needs_formula(case)
        self.is_causal = case.op == "attention_prefill" and "queries" not in axes
        self.queries = self.context if self.is_causal else axes.get("queries", 1)
        self.window = min(axes.get("window", self.context), self.context)
        self.keys = min(self.window + self.queries - 1, self.context)

    def cached(self, t: Tensors, name: str, tokens: Tensor | None) -> Tensor:
        """[sequence, KV head, live key, dim]. With lengths, each sequence's `tokens` are gathered."""
        if tokens is None:
            live = t[name].view(self.batch, self.kv_heads, self.context, -1)[:, :, -self.keys :]
        else:
            own_pages = torch.arange(self.batch, device=tokens.device)[:, None]
            pages = t["page_table"].gather(1, tokens // self.page) if "page_table" in t else own_pages
            first_slots = pages * (self.kv_heads * self.page) + tokens % self.page
            live = t[name][
                first_slots[:, None] + self.page * torch.arange(self.kv_heads, device=tokens.device)[:, None]
            ]
        # The scales of an FP8 cache go into the scores and the result, where they add no rounding.
        return live.to(t["q"].dtype)

    def attend(self, t: Tensors, q: Tensor, tokens: Tensor | None, mask: Tensor | None) -> Tensor:
        q = q.view(self.batch, self.queries, self.heads, -1).transpose(1, 2)
        k = self.cached(t, "k", tokens)
        v = k[..., : self.latent] if self.latent else self.cached(t, "v", tokens)
        if self.by_formula:
            y = self._by_formula(t, q, k, v, mask)
        else:
            is_causal, gqa = self.is_causal and mask is None, self.heads != self.kv_heads
            y = functional.scaled_dot_product_attention(
                q, k, v, mask, is_causal=is_causal, scale=self.scale, enable_gqa=gqa
            )
        return y.transpose(1, 2).reshape(self.batch * self.queries, -1)

    def _by_formula(self, t: Tensors, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
        """In fp32, for what scaled_dot_product_attention does not take."""
        grouped = q.float().reshape(self.batch, self.kv_heads, -1, q.shape[-1])
        scores = (grouped @ k.float().mT).view(self.batch, self.heads, self.queries, -1) * (
            self.scale * t.get("k_scale", 1)
        )
        if self.softcap:
            scores = self.softcap * torch.tanh(scores / self.softcap)
        if mask is not None:
            scores = torch.where(mask, scores, -torch.inf)
        if "sinks" in t:
            scores = torch.cat([scores, t["sinks"].view(-1, 1, 1).expand(*scores.shape[:3], 1)], -1)
        weights = scores.softmax(-1)[..., : self.keys].reshape(self.batch, self.kv_heads, -1, self.keys)
        y = weights @ v.float() * t.get("k_scale" if self.latent else "v_scale", 1)
        return y.view(self.batch, self.heads, self.queries, -1).to(q.dtype)

    # These take lengths [sequence, 1].

    def tokens(self, lengths: Tensor) -> Tensor:
        """The live ones. An unused slot may hold NaN, which no mask hides, so the first stands in for it."""
        tokens = self._key_positions(lengths)
        return torch.where(tokens < lengths, tokens, tokens[:, :1])

    def mask(self, lengths: Tensor) -> Tensor:
        """[sequence, 1, query, live key]"""
        queries = self._query_positions(lengths)[:, None, :, None]
        keys = self._key_positions(lengths)[:, None, None]
        return torch.logical_and(keys <= queries, keys > queries - self.window)

    def _query_positions(self, lengths: Tensor) -> Tensor:
        places = torch.arange(self.queries, device=lengths.device)
        return places[None] if self.is_causal else lengths - self.queries + places

    def _key_positions(self, lengths: Tensor) -> Tensor:
        first = (self._query_positions(lengths)[:, :1] + 1 - self.window).clamp(min=0)
        return torch.arange(self.keys, device=lengths.device).add(first)


def _needs_formula(case: Case) -> bool:
    return not {"softcap", "sinks", "k_scale"}.isdisjoint(case.features)


def _attention(case: Case, wrap: Wrap) -> Bind:
    op = _Attention(case)
    wrapped = wrap(op.attend)

    def attend(t: Tensors, q: Tensor, tokens: Tensor | None, mask: Tensor | None) -> Tensor:
        try:
            return cast(Tensor, wrapped(t, q, tokens, mask))
        except RuntimeError as error:
            if str(error).startswith(("No available kernel", "No viable backend")):
                raise NotImplementedError(
                    "this back end of scaled_dot_product_attention does not take the case"
                ) from error
            raise

    def bind(t: Tensors) -> Launch:
        """What follows from the lengths alone serves every layer, and is not timed."""
        has_lengths, where = "lengths" in t, t["q"].device
        lengths = t["lengths"].T if has_lengths else torch.full((1, 1), op.context, device=where)
        is_masked = op.window < op.context or op.by_formula if op.is_causal else has_lengths or op.queries > 1
        mask = op.mask(lengths) if is_masked else None
        tokens = op.tokens(lengths) if has_lengths else None
        if not (has_lengths and op.is_causal):
            return lambda: {"y": attend(t, t["q"], tokens, mask)}
        places = torch.arange(op.context, device=where)
        exists = places < lengths
        padded = ((t["q_starts"].T[:-1] + places) * exists).flatten()
        real = exists.flatten().nonzero().flatten()
        return lambda: {"y": attend(t, t["q"][padded], tokens, mask)[real]}

    return bind


def _refusal(case: Case, implementation: str, where: torch.device) -> str | None:
    if implementation != "torch" and "page" in case.axes:
        return "scaled_dot_product_attention takes no paged cache; `torch` gathers it first"
    if implementation != "torch" and _needs_formula(case):
        return "scaled_dot_product_attention takes no sinks, softcap or FP8 cache; `torch` is the formula"
    return "it needs a GPU" if implementation == "torch_cudnn" and where.type != "cuda" else None


def _batched_gemm(case: Case, wrap: Wrap) -> Bind:
    heads = case.axes["heads"]

    def multiply(x: Tensor, w: Tensor) -> Tensor:
        y = torch.bmm(x.view(len(x), heads, -1).transpose(0, 1), w.view(heads, -1, w.shape[1]).mT)
        return y.transpose(0, 1).flatten(1)

    return calling(wrap(multiply), ["x", "w_heads"], "y")


_ATTENTION = Op(_attention, ("torch", "torch_cudnn", "torch_flash"), _refusal)
OPS = {
    "attention_decode": _ATTENTION,
    "attention_prefill": _ATTENTION,
    "mla_decode": Op(_attention, ("torch",)),
    "batched_gemm": Op(_batched_gemm),
}
