"""Runs baselines/pytorch.py, under the interpreter that KERNELMARK_TORCH_PYTHON names, or else this one."""

import os
import sys

from programs import JSON, ROOT, run, strict_json

PYTHON = os.environ.get("KERNELMARK_TORCH_PYTHON", sys.executable)
SCRIPT = ROOT / "baselines" / "pytorch.py"


def plan_of(program, *flags):
    return run(program, *flags, "--plan", JSON).stdout


def baseline(plan, *flags, **options):
    return strict_json(run(PYTHON, SCRIPT, "-", JSON, *flags, input=plan, **options).stdout)
