"""Every op as a user of PyTorch would write it. A new family adds its ops here, and their formulas to references.py."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from kernelmark_torch import attention, fp8, references
from kernelmark_torch.check import Precision
from kernelmark_torch.op import Bind, Launch, Op, Wrap, calling
from kernelmark_torch.operands import Tensors
from kernelmark_torch.plan import Case


def _norm(case: Case) -> Callable[[Tensor, Tensor], Tensor]:
    eps = case.parameters["eps"]
    return lambda x, weight: functional.rms_norm(x, x.shape[-1:], weight.view(-1), eps)


def _rmsnorm(case: Case, wrap: Wrap) -> Bind:
    return calling(wrap(_norm(case)), ["x", "weight"], "y")


def _add_rmsnorm(case: Case, wrap: Wrap) -> Bind:
    norm = _norm(case)
    fused = wrap(lambda x, residual, weight: norm(residual.add_(x), weight))
    return lambda t: lambda: {"x": fused(t["x"], t["residual"], t["weight"]), "residual": t["residual"]}


def _rmsnorm_bwd(case: Case, wrap: Wrap) -> Bind:
    """Autograd's pass over a forward one that is not timed, and from which it keeps what it likes."""
    forward = wrap(_norm(case))

    def bind(t: Tensors) -> Launch:
        leaves = [t[name].detach().requires_grad_() for name in ("x", "weight")]
        y = forward(*leaves)
        return lambda: dict(zip(("dx", "dw"), torch.autograd.grad(y, leaves, t["dy"], retain_graph=True), strict=True))

    return bind


def _gemm(_case: Case, wrap: Wrap) -> Bind:
    return calling(wrap(lambda x, w: functional.linear(x, w)), ["x", "w"], "y")


def _dense_gemv(_case: Case, wrap: Wrap) -> Bind:
    return calling(wrap(lambda x, w: x @ w), ["x", "w"], "y")


def _softmax(_case: Case, wrap: Wrap) -> Bind:
    return calling(wrap(lambda x: x.softmax(-1)), ["x"], "y")


def _softmax_bwd(_case: Case, wrap: Wrap) -> Bind:
    """What autograd calls."""
    return calling(wrap(lambda y, dy: torch._softmax_backward_data(dy, y, -1, y.dtype)), ["y", "dy"], "dx")


def _softmax_full(case: Case, wrap: Wrap) -> Bind:
    """Compiled apart: in training, dy is not known until long after the forward pass."""
    forward, backward = _softmax(case, wrap), _softmax_bwd(case, wrap)

    def launch(t: Tensors) -> Tensors:
        outputs = forward(t)()
        return outputs | backward(t | outputs)()

    return lambda t: lambda: launch(t)


def _swiglu(_case: Case, wrap: Wrap) -> Bind:
    def activate(gate_up: Tensor) -> Tensor:
        gate, up = gate_up.chunk(2, dim=-1)
        return functional.silu(gate) * up

    return calling(wrap(activate), ["gate_up"], "y")


def _rope(case: Case, wrap: Wrap) -> Bind:
    dim, neox, in_place = case.axes["dim"], case.axes["style"] == "neox", case.axes.get("inplace")

    def turn(matrix: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        rotary = 2 * cos.shape[-1]
        heads = matrix.view(len(matrix), -1, dim)
        part = heads[..., :rotary]
        a, b = part.chunk(2, dim=-1) if neox else (part[..., 0::2], part[..., 1::2])
        halves = ((a * cos - b * sin).to(matrix.dtype), (b * cos + a * sin).to(matrix.dtype))
        turned = torch.cat(halves, dim=-1) if neox else torch.stack(halves, dim=-1).flatten(-2)
        if in_place:
            part.copy_(turned)
            return matrix
        return (turned if rotary == dim else torch.cat((turned, heads[..., rotary:]), dim=-1)).flatten(1)

    @wrap
    def turn_all(t: Tensors) -> Tensors:
        cos, sin = t["cos_sin"][t["positions"][0], None].chunk(2, dim=-1)
        return {name if in_place else f"{name}_out": turn(t[name], cos, sin) for name in ("q", "k") if name in t}

    return lambda t: lambda: turn_all(t)


def _ideal_us(case: Case, dense_us: float) -> dict[str, float]:
    return {"ideal_us": dense_us * (100 - case.axes["sparsity"]) / 100}


# Eager PyTorch rounds between steps that a fused kernel keeps in fp32.
_TWO_STEPS = Precision(roundings=2)
_ROUNDED_TERMS = Precision(roundings=2, sums_in_output=4)

OPS = {
    "rmsnorm": Op(_rmsnorm, references.rmsnorm, _TWO_STEPS),
    "add_rmsnorm": Op(_add_rmsnorm, references.add_rmsnorm, Precision(roundings=4)),
    "rmsnorm_bwd": Op(_rmsnorm_bwd, references.rmsnorm_bwd, _ROUNDED_TERMS),
    "gemm": Op(_gemm, references.gemm),
    "matmul": Op(_gemm, references.gemm),
    "softmax": Op(_softmax, references.softmax),
    "softmax_bwd": Op(_softmax_bwd, references.softmax_bwd, _ROUNDED_TERMS),
    "softmax_full": Op(_softmax_full, references.softmax_full, _ROUNDED_TERMS),
    "rope": Op(_rope, references.rope),
    "swiglu": Op(_swiglu, references.swiglu, _TWO_STEPS),
    "sparse_gemv": Op(_dense_gemv, references.dense_gemv, counters=_ideal_us, strict_reference=references.sparse_gemv),
    "quantize": fp8.QUANTIZE,
    "gemm_fp8": fp8.GEMM,
    "attention_decode": attention.ATTENTION,
    "attention_prefill": attention.ATTENTION,
}
