"""attention_decode and attention_prefill. kernelmark/attention.h has the layouts."""

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark.peers.torch.op import Op, Wrap
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Launch, Tensors


def _is_prefill(case: Case) -> bool:
    return case.op == "attention_prefill"


def _cached(case: Case, t: Tensors, name: str, tokens: Tensor | None) -> Tensor:
    """[sequence, KV head, token, dim]. From a paged cache, each sequence's `tokens` are gathered."""
    heads, page = case.axes["kv_heads"], case.axes.get("page", case.axes["context"])
    if tokens is None:
        return t[name].view(-1, heads, page, case.axes["dim"])
    first_slots = t["page_table"].gather(1, tokens // page) * (heads * page) + tokens % page
    return t[name][first_slots[:, None] + page * torch.arange(heads, device=tokens.device)[:, None]]


def _attention(case: Case, wrap: Wrap) -> Bind:
    batch, context, heads, dim = (case.axes[axis] for axis in ("batch", "context", "q_heads", "dim"))

    @wrap
    def attend(t: Tensors, q: Tensor, tokens: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        y = functional.scaled_dot_product_attention(
            q.view(batch, -1, heads, dim).transpose(1, 2),
            _cached(case, t, "k", tokens),
            _cached(case, t, "v", tokens),
            attn_mask=mask,
            is_causal=_is_prefill(case),
            scale=case.parameters["scale"],
            enable_gqa=heads != case.axes["kv_heads"],
        )
        return y.transpose(1, 2).reshape(-1, heads * dim)

    def bind(t: Tensors) -> Launch:
        """What follows from the lengths alone serves every layer, and is not timed."""
        if "lengths" not in t:
            return lambda: {"y": attend(t, t["q"])}
        tokens = torch.arange(context, device=t["q"].device)
        exists = tokens < t["lengths"].T
        # An unused slot may hold NaN, which no mask hides, so the first token stands in for it.
        in_use = tokens * exists
        if not _is_prefill(case):
            return lambda: {"y": attend(t, t["q"], in_use, exists[:, None, None])}
        padded = ((t["q_starts"].T[:-1] + tokens) * exists).flatten()
        real = exists.flatten().nonzero().flatten()
        return lambda: {"y": attend(t, t["q"][padded], in_use)[real]}

    return bind


def _refusal(case: Case, implementation: str, where: torch.device) -> str | None:
    if implementation != "torch" and "page" in case.axes:
        return "scaled_dot_product_attention takes no paged cache; `torch` gathers it first"
    return "it needs a GPU" if implementation == "torch_cudnn" and where.type != "cuda" else None


_ATTENTION = Op(_attention, ("torch", "torch_cudnn", "torch_flash"), _refusal)
OPS = {"attention_decode": _ATTENTION, "attention_prefill": _ATTENTION}
