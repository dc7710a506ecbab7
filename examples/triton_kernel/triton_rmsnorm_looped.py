"""A second rmsnorm in Triton. It reads each row twice, a chunk at a time, and so takes any width."""

import torch
import triton
import triton.language as tl

import kernelmark

_CHUNK = 2048


@triton.jit  # type: ignore[untyped-decorator]
def _kernel(x: tl.tensor, weight: tl.tensor, y: tl.tensor, eps: float, cols: tl.constexpr, chunk: tl.constexpr) -> None:
    row = tl.program_id(0).to(tl.int64) * cols
    squares = tl.zeros([chunk], tl.float32)
    for first in range(0, cols, chunk):
        col = first + tl.arange(0, chunk)
        values = tl.load(x + row + col, mask=col < cols, other=0).to(tl.float32)
        squares += values * values
    scale = tl.rsqrt(tl.sum(squares) / cols + eps)
    for first in range(0, cols, chunk):
        col = first + tl.arange(0, chunk)
        values = tl.load(x + row + col, mask=col < cols).to(tl.float32)
        tl.store(y + row + col, values * scale * tl.load(weight + col, mask=col < cols).to(tl.float32), mask=col < cols)


@kernelmark.precision(roundings=1)  # Stricter than eager PyTorch's two, which it would otherwise be allowed.
def rmsnorm(x: torch.Tensor, weight: torch.Tensor, y: torch.Tensor, eps: float) -> None:
    """A function that names an output is given one to fill."""
    rows, cols = x.shape
    _kernel[(rows,)](x, weight, y, eps, cols, _CHUNK, num_warps=8)
