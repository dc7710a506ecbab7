"""sample, by a sort and a cumulative sum, and cross_entropy, through autograd."""

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark.peers.torch.op import Op, Wrap
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Tensors


def _sample(_case: Case, wrap: Wrap) -> Bind:
    @wrap
    def draw(t: Tensors) -> Tensors:
        logits, ids = t["logits"].sort(descending=True, stable=True)
        temperature, ranks = t["temperature"].T, torch.arange(logits.shape[1], device=logits.device)
        greedy = (ranks == 0).float()
        weights = torch.where(temperature > 0, ((logits.float() - logits[:, :1]) / temperature).exp(), greedy)
        if "top_k" in t:
            weights = weights * ((ranks < t["top_k"].T) | (t["top_k"].T < 1))
        sums = weights.cumsum(-1)
        kept = weights > 0
        if "top_p" in t:
            kept &= (sums - weights < t["top_p"].T * sums[:, -1:]) | (t["top_p"].T >= 1)
        if "min_p" in t:
            kept &= weights >= t["min_p"].T
        last = kept.sum(-1, keepdim=True) - 1
        rank = torch.searchsorted(sums, t["uniform"].T * sums.gather(1, last), right=True)
        return {"token_ids": ids.gather(1, rank.minimum(last)).int().T}

    return lambda t: lambda: draw(t)


def _cross_entropy(case: Case, wrap: Wrap) -> Bind:
    """In fp32, as transformers has it. The gradient is a new tensor, where the op works in place."""
    ignored, smoothing, softcap = (case.parameters[name] for name in ("ignore_index", "label_smoothing", "softcap"))

    @wrap
    def losses(logits: Tensor, targets: Tensor) -> Tensor:
        z = softcap * (logits.float() / softcap).tanh() if softcap else logits.float()
        return functional.cross_entropy(
            z, targets.long(), ignore_index=int(ignored), reduction="none", label_smoothing=smoothing
        )

    def launch(t: Tensors) -> Tensors:
        logits = t["logits"].detach().requires_grad_()
        loss = losses(logits, t["targets"][0])
        (gradient,) = torch.autograd.grad(loss, logits, t["grad_scale"][0].expand_as(loss))
        return {"logits": gradient, "loss": loss.detach()[None]}

    return lambda t: lambda: launch(t)


OPS = {
    "sample": Op(_sample),
    "cross_entropy": Op(_cross_entropy),
}
