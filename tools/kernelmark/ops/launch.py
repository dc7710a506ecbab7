"""What every op does: register itself, check its tensors, and hand them to the kernel."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, cast

import torch
from torch import Tensor

from kernelmark.harness import core
from kernelmark.pytorch.tensors import dtype_name
from kernelmark.rounding import Function

SIXTEEN_BITS = (torch.float16, torch.bfloat16)
FLOATS = (*SIXTEEN_BITS, torch.float32)
INDICES = (torch.int32, torch.int64)


def custom_op(outputs: Callable[..., Any], mutates: Sequence[str] = ()) -> Callable[[Function], Function]:
    """`outputs` checks the op's arguments and allocates its results, and so also serves torch.compile as its fake."""

    def register(run: Function) -> Function:
        op = torch.library.custom_op(f"kernelmark::{run.__name__}", run, mutates_args=mutates)
        op.register_fake(outputs)
        return cast(Function, functools.update_wrapper(op, run))

    return register


def require(holds: bool, message: str) -> None:
    if not holds:
        raise ValueError(message)


def require_within(name: str, indices: Tensor, end: int) -> None:
    """Only on the host: to read a GPU's values would synchronise."""
    if indices.is_cpu:
        require(bool(((indices >= 0) & (indices < end)).all()), f"{name} must be from 0 to {end - 1}")


def expect(
    name: str, tensor: Tensor, dtypes: Sequence[torch.dtype], shape: Sequence[int] | None, device: torch.device
) -> None:
    """With no `shape`, any will do but a scalar's."""
    if tensor.dtype not in dtypes:
        raise ValueError(f"{name} must be {' or '.join(map(str, dtypes))}, not {tensor.dtype}")
    if tensor.dim() == 0 if shape is None else tuple(tensor.shape) != tuple(shape):
        wanted = "at least one dimension" if shape is None else f"the shape {tuple(shape)}"
        raise ValueError(f"{name} must have {wanted}, not {tuple(tensor.shape)}")
    if tensor.device != device:
        raise ValueError(f"{name} must be on {device}, not {tensor.device}")


def like(name: str, tensor: Tensor, other: Tensor, shape: Sequence[int] | None = None) -> None:
    expect(name, tensor, [other.dtype], other.shape if shape is None else shape, other.device)


def rows_of(tensor: Tensor) -> int:
    return math.prod(tensor.shape[:-1])


def matrix(tensor: Tensor) -> Tensor:
    """[rows, the last dimension]. A view where the rows are dense and evenly spaced, and else a copy."""
    rows, cols = rows_of(tensor), tensor.shape[-1]
    flat = tensor.reshape(rows, cols)
    if (cols > 1 and flat.stride(1) != 1) or (rows > 1 and flat.stride(0) < cols):
        flat = flat.contiguous()
    return flat.as_strided((rows, cols), (flat.stride(0) if rows > 1 and cols > 0 else cols, 1))


def aligned(tensor: Tensor) -> Tensor:
    """As a matrix whose rows start on multiples of 16 bytes."""
    rows = matrix(tensor)
    is_aligned = rows.data_ptr() % 16 == 0 and rows.stride(0) * rows.element_size() % 16 == 0
    return rows if is_aligned else rows.clone(memory_format=torch.contiguous_format)


def flat(tensor: Tensor | None) -> Tensor | None:
    """All its elements in one such row."""
    return None if tensor is None else aligned(tensor.contiguous().view(1, -1))


@contextmanager
def in_place(tensor: Tensor, for_kernel: Tensor) -> Iterator[Tensor]:
    """`for_kernel` is a view of `tensor`, or a copy, which then goes back into it."""
    yield for_kernel
    if for_kernel.data_ptr() != tensor.data_ptr():
        tensor.copy_(for_kernel.view(tensor.shape))


def dense_last(tensor: Tensor) -> Tensor:
    return tensor if tensor.stride(-1) == 1 else tensor.contiguous()


def expect_word(enum: Any, what: str, text: str) -> None:
    """`text` must name a member of one of the kernels' enums."""
    require(text in enum.__members__, f"{what} must be one of {', '.join(enum.__members__)}, not {text!r}")


def launch(kernel: Callable[..., None], device: torch.device, *arguments: object) -> None:
    """On the device's current stream. bench/python/kernels.cpp has each kernel's arguments."""
    on_gpu = device.type == "cuda"
    require(on_gpu or device.type == "cpu", f"the kernels run on CUDA tensors, not on {device}")
    workspaces = []

    def allocate(size: int) -> int:
        workspaces.append(torch.empty(size, dtype=torch.uint8, device=device))
        return workspaces[-1].data_ptr()

    with torch.cuda.device(device) if on_gpu else nullcontext():
        target = (device.index, torch.cuda.current_stream().cuda_stream) if on_gpu else (-1, 0)
        kernel((*target, allocate), *map(_argument, arguments))


def _argument(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_argument, value))
    if isinstance(value, Tensor):
        return value.data_ptr(), value.stride()
    return core.kernels.DType[dtype_name(value)] if isinstance(value, torch.dtype) else value
