#!/usr/bin/env python3
"""Times PyTorch on the cases of a program's --plan: docs/pytorch.md."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))

from kernelmark import cli

if __name__ == "__main__":
    cli.pytorch()
