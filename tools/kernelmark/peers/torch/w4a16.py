"""gemm_w4a16, on PyTorch's int4pack GEMM. Each operand set is repacked once, outside the timing."""

import torch
from torch import Tensor

from kernelmark.peers.torch.op import Op, Wrap
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Launch, Tensors

_AWQ_PLACES = (0, 4, 1, 5, 2, 6, 3, 7)  # Of a word's columns.


def _nibbles(words: Tensor, places: tuple[int, ...]) -> Tensor:
    """[rows, 8 x words] bytes."""
    return torch.stack([(words >> 4 * place & 15).to(torch.uint8) for place in places], -1).flatten(1)


def _group(case: Case) -> int:
    return min(int(case.axes.get("group", 128)), int(case.axes["k"]))


def _gemm(case: Case, _wrap: Wrap) -> Bind:
    group = _group(case)

    def bind(t: Tensors) -> Launch:
        x, scales = t["x"], t["scales"]
        # PyTorch's weight is (code - 8) scale + offset.
        if "qzeros" in t:
            codes = _nibbles(t["qweight"], _AWQ_PLACES).T
            offsets = (8 - _nibbles(t["qzeros"], _AWQ_PLACES).to(x.dtype)) * scales
        else:
            codes, offsets = _nibbles(t["qweight"].T, tuple(range(8))), torch.zeros_like(scales)
        both = torch.stack([scales, offsets], -1)
        if x.is_cpu:
            w = torch._convert_weight_to_int4pack_for_cpu(codes.int().contiguous(), 1)
            return lambda: {"y": torch._weight_int4pack_mm_for_cpu(x.contiguous(), w, group, both)}
        w = torch._convert_weight_to_int4pack((codes[:, ::2] << 4 | codes[:, 1::2]).contiguous(), 8)
        return lambda: {"y": torch._weight_int4pack_mm(x.contiguous(), w, group, both)}

    return bind


def _refusal(case: Case, _implementation: str, where: torch.device) -> str | None:
    if case.axes["weights"] == "mxfp4":
        return "PyTorch's int4pack GEMM takes only integer weights"
    if where.type == "cuda" and case.dtype != "bf16":
        return "PyTorch's int4pack GEMM takes only bf16"
    if _group(case) not in (32, 64, 128, 256) or case.axes["k"] % max(_group(case), 128) or case.axes["n"] % 16:
        return "PyTorch's int4pack GEMM needs whole groups of 32 to 256, and k and n to be multiples of 128 and 16"
    return None


OPS = {"gemm_w4a16": Op(_gemm, rows=("torch",), refusal=_refusal, prepares_from_values=True)}
