"""The ops that follow lm_head: kernels/include/kernelmark/logits.h."""

import math

import torch
from torch import Tensor

from kernelmark.harness import core
from kernelmark.ops.launch import FLOATS, INDICES, custom_op, expect, flat, in_place, launch, matrix, require


def _check_logits(logits: Tensor) -> None:
    expect("logits", logits, FLOATS, None, logits.device)
    require(logits.shape[-1] > 0, "logits must have a column")


def _sample_outputs(
    logits: Tensor,
    uniform: Tensor,
    temperature: Tensor | None = None,
    top_k: Tensor | None = None,
    top_p: Tensor | None = None,
    min_p: Tensor | None = None,
) -> Tensor:
    _check_logits(logits)
    most = core.kernels.MAX_SAMPLE_COLS
    require(logits.shape[-1] <= most, f"logits must have at most {most} columns")
    each_row = {"uniform": uniform, "temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    for name, tensor in each_row.items():
        if tensor is not None:
            expect(name, tensor, INDICES if name == "top_k" else [torch.float32], logits.shape[:-1], logits.device)
    return logits.new_empty(logits.shape[:-1], dtype=torch.int32)


@custom_op(_sample_outputs)
def sample(
    logits: Tensor,
    uniform: Tensor,
    temperature: Tensor | None = None,
    top_k: Tensor | None = None,
    top_p: Tensor | None = None,
    min_p: Tensor | None = None,
) -> Tensor:
    """A token id for each row, from its own random number in [0, 1) and its own filters."""
    ids = _sample_outputs(logits, uniform, temperature, top_k, top_p, min_p)
    if top_k is not None and top_k.dtype == torch.int64:
        top_k = top_k.clamp(0, logits.shape[-1]).int()
    each_row = flat(uniform), ids, *map(flat, (temperature, top_k, top_p, min_p))
    launch(core.kernels.sample, logits.device, logits.dtype, ids.numel(), logits.shape[-1], matrix(logits), *each_row)
    return ids


def _cross_entropy_outputs(
    logits: Tensor,
    targets: Tensor,
    grad_scale: Tensor | None = None,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    softcap: float = 0.0,
) -> Tensor:
    _check_logits(logits)
    expect("targets", targets, INDICES, logits.shape[:-1], logits.device)
    if grad_scale is not None:
        expect("grad_scale", grad_scale, [torch.float32], [1] * grad_scale.dim(), logits.device)
    require(-(2**31) <= ignore_index < 2**31, "ignore_index must fit 32 bits")
    require(0 <= label_smoothing <= 1, "label_smoothing must be from 0 to 1")
    require(0 <= softcap < math.inf, "softcap must be finite, and 0 or more")
    return logits.new_empty(logits.shape[:-1], dtype=torch.float32)


@custom_op(_cross_entropy_outputs, mutates=("logits",))
def cross_entropy(
    logits: Tensor,
    targets: Tensor,
    grad_scale: Tensor | None = None,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    softcap: float = 0.0,
) -> Tensor:
    """Each row's loss. The logits become its gradient, times the one number `grad_scale`."""
    loss = _cross_entropy_outputs(logits, targets, grad_scale, ignore_index, label_smoothing, softcap)
    with in_place(logits, matrix(logits)) as rows:
        tensors = rows, flat(targets.int()), loss, grad_scale
        options = ignore_index, label_smoothing, softcap
        if loss.numel() > 0:
            launch(core.kernels.cross_entropy, logits.device, logits.dtype, *rows.shape, *tensors, *options)
    return loss
