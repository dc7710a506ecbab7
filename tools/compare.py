#!/usr/bin/env python3
"""The regression gate: docs/compare.md."""

from kernelmark import tool

if __name__ == "__main__":
    tool.require("scipy")
    from kernelmark.compare.cli import main

    tool.run(main)
