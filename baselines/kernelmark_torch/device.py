"""The GPU, or the host that stands in for it: all that differs between the two."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from kernelmark.tool import Exit, ToolError
from kernelmark_torch import all_streams

Call = Callable[[], object]
Timed = Callable[[], float]  # Runs some calls, and returns their seconds.


class CaptureError(Exception):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"cannot be captured in a CUDA graph: {cause}. "
            "Does it synchronise or use another stream? Make the plan with --timer=stream"
        )


class Host:
    """For tests. Its cache size is nominal, as in the programs."""

    on_gpu = False
    l2_bytes = 256 << 10
    where = torch.device("cpu")

    def describe(self) -> dict[str, Any]:
        return {"gpu_name": "cpu", "l2_bytes": self.l2_bytes}

    def record(self, calls: Sequence[Call], as_graph: bool) -> Timed:
        def run() -> float:
            start = time.perf_counter()
            for call in calls:
                call()
            return time.perf_counter() - start

        return run

    def synchronize(self) -> None:
        pass

    def peak_bytes(self, call: Call) -> int:
        """What `call` allocates at most. PyTorch counts that only on a GPU."""
        call()
        return 0

    def sm_mhz(self) -> int:
        return 0

    def release_memory(self) -> None:
        pass

    def is_usable(self) -> bool:
        """After an error."""
        return True


class Gpu(Host):
    on_gpu = True

    def __init__(self, index: int) -> None:
        if index >= torch.cuda.device_count():
            raise ToolError(f"no usable GPU: PyTorch finds no card {index}; plan with --device=cpu", Exit.NO_GPU)
        self.where = torch.device("cuda", index)
        torch.cuda.set_device(index)
        self._card = torch.cuda.get_device_properties(index)
        self.l2_bytes = self._card.L2_cache_size
        # Autograd runs a backward pass on its forward's stream, so everything stays on the one that is captured.
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.set_stream(self._stream)
        self._joined = self._stream.record_event()
        self._broken_graphs: list[torch.cuda.CUDAGraph] = []
        # Like the cuBLASLt baseline, a split product sums in fp32.
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False

    def describe(self) -> dict[str, Any]:
        card = self._card
        return {
            "gpu_name": card.name,
            "gpu_uuid": f"GPU-{card.uuid}",
            "compute_capability": f"{card.major}.{card.minor}",
            "sm_count": card.multi_processor_count,
            "l2_bytes": self.l2_bytes,
            "driver_version": _driver_version(),
            "cuda_version": torch.version.cuda,
        }

    def record(self, calls: Sequence[Call], as_graph: bool) -> Timed:
        # With the events inside the graph, the graph's own launch is outside the interval.
        start, stop = (torch.cuda.Event(enable_timing=True, external=as_graph) for _ in range(2))  # type: ignore[no-untyped-call]

        def enqueue() -> None:
            start.record()
            if not as_graph:
                all_streams.hold(start)
            for call in calls:
                call()
            if not as_graph:
                all_streams.join(self._joined)
            stop.record()

        launch = self._capture(enqueue).replay if as_graph else enqueue

        def run() -> float:
            launch()
            self.synchronize()
            return float(start.elapsed_time(stop)) / 1e3

        return run

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def peak_bytes(self, call: Call) -> int:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        self.synchronize()
        return torch.cuda.max_memory_allocated() - before

    def sm_mhz(self) -> int:
        """0 without the package nvidia-ml-py."""
        with suppress(ModuleNotFoundError, RuntimeError):
            return torch.cuda.clock_rate()
        return 0

    def release_memory(self) -> None:
        torch.cuda.empty_cache()

    def is_usable(self) -> bool:
        with suppress(RuntimeError):
            self.synchronize()
            return True
        return False

    def _capture(self, enqueue: Call) -> torch.cuda.CUDAGraph:
        graph, pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
        try:
            with torch.cuda.graph(graph, pool=pool, stream=self._stream):
                enqueue()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            # PyTorch's allocators never hear that a broken capture has ended, and go on pointing at its graph.
            self._broken_graphs.append(graph)
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(self.where.index, pool)
            raise CaptureError(str(error.__context__ or error).strip().partition("\n")[0]) from error
        return graph


Device = Host


def open_device(name: str) -> Device:
    return Host() if name == "cpu" else Gpu(int(name))


def _driver_version() -> str:
    with suppress(OSError):
        if match := re.search(r"\d+\.\d+(\.\d+)?", Path("/proc/driver/nvidia/version").read_text()):
            return match[0]
    return ""
