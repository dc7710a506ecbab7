"""Microbenchmarks for the GPU kernels of LLMs: docs/python.md. Importing the package needs only Python itself."""

import importlib
from types import ModuleType

from kernelmark.definition import InOut, Input, Operand, Output, Weight, define
from kernelmark.repacking import repacked
from kernelmark.rounding import precision

__all__ = ["VERSION", "InOut", "Input", "Operand", "Output", "Weight", "define", "precision", "repacked"]

VERSION = "0.2.0"  # As in CMakeLists.txt.


def __getattr__(name: str) -> ModuleType:
    """`kernelmark.ops` loads PyTorch, and so waits until it is used."""
    if name != "ops":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("kernelmark.ops")
