"""One implementation on one case. bench/harness/framework.h says when the harness calls each method."""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

import torch
from torch.utils.dlpack import from_dlpack

from kernelmark.harness import core
from kernelmark.pytorch.capture import Capture
from kernelmark.pytorch.guards import GuardedAllocations, Guards
from kernelmark.pytorch.tensors import poison, tensors_of
from kernelmark.run.case import Case
from kernelmark.run.implementation import Implementation, Launch, Tensors

Addresses = tuple[int, ...]

_HOLDING_MEMORY: set["Launcher"] = set()


class Launcher:
    def __init__(self, case: Case, implementation: Implementation, sample: core.OperandSet) -> None:
        self._case, self._is_users = case, implementation.is_users
        self._where = _use_stream(case, sample)
        self._bound: dict[Addresses, tuple[Tensors, Launch]] = {}
        # PyTorch would give a freed output to the next launch, whose writes would then never leave the L2. So what a
        # launch returns lives until the harness next uses the same output operands, and rotates just as they do.
        self._outputs: dict[Addresses, tuple[Tensors, Tensors]] = {}  # The operands, and what was returned.
        self._open_captures: list[Capture] = []  # One at most. Once it ends, the harness alone owns the graph.
        self._checking = False
        self._returned: list[torch.Tensor] = []  # During a check.
        self._guards: list[Guards] = []
        with declining():
            self._bind = implementation.build(case, self._where)
            self.counters = self._first_calls(sample)

    def bind(self, operands: core.OperandSet) -> Callable[[], None]:
        tensors, launch = self._launch_on(operands)
        slot = tuple(operands.address(operand.name) for operand in self._case.written)

        def visit() -> None:
            self._outputs.pop(slot, None)
            try:
                self._outputs[slot] = tensors, self._launch_checked(launch, tensors) if self._checking else launch()
            except (NotImplementedError, torch.OutOfMemoryError):
                with declining():  # Entered only now, because --timer=stream counts the host's time.
                    raise

        return visit

    def begin_capture(self) -> None:
        self._open_captures.append(Capture())

    def end_capture(self) -> Callable[[], None]:
        return self._open_captures.pop().end()

    def begin_check(self) -> None:
        self._checking, self._returned, self._guards = True, [], []

    def poison_outputs(self) -> None:
        for tensor in self._returned:
            poison(tensor)

    def end_check(self) -> None:
        guards = self._guards
        self._checking, self._returned, self._guards = False, [], []
        for each in guards:
            each.require_intact()

    def poison_held_outputs(self) -> None:
        for tensors, outputs in self._outputs.values():
            for output in _outside(tensors, outputs).values():
                poison(output)

    def deliver_held_outputs(self) -> None:
        seen = set()
        for tensors, outputs in self._outputs.values():
            for name, output in _outside(tensors, outputs).items():
                if (name, output.data_ptr()) in seen:
                    raise core.WrongResult(
                        f"it returns one buffer as {name} for every operand set, so its writes never leave the L2; "
                        f"take {name} as a parameter and fill it, or return a new tensor"
                    )
                seen.add((name, output.data_ptr()))
            _deliver(tensors, outputs)

    def forget_values(self) -> None:
        self._bound.clear()

    def release(self) -> None:
        self._checking = False
        for held in (self._bound, self._outputs, self._returned, self._guards):
            held.clear()

    def _launch_on(self, operands: core.OperandSet) -> tuple[Tensors, Launch]:
        key = tuple(operands.address(operand.name) for operand in self._case.operands)
        if key not in self._bound:
            _HOLDING_MEMORY.add(self)
            _use_stream(self._case, operands)
            tensors = tensors_of(self._case, operands)
            with declining():
                self._bound[key] = tensors, self._bind(tensors)
        return self._bound[key]

    def _launch_checked(self, launch: Launch, tensors: Tensors) -> Tensors:
        """Leaves the results in the harness's operands."""
        allocations = GuardedAllocations(self._where)
        with allocations if self._is_users else nullcontext():
            outputs = launch()
        self._guards += allocations.guards(outputs)
        self._returned += _deliver(tensors, outputs)
        return outputs

    def _first_calls(self, sample: core.OperandSet) -> dict[str, float]:
        start = time.perf_counter()
        first = self._memory_of(sample)
        seconds = time.perf_counter() - start
        later = self._memory_of(sample)
        return {"compile_s": seconds, "peak_MB": first / 1e6, "memory_MB": later / 1e6}

    def _memory_of(self, operands: core.OperandSet) -> int:
        """Of one launch: the operands that it uses, and the most that it allocates, which only a GPU counts."""
        on_gpu = self._where.type == "cuda"
        if on_gpu:
            torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated() if on_gpu else 0
        tensors, launch = self._launch_on(operands)
        filled = {name for name, output in launch().items() if _is_operand(output, tensors[name])}
        used = sum(tensors[o.name].nbytes for o in self._case.operands if o.is_read or o.name in filled)
        if not on_gpu:
            return used
        torch.cuda.synchronize()
        return used + torch.cuda.max_memory_allocated() - before


def _outside(tensors: Tensors, outputs: Tensors) -> Tensors:
    """The outputs that lie in no operand's memory."""
    own = {tensor.untyped_storage().data_ptr() for tensor in tensors.values()}
    return {name: each.detach() for name, each in outputs.items() if each.untyped_storage().data_ptr() not in own}


def _deliver(tensors: Tensors, outputs: Tensors) -> list[torch.Tensor]:
    """Copies the outputs that are not yet in their operands there, and returns what it copied from."""
    outside = _outside(tensors, outputs)
    # An output may be returned in the memory of another operand, which is then read before any is overwritten.
    sources = {
        name: outside[name] if name in outside else each.detach().clone()
        for name, each in outputs.items()
        if not _is_operand(each, tensors[name])
    }
    for name, source in sources.items():
        tensors[name].copy_(source)
    return list(sources.values())


def _is_operand(output: torch.Tensor, operand: torch.Tensor) -> bool:
    strides = zip(operand.shape, output.stride(), operand.stride(), strict=True)
    return output.data_ptr() == operand.data_ptr() and all(size == 1 or a == b for size, a, b in strides)


@contextmanager
def declining() -> Iterator[None]:
    """Turns what is no fault of a kernel's into a named skip."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise core.Declined("too large: PyTorch ran out of memory") from error
    except NotImplementedError as error:
        raise core.Declined(str(error).strip().partition("\n")[0] or "it declines this case") from error


def release_all() -> None:
    """The harness has left a case, whose operands are gone."""
    if not _HOLDING_MEMORY:
        return
    while _HOLDING_MEMORY:
        _HOLDING_MEMORY.pop().release()
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()  # Else a later shape is served by code that was made for an earlier one, or by none.
    gc.collect()
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        with suppress(RuntimeError):  # The harness reports a GPU that has become unusable.
            torch.cuda.set_stream(torch.cuda.default_stream())
            torch.cuda.empty_cache()


def _use_stream(case: Case, operands: core.OperandSet) -> torch.device:
    """Makes the harness's stream PyTorch's current one, and returns its device."""
    if not operands.stream:
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise core.Declined(f"PyTorch {torch.__version__} cannot use this GPU")
    where = from_dlpack(operands.memory(case.operands[0].name)).device
    torch.cuda.set_stream(torch.cuda.ExternalStream(operands.stream, device=where))  # type: ignore[no-untyped-call]
    return where
