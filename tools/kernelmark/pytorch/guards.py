"""Guard bytes round the tensors that a kernel allocates itself, as the harness has round its operands."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from kernelmark.harness import core
from kernelmark.run.implementation import Tensors

_GUARD_BYTES = 512  # PyTorch's alignment on a GPU.
_PATTERN = 0xA5
_NAN = 0xFF  # In every byte of any floating-point type.

# What each allocator fills with. Custom kernels write into these; PyTorch's own ops are trusted.
_aten = torch.ops.aten
_FILLS: dict[object, int] = dict.fromkeys((_aten.empty, _aten.empty_like, _aten.empty_strided, _aten.new_empty), _NAN)
_FILLS |= dict.fromkeys((_aten.zeros, _aten.zeros_like, _aten.new_zeros), 0) | {_aten.new_empty_strided: _NAN}


@dataclass(frozen=True)
class Guards:
    """A copy of one allocation's two guards, taken on the stream right after a launch."""

    name: str
    size: int
    content: Tensor

    def require_intact(self) -> None:
        if not len(broken := (self.content != _PATTERN).nonzero()):
            return
        if (index := int(broken[0]) - _GUARD_BYTES) < 0:
            raise core.WrongResult(f"wrote {-index} bytes before the start of {self.name}")
        raise core.WrongResult(f"wrote past the end of {self.name}, at byte {self.size + index} of {self.size}")


class GuardedAllocations(TorchDispatchMode):
    """While it is active, a new tensor on `where` lies between guards, and holds NaN unless zeros were asked for."""

    def __init__(self, where: torch.device) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._where = where
        self._buffers: list[Tensor] = []

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Otherwise torch.compile would run eagerly, and other code would be checked than is timed."""
        return True

    def __torch_dispatch__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        made = func(*args, **(kwargs or {}))
        fill = _FILLS.get(getattr(func, "overloadpacket", None))
        if fill is None or "out" in (kwargs or {}) or made.device != self._where or made.numel() == 0:
            return made
        size = made.untyped_storage().nbytes()
        buffer = torch.full((size + 2 * _GUARD_BYTES,), _PATTERN, dtype=torch.uint8, device=self._where)
        self._buffers.append(buffer)
        return buffer[_GUARD_BYTES:-_GUARD_BYTES].fill_(fill).view(made.dtype).as_strided(made.shape, made.stride())

    def guards(self, outputs: Tensors) -> list[Guards]:
        names = {tensor.untyped_storage().data_ptr(): name for name, tensor in outputs.items()}
        return [
            Guards(
                names.get(buffer.data_ptr(), "a tensor that it allocated"),
                len(buffer) - 2 * _GUARD_BYTES,
                torch.cat((buffer[:_GUARD_BYTES], buffer[-_GUARD_BYTES:])),
            )
            for buffer in self._buffers
        ]
