"""Runs the command `kernelmark` from the checkout."""

import os
import sys

from programs import JSON, QUICK, ROOT, by_implementation, run, strict_json
from torch_baseline import PYTHON

IMPORTABLE = {"PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT / "tools"), os.environ.get("PYTHONPATH")]))}

# As `python -m kernelmark`, where PyTorch is not installed.
_WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from kernelmark.cli import main; main()"


def kernelmark(*arguments, env=None, **options):
    return run(PYTHON, "-m", "kernelmark", *map(str, arguments), env=IMPORTABLE | (env or {}), **options)


def without_torch(*arguments, **options):
    return run(sys.executable, "-c", _WITHOUT_TORCH, *map(str, arguments), env=IMPORTABLE, **options)


def document_of(*arguments, **options):
    return strict_json(kernelmark("run", *arguments, QUICK, JSON, **options).stdout)


def rows_of(*arguments, **options):
    return by_implementation(document_of(*arguments, **options)["benchmarks"])


def impls(module, *functions):
    return [f"--impl={function}={module}:{function}" for function in functions]
