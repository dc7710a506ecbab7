r"""An rmsnorm in Triton, a program to a row. From this folder:

kernelmark run rmsnorm --model=llama3_8b --impl=whole=triton_rmsnorm.py:rmsnorm \
  --impl=looped=triton_rmsnorm_looped.py:rmsnorm
"""

import torch
import triton
import triton.language as tl

_WIDEST = 65536


@triton.jit  # type: ignore[untyped-decorator]
def _kernel(x: tl.tensor, weight: tl.tensor, y: tl.tensor, cols: int, eps: float, block: tl.constexpr) -> None:
    col = tl.arange(0, block)
    inside = col < cols
    at = tl.program_id(0).to(tl.int64) * cols + col
    values = tl.load(x + at, mask=inside, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / cols + eps)
    tl.store(y + at, values * scale * tl.load(weight + col, mask=inside).to(tl.float32), mask=inside)


def rmsnorm(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    """The parameters' names say which op this is."""
    rows, cols = x.shape
    if cols > _WIDEST:
        raise NotImplementedError(f"a row of {cols} does not fit in registers")  # Skips the case.
    block = triton.next_power_of_2(cols)
    y = torch.empty_like(x)
    _kernel[(rows,)](x, weight, y, cols, eps, block, num_warps=max(1, min(block // 512, 32)))
    return y
