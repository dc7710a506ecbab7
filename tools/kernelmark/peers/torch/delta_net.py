"""A gated delta net's decode step, in fp32. Each state is gathered from its pool, and scattered back."""

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark.peers.torch.op import Op, Wrap, calling
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Tensors


def _slots(t: Tensors) -> tuple[Tensor, Tensor]:
    """And whether each is a real sequence's, as a column. Padding rewrites slot 0, which no case uses, as it is."""
    return t["slots"][0].clamp(min=0).long(), t["slots"].T >= 0


def _causal_conv1d(case: Case, wrap: Wrap) -> Bind:
    width = case.axes["width"]

    @wrap
    def step(t: Tensors) -> Tensors:
        pool = torch.unflatten(t["state"], 0, (-1, width - 1))
        slots, is_real = _slots(t)
        window = torch.cat((pool[slots], t["x"][:, None]), 1)
        pool[slots] = torch.where(is_real[..., None], window[:, 1:], window[:, :-1])
        y = functional.silu((window.float() * t["conv_weight"].T).sum(1))
        return {"y": torch.where(is_real, y, 0).to(window.dtype), "state": t["state"]}

    return lambda t: lambda: step(t)


def _gated_delta(case: Case, wrap: Wrap) -> Bind:
    k_heads, v_heads, dim = (case.axes[axis] for axis in ("k_heads", "v_heads", "dim"))
    eps = case.parameters["eps"]

    def unit_columns(matrix: Tensor) -> Tensor:
        heads = matrix.float().view(-1, k_heads, 1, dim).expand(-1, -1, v_heads // k_heads, -1).flatten(1, 2)
        return (heads * (heads.square().sum(-1, keepdim=True) + eps).rsqrt())[..., None]

    @wrap
    def step(t: Tensors) -> Tensors:
        pool = torch.unflatten(t["state"], 0, (-1, v_heads, dim))
        slots, is_real = _slots(t)
        q, k, v = unit_columns(t["q"]), unit_columns(t["k"]), torch.unflatten(t["v"], 1, (v_heads, 1, -1))
        decay = torch.where(is_real, (-t["a_log"].exp() * functional.softplus(t["a"] + t["dt_bias"])).exp(), 1)
        beta = t["b"].float().sigmoid() * is_real
        state = pool[slots] * decay[..., None, None]
        state = state + k * ((v - (k * state).sum(2, keepdim=True)) * beta[..., None, None])
        pool[slots] = state
        y = (q * state).sum(2).flatten(1) * dim**-0.5
        return {"y": torch.where(is_real, y, 0).to(v.dtype), "state": t["state"]}

    return lambda t: lambda: step(t)


def _gated_norm(case: Case, wrap: Wrap) -> Bind:
    dim, eps = case.axes["dim"], case.parameters["eps"]

    def norm(x: Tensor, gate: Tensor, weight: Tensor) -> Tensor:
        normalized = functional.rms_norm(x.float().view(len(x), -1, dim), (dim,), weight[0].float(), eps)
        return (normalized.flatten(1) * functional.silu(gate.float())).to(x.dtype)

    return calling(wrap(norm), ["x", "gate", "weight"], "y")


OPS = {
    "causal_conv1d_decode": Op(_causal_conv1d),
    "gated_delta_decode": Op(_gated_delta),
    "gated_norm": Op(_gated_norm),
}
