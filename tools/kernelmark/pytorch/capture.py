"""A CUDA graph of the current stream, whose memory PyTorch's allocator reserves."""

from collections.abc import Callable
from contextlib import suppress

import torch

# PyTorch's allocators never hear that a broken capture has ended, and go on pointing at its graph.
_BROKEN: list[torch.cuda.CUDAGraph] = []


class Capture:
    def __init__(self) -> None:
        self._graph, self._pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
        torch.cuda.empty_cache()  # During a capture, the allocator cannot give memory back to make room.
        self._graph.capture_begin(self._pool)

    def end(self) -> Callable[[], None]:
        """Returns what replays it."""
        try:
            self._graph.capture_end()
        except RuntimeError:
            _BROKEN.append(self._graph)
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), self._pool)
            raise
        return self._graph.replay
