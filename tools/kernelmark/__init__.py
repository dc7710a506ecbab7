"""Microbenchmarks for the GPU kernels of LLMs: docs/python.md. Importing the package needs only Python itself."""

from kernelmark.definition import InOut, Input, Operand, Output, Weight, define
from kernelmark.rounding import precision

__all__ = ["VERSION", "InOut", "Input", "Operand", "Output", "Weight", "define", "precision"]

VERSION = "0.2.0"  # As in CMakeLists.txt.
