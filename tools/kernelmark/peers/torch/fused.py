"""The fused ops as their parts, which torch.compile may fuse by itself."""

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark.peers.torch.fp8 import quantized, saturated
from kernelmark.peers.torch.moe import activated
from kernelmark.peers.torch.op import Op, Wrap
from kernelmark.peers.torch.rope import rotated
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Tensors


def _normalized(x: Tensor, weight: Tensor | None, case: Case) -> Tensor:
    """In fp32."""
    if weight is None:
        return x.float()
    return functional.rms_norm(x.float(), x.shape[-1:], weight[0].float(), case.parameters["eps"])


def _projected(t: Tensors, case: Case) -> Tensor:
    x = _normalized(t["x"], t["norm_weight"], case).to(t["w"].dtype) if "norm_weight" in t else t["x"]
    return functional.linear(x, t["w"], t["bias"][0] if "bias" in t else None)


def _fused_gemm(case: Case, wrap: Wrap) -> Bind:
    epilogue = case.axes["epilogue"]

    @wrap
    def project(t: Tensors) -> Tensors:
        y = _projected(t, case)
        return {"y": y if epilogue == "store" else y + t["residual"] if "residual" in t else activated(y, epilogue)}

    return lambda t: lambda: project(t)


def _rope_cache(case: Case, wrap: Wrap) -> Bind:
    """With or without the projection. The caches are new tensors, of which every slot is written."""
    neox = case.axes["style"] == "neox"
    heads = [case.axes[axis] for axis in ("q_heads", "kv_heads", "kv_heads")]

    def written(t: Tensors, name: str, given: Tensor) -> Tensor:
        x, rotary = _normalized(given, t.get(f"{name}_norm"), case), t["cos_sin"].shape[1]
        if name != "v":
            cos, sin = t["cos_sin"][t["positions"][0], None].chunk(2, dim=-1)
            x = torch.cat((rotated(x[..., :rotary], cos, sin, neox=neox), x[..., rotary:]), -1)
        x = x.flatten(1)
        if name != "q":
            x = torch.empty_like(x).index_copy_(0, t["slots"][0].long(), x)
        scale = t.get(f"{name}_scale")
        return x.to(given.dtype) if scale is None else saturated(x / scale, torch.float8_e4m3fn)

    @wrap
    def write_all(t: Tensors) -> Tensors:
        if "w" in t:
            parts = torch.split(torch.unflatten(_projected(t, case), 1, (sum(heads), -1)), heads, 1)
        else:
            parts = tuple(torch.unflatten(t[name], 1, (count, -1)) for name, count in zip("qkv", heads, strict=True))
        return {f"{name}_out": written(t, name, given) for name, given in zip("qkv", parts, strict=True)}

    return lambda t: lambda: write_all(t)


def _add_rmsnorm_quantize(case: Case, wrap: Wrap) -> Bind:
    @wrap
    def normalize(t: Tensors) -> Tensors:
        residual = t["residual"].add_(t["x"])
        y = _normalized(residual, t["weight"], case).to(residual.dtype)
        return {"residual": residual} | quantized(y, case.axes["scaling"], torch.float8_e4m3fn)

    return lambda t: lambda: normalize(t)


OPS = {
    "fused_gemm": Op(_fused_gemm),
    "rope_cache": Op(_rope_cache),
    "qkv_rope_cache": Op(_rope_cache),
    "add_rmsnorm_quantize": Op(_add_rmsnorm_quantize),
}
