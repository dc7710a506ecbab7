"""Checks and times one implementation on one case, by the method of docs/measurement.md."""

import functools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch._functorch.config
from torch.nn.attention import SDPBackend, sdpa_kernel

from kernelmark_torch.check import Errors, WrongResult
from kernelmark_torch.device import Call, CaptureError, Device, Timed
from kernelmark_torch.op import Op, Wrap
from kernelmark_torch.operands import OperandSets, Tensors, bits
from kernelmark_torch.own_function import OwnFunction
from kernelmark_torch.plan import Case, Settings

Implementation = Wrap | OwnFunction

IMPLEMENTATIONS: dict[str, Wrap] = {
    "torch": lambda function: function,
    "torch_compile": lambda function: torch.compile(function, dynamic=False, fullgraph=True),
    "torch_cudnn": lambda function: sdpa_kernel(SDPBackend.CUDNN_ATTENTION)(function),
    "torch_flash": lambda function: sdpa_kernel(SDPBackend.FLASH_ATTENTION)(function),
}

_BATCHES = 6
_BATCH_SECONDS = 2e-3
_MAX_LAUNCHES = 1024
_MAX_LONE_LAUNCHES = 16
_REST_PER_SECOND_RUN = 2
_WARM_UP_SECONDS = 3


@dataclass(frozen=True)
class Measurement:
    repetitions: list[list[float]]  # For each, the seconds of one launch in each batch.
    launches: int  # In a batch.
    counters: dict[str, float]


def measure(
    case: Case, op: Op, how: Implementation, settings: Settings, device: Device, repetitions: int
) -> Measurement:
    torch.compiler.reset()  # Else a later shape is served by code that was made for an earlier one, or by none.
    torch._functorch.config.donated_buffer = False  # A backward pass must be able to run twice.
    run = _Run(case, op, how, settings, device)
    counters = run.first_calls()
    counters |= run.check()
    launches = run.choose_launches()
    batch = run.batch(launches)
    warm_at = time.monotonic() + (_WARM_UP_SECONDS if settings.power == "sustained" else 0)
    batch()  # The first run of a graph uploads it.
    while time.monotonic() < warm_at:
        batch()
    seconds = [[batch() for _ in range(_BATCHES)] for _ in range(repetitions)]
    return Measurement(seconds, launches, counters | {"sm_mhz": device.sm_mhz()})


@contextmanager
def _nan_in_new_tensors(wanted: bool) -> Iterator[None]:
    """Else a function that writes nothing could inherit a right result with its memory."""
    torch.use_deterministic_algorithms(wanted, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


class _Run:
    def __init__(self, case: Case, op: Op, how: Implementation, settings: Settings, device: Device) -> None:
        self._case, self._op, self._settings, self._device = case, op, settings, device
        self._sets = OperandSets(case, settings, device)
        self._as_graph = settings.timer == "batch" and device.on_gpu
        self._checked_sets = sorted({0, self._sets.count - 1})
        self._is_own = isinstance(how, OwnFunction)
        self._reference = (self._is_own and op.strict_reference) or op.reference
        self._inputs = {index: self._sets.copy_constants(index) for index in self._checked_sets if self._is_own}
        bind = how.build(case, device.where) if isinstance(how, OwnFunction) else op.build(case, how)
        self._launch_on = functools.cache(lambda index: bind(self._sets.at(index)))
        # PyTorch would give a freed output to the next launch, whose writes would then never leave the L2. So a set's
        # outputs live until its next visit.
        self._outputs: dict[int, Tensors] = {}

    def first_calls(self) -> dict[str, float]:
        self._device.synchronize()
        start = time.perf_counter()
        peak = self._device.peak_bytes(lambda: self._launch_on(0)())
        compile_seconds = time.perf_counter() - start
        settled = self._device.peak_bytes(self._launch_on(0))
        for index in range(self._sets.count):
            self._launch_on(index)
        held = self._sets.read_bytes
        return {"compile_s": compile_seconds, "peak_MB": (held + peak) / 1e6, "memory_MB": (held + settled) / 1e6}

    def check(self) -> dict[str, float]:
        """The first and the last set, each in the way that it will be timed."""
        try:
            return self._check(self._as_graph)
        except WrongResult as in_graph:
            if not self._as_graph:
                raise
            # A launch on another stream is no error to CUDA: it runs at once, and is missing from the graph.
            self._check(as_graph=False)
            raise CaptureError(f"it is right when launched directly, but from a graph {in_graph}") from in_graph

    def _check(self, as_graph: bool) -> dict[str, float]:
        errors = Errors()
        for index in self._checked_sets:
            self._outputs.clear()
            run = self._record(index, 1, as_graph)
            self._device.synchronize()
            for output in self._outputs.get(self._slot(index), {}).values():  # A graph has made them, and not run.
                output.fill_(torch.nan)
            self._sets.restore_in_outs()
            with _nan_in_new_tensors(self._is_own):
                run()
            for name, original in self._inputs.get(index, {}).items():
                if not torch.equal(bits(self._sets.at(index)[name]), bits(original)):
                    raise WrongResult(f"changed its input {name}")
            outputs = self._outputs[self._slot(index)]
            reference = self._reference(self._case, outputs | self._sets.before_launch(index))
            errors.compare(outputs, reference, self._op.precision)
        return errors.counters()

    def choose_launches(self) -> int:
        count = self._sets.count
        one_visit = count if count > 1 else 8
        if self._settings.timer == "single":
            return min(one_visit, _MAX_LONE_LAUNCHES)
        if not self._sets.may_revisit:
            return one_visit
        visits = round(_BATCH_SECONDS / (self.batch(one_visit)() * count))
        return count * max(1, min(visits, _MAX_LAUNCHES // count))

    def batch(self, launches: int) -> Timed:
        """It returns the seconds of one launch."""
        self._outputs.clear()
        together = 1 if self._settings.timer == "single" else launches
        sequences = [self._record(first, together, self._as_graph) for first in range(0, launches, together)]

        def run() -> float:
            self._sets.restore_in_outs()
            seconds = 0.0
            for sequence in sequences:
                self._sets.prepare_cache()
                if self._settings.timer == "stream":  # Behind queued work the host would get a head start.
                    self._device.synchronize()
                seconds += sequence()
            if self._settings.power == "rested" and self._device.on_gpu:
                time.sleep(_REST_PER_SECOND_RUN * seconds)
            return seconds / launches

        return run

    def _slot(self, index: int) -> int:
        return index if self._sets.outputs_rotate else 0

    def _record(self, first: int, count: int, as_graph: bool) -> Timed:
        def visit(index: int) -> None:
            self._outputs.pop(self._slot(index), None)
            self._outputs[self._slot(index)] = self._launch_on(index)()

        calls: list[Call] = [functools.partial(visit, (first + i) % self._sets.count) for i in range(count)]
        return self._device.record(calls, as_graph)
