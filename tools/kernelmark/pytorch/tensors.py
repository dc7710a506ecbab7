"""The harness's operands as tensors, which share their memory."""

import torch
from torch.utils.dlpack import from_dlpack

from kernelmark.harness import core
from kernelmark.run.case import Case
from kernelmark.run.implementation import Tensors

DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32, "int32": torch.int32}
DTYPES |= {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2, "uint8": torch.uint8}


def dtype_name(dtype: torch.dtype) -> str:
    """As the harness spells it, if it has it."""
    return next((name for name, each in DTYPES.items() if each == dtype), str(dtype))


def tensors_of(case: Case, operands: core.OperandSet) -> Tensors:
    def view(name: str, dtype: str, rows: int, cols: int) -> torch.Tensor:
        return from_dlpack(operands.memory(name)).view(DTYPES[dtype]).view(rows, operands.stride(name))[:, :cols]

    return {o.name: view(o.name, o.dtype, o.rows, o.cols) for o in case.operands}


def poison(tensor: torch.Tensor) -> None:
    tensor.fill_(torch.nan if tensor.is_floating_point() else -1)
