"""Other libraries' kernels, as implementations. Each module here has `implementations(op)`."""

import importlib
import importlib.metadata
from contextlib import suppress

from kernelmark.run.implementation import Implementation
from kernelmark.tool import ToolError

# By name, the package to install.
_PACKAGES = {"torch": "torch", "liger": "liger-kernel", "flashinfer": "flashinfer-python"}
NAMES = tuple(_PACKAGES)


def parse(lists: list[str]) -> list[str]:
    """From the values of --peer."""
    names = list(dict.fromkeys(name.strip().lower() for each in lists for name in each.split(",")))
    for name in names:
        if name not in NAMES:
            raise ToolError(f"--peer: unknown peer {name!r}; valid: {', '.join(NAMES)}")
    return names


def implementations(peer: str, op: str) -> list[Implementation]:
    return list(importlib.import_module(f"{__name__}.{peer}").implementations(op))


def context(peer: str) -> dict[str, str]:
    """For the results."""
    with suppress(importlib.metadata.PackageNotFoundError):
        return {f"{peer}_version": importlib.metadata.version(_PACKAGES[peer])}
    return {}
