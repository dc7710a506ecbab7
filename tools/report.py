#!/usr/bin/env python3
"""Result files as an HTML page, plots and a flat CSV: docs/report.md."""

from kernelmark import tool

if __name__ == "__main__":
    tool.require("jinja2", "matplotlib")
    from kernelmark.report.cli import main

    tool.run(main)
