"""`core` is the C++ harness and the kernel library. _core.pyi describes it.

Whoever needs PyTorch too imports that first: both load cuBLASLt, and PyTorch works only with the copy that it brings.
"""

import sys

import kernelmark
from kernelmark import places
from kernelmark.tool import ToolError

kernelmark.__path__.append(str(places.programs() / "python"))  # Where a checkout's build leaves it.
try:
    import kernelmark._core as core
except ModuleNotFoundError as error:
    raise ToolError(
        f"kernelmark's compiled module was not built for {sys.executable}: "
        f"in the checkout, run `{sys.executable} -m pip install .`"
    ) from error
except ImportError as error:
    raise ToolError(f"kernelmark's compiled module does not load: {error}") from error

__all__ = ["core"]
