"""The GPU, or the host that stands in for it: all that differs between the two."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from kernelmark.tool import Exit, ToolError

Call = Callable[[], object]
Timed = Callable[[], float]  # Runs some calls, and returns their seconds.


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
            for call in calls:
                call()
            stop.record()

        launch = enqueue
        if as_graph:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self._stream):
                enqueue()
            launch = graph.replay

        def run() -> float:
            launch()
            self.synchronize()
            return float(start.elapsed_time(stop)) / 1e3

        return run

    def synchronize(self) -> None:
        self._stream.synchronize()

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


Device = Host


def open_device(name: str) -> Device:
    return Host() if name == "cpu" else Gpu(int(name))


def _driver_version() -> str:
    with suppress(OSError):
        if match := re.search(r"\d+\.\d+(\.\d+)?", Path("/proc/driver/nvidia/version").read_text()):
            return match[0]
    return ""
