"""moe, grouped_gemm and moe_route, on PyTorch's grouped GEMM and top-k."""

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark.peers.torch.op import Op, Wrap
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Tensors


def _local_experts(case: Case) -> int:
    return int(case.axes["experts"] // case.axes.get("ep", 1))


def _multiply(x: Tensor, w: Tensor, ends: Tensor) -> Tensor:
    """`ends` has the end of each expert's rows."""
    return functional.grouped_mm(x, w.view(len(ends), -1, w.shape[1]).mT, offs=ends)


def activated(gate_up: Tensor, act: str) -> Tensor:
    gate, up = gate_up.float().chunk(2, -1)
    if act == "clamped":
        gate = gate.clamp(max=7)
        return (gate * torch.sigmoid(1.702 * gate) * (up.clamp(-7, 7) + 1)).to(gate_up.dtype)
    return ((functional.gelu(gate, approximate="tanh") if act == "geglu" else functional.silu(gate)) * up).to(
        gate_up.dtype
    )


def _moe(case: Case, wrap: Wrap) -> Bind:
    top, experts, first = case.axes["top"], _local_experts(case), int(case.parameters["first_expert"])

    @wrap
    def layer(t: Tensors) -> Tensors:
        local = t["ids"].flatten() - first
        is_local = (local >= 0) & (local < experts)
        by_expert, order = torch.where(is_local, local, experts).sort()
        ends = torch.searchsorted(by_expert, torch.arange(experts, device=order.device), right=True, out_int32=True)

        def project(x: Tensor, name: str) -> Tensor:
            y = _multiply(x, t[name], ends)
            return y + t[f"{name}_bias"][by_expert.clamp(max=experts - 1)] if f"{name}_bias" in t else y

        results = project(activated(project(t["x"][order // top], "gate_up"), case.axes.get("act", "")), "down")
        by_slot = torch.empty_like(results).index_copy_(0, order, results)
        if first > 0:
            by_slot = torch.where(is_local[:, None], by_slot, 0)
        return {"y": (by_slot.view(len(t["x"]), top, -1) * t["weights"][..., None]).sum(1).to(results.dtype)}

    return lambda t: lambda: layer(t)


def _grouped_gemm(_case: Case, wrap: Wrap) -> Bind:
    multiply = wrap(lambda x, w, counts: _multiply(x, w, counts.cumsum(0, dtype=torch.int32)))
    return lambda t: lambda: {"y": multiply(t["x"], t["w"], t["counts"][0])}


def _route(case: Case, wrap: Wrap) -> Bind:
    groups, sigmoid = case.axes.get("groups", 1), case.axes["scoring"] == "sigmoid"
    keep = case.axes.get("keep", groups)

    @wrap
    def route(t: Tensors) -> Tensors:
        scores = t["logits"].float().sigmoid() if sigmoid else t["logits"].float().softmax(-1)
        keys = scores + t["bias"] if sigmoid else scores
        if keep < groups:
            grouped = keys.view(len(keys), groups, -1)
            of_groups = grouped.topk(min(2 if sigmoid else 1, grouped.shape[-1])).values.sum(-1)
            mask = torch.full_like(of_groups, -torch.inf).scatter_(1, of_groups.topk(keep).indices, 0)
            keys = (grouped + mask[..., None]).flatten(1)
        ids = keys.topk(case.axes["top"]).indices
        weights = scores.gather(1, ids)
        return {"ids": ids.int(), "weights": weights * (case.parameters["scale"] / (weights.sum(-1, True) + 1e-20))}

    return lambda t: lambda: route(t)


def _refusal(case: Case, implementation: str, where: torch.device) -> str | None:
    if not hasattr(functional, "grouped_mm"):
        return "it needs torch.nn.functional.grouped_mm"
    if "weights" in case.axes:
        return f"PyTorch's grouped GEMM takes no {'block scales' if case.axes['weights'] == 'fp8' else '4-bit weights'}"
    if where.type != "cuda":
        return "compiled, it needs a GPU" if implementation == "torch_compile" else None
    if case.dtype != "bf16" or torch.cuda.get_device_capability(where)[0] not in (9, 10):
        return "PyTorch's grouped GEMM is one launch only in bf16, on compute capability 9 and 10"
    return "PyTorch's grouped GEMM takes fewer than 1024 experts" if _local_experts(case) >= 1024 else None


OPS = {
    "moe": Op(_moe, refusal=_refusal),
    "grouped_gemm": Op(_grouped_gemm, refusal=_refusal),
    "moe_route": Op(_route),
}
