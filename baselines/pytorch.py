#!/usr/bin/env python3
"""Times PyTorch on the cases of a program's --plan: docs/pytorch.md."""

import importlib.util
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))

from kernelmark import tool

if __name__ == "__main__":
    if importlib.util.find_spec("torch") is None:
        tool.say("error: this baseline needs PyTorch: run `pip install torch`")
        sys.exit(tool.Exit.BAD_INPUT)
    from kernelmark_torch.cli import main

    tool.run(main)
