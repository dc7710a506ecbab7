"""attention_decode and attention_prefill, and their reference. kernelmark/attention.h has the layouts."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark_torch.check import Expected, Precision, pieces
from kernelmark_torch.op import Bind, Launch, Op, Wrap
from kernelmark_torch.operands import Tensors
from kernelmark_torch.plan import Case


def _is_prefill(case: Case) -> bool:
    return case.op == "attention_prefill"


def _cached(case: Case, t: Tensors, name: str, sequences: slice = slice(None)) -> Tensor:
    """[sequence, KV head, token, dim]. A paged cache is gathered."""
    context = case.axes["context"]
    pages = t[name].view(-1, case.axes["kv_heads"], case.axes.get("page", context), case.axes["dim"])
    if "page_table" not in t:
        return pages[sequences]
    return pages[t["page_table"][sequences]].transpose(1, 2).flatten(2, 3)[:, :, :context]


def _attention(case: Case, wrap: Wrap) -> Bind:
    batch, context, heads, dim = (case.axes[axis] for axis in ("batch", "context", "q_heads", "dim"))

    @wrap
    def attend(t: Tensors, q: Tensor, mask: Tensor | None = None) -> Tensor:
        y = functional.scaled_dot_product_attention(
            q.view(batch, -1, heads, dim).transpose(1, 2),
            _cached(case, t, "k"),
            _cached(case, t, "v"),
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
        if not _is_prefill(case):
            return lambda: {"y": attend(t, t["q"], exists[:, None, None])}
        padded = ((t["q_starts"].T[:-1] + tokens) * exists).flatten()
        real = exists.flatten().nonzero().flatten()
        return lambda: {"y": attend(t, t["q"][padded])[real]}

    return bind


def _reference(case: Case, t: Tensors) -> Iterator[Expected]:
    kv_heads, dim = case.axes["kv_heads"], case.axes["dim"]
    lengths = t["lengths"][0].tolist() if "lengths" in t else [case.axes["context"]] * case.axes["batch"]
    first = 0
    for sequence, length in enumerate(lengths):
        k, v = (_cached(case, t, name, slice(sequence, sequence + 1))[0, :, :length].double() for name in "kv")
        tokens = torch.arange(length, device=k.device)
        places = tokens if _is_prefill(case) else tokens[-1:]
        queries = t["q"][first : first + len(places)].view(len(places), kv_heads, -1, dim)
        for rows in pieces(len(places), case.axes["q_heads"] * length):
            scores = torch.einsum("qhgd,hkd->hgqk", queries[rows].double(), k) * case.parameters["scale"]
            weights = scores.masked_fill(tokens > places[rows, None], -torch.inf).softmax(-1)
            y = torch.einsum("hgqk,hkd->qhgd", weights, v)
            terms = v.abs().amax(1)[:, None].expand_as(y)
            yield Expected("y", y.flatten(1), terms.flatten(1), length, first + rows.start)
        first += len(places)


def _refusal(case: Case, implementation: str, where: torch.device) -> str | None:
    if implementation != "torch" and "page" in case.axes:
        return "scaled_dot_product_attention takes no paged cache; `torch` gathers it first"
    return "it needs a GPU" if implementation == "torch_cudnn" and where.type != "cuda" else None


# The weights are rounded to 16 bits for the second product.
_ATTENTION = Op(
    _attention,
    _reference,
    Precision(sums_in_output=1),
    implementations=("torch", "torch_cudnn", "torch_flash"),
    refusal=_refusal,
)
OPS = {"attention_decode": _ATTENTION, "attention_prefill": _ATTENTION}
