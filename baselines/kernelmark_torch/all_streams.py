"""Outside a graph, a function may launch on streams of its own. These keep that work between the timer's events."""

import ctypes
import functools

import torch


def hold(event: torch.cuda.Event) -> None:
    """No stream starts new work before `event`."""
    if not _on_current_context("cuCtxWaitEvent", event):
        event.synchronize()


def join(scratch: torch.cuda.Event) -> None:
    """The current stream starts no new work before every stream has finished. `scratch` has been recorded before."""
    if _on_current_context("cuCtxRecordEvent", scratch):
        scratch.wait()
    else:
        torch.cuda.synchronize()


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _on_current_context(name: str, event: torch.cuda.Event) -> bool:
    """Calls a function that drivers have had since CUDA 12.5. False for an older one."""
    context = ctypes.c_void_p()
    function = getattr(_driver(), name, None)
    if function is None or _driver().cuCtxGetCurrent(ctypes.byref(context)) != 0:
        return False
    return bool(function(context, ctypes.c_void_p(event.cuda_event)) == 0)
