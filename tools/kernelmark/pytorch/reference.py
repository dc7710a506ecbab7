"""The reference of an op that Python defines: in float64 for the check, and as it is for the row `torch`."""

import torch
from torch import Tensor

from kernelmark.harness import core
from kernelmark.pytorch.calling import arguments_for, by_name
from kernelmark.pytorch.launcher import declining
from kernelmark.pytorch.tensors import DTYPES, tensors_of
from kernelmark.run.case import Case, Shapes
from kernelmark.run.implementation import Bind, Launch, Tensors
from kernelmark.run.own_function import OwnFunction

_PROBES = 3
_NUDGE = 2.0**-24  # Also seen by a reference that drops to fp32 on its way.
_STEEPEST = 2.0**12  # Over an output's usual size. What moves more has jumped, as at a tie, and has no slope.


def expect(
    reference: OwnFunction, case: Case, shapes: Shapes, operands: core.OperandSet, checker: core.Checker
) -> None:
    tensors = tensors_of(case, operands)
    inputs = {operand.name: tensors[operand.name] for operand in case.read}
    depth = max((size for name in inputs for size in shapes[name]), default=1)
    with declining(), torch.no_grad():
        values = _evaluate(reference, case, shapes, {name: _widened(each) for name, each in inputs.items()})
        slopes = _slopes(reference, case, shapes, inputs, values)
        for name, value in values.items():
            # By Cauchy-Schwarz, the magnitudes of `depth` terms sum to at most sqrt(depth) times their norm.
            terms = torch.maximum(depth**0.5 * slopes[name], value.abs())
            expected = torch.stack((value, terms), dim=-1).view(-1, 2)
            if tensors[name].is_floating_point():
                checker.expect(name, depth, expected)
            else:
                checker.expect_exactly(name, expected)


def bind_eagerly(reference: OwnFunction, case: Case, shapes: Shapes) -> Bind:
    """PyTorch computes nothing in FP8, so such inputs are first converted to the case's dtype."""

    def bind(t: Tensors) -> Launch:
        def launch() -> Tensors:
            inputs = {o.name: t[o.name] for o in case.read}
            inputs = {name: x.to(DTYPES[case.dtype]) if x.dtype.itemsize == 1 else x for name, x in inputs.items()}
            return {name: y.to(t[name].dtype) for name, y in _call(reference, case, shapes, inputs).items()}

        return launch

    return bind


def _widened(tensor: Tensor) -> Tensor:
    """A copy, which the reference may change."""
    return tensor.double() if tensor.is_floating_point() else tensor.clone()


def _call(reference: OwnFunction, case: Case, shapes: Shapes, inputs: Tensors) -> Tensors:
    arguments = arguments_for(reference.parameters, case, shapes, inputs)
    outputs = arguments | by_name(reference.function(**arguments), case.written)
    for operand in case.written:
        found = outputs.get(operand.name)
        if not isinstance(found, Tensor) or found.numel() != operand.rows * operand.cols:
            gave = tuple(found.shape) if isinstance(found, Tensor) else type(found).__name__
            raise core.WrongResult(f"the op's reference gave {gave} for {operand.name}, not {shapes[operand.name]}")
    return {operand.name: outputs[operand.name].reshape(operand.rows, operand.cols) for operand in case.written}


def _evaluate(reference: OwnFunction, case: Case, shapes: Shapes, inputs: Tensors) -> Tensors:
    return {name: output.double() for name, output in _call(reference, case, shapes, inputs).items()}


def _slopes(reference: OwnFunction, case: Case, shapes: Shapes, inputs: Tensors, values: Tensors) -> Tensors:
    """For each output element, the norm of its terms: how far it moves when every input moves by a random share."""
    where = next(iter(values.values())).device
    generator = torch.Generator(where).manual_seed(0)

    def nudged(tensor: Tensor) -> Tensor:
        wide = _widened(tensor)
        if not wide.is_floating_point():
            return wide
        return wide.mul_(torch.empty_like(wide).normal_(1, _NUDGE, generator=generator))

    squares = {name: torch.zeros_like(value) for name, value in values.items()}
    for _ in range(_PROBES):
        moved = _evaluate(reference, case, shapes, {name: nudged(each) for name, each in inputs.items()})
        for name, value in values.items():
            slope = (moved[name] - value) / _NUDGE
            squares[name] += torch.where(slope.abs() <= _STEEPEST * value.square().mean().sqrt(), slope, 0).square()
    # A few probes may all happen to cancel at one element, so its row gives it a floor.
    return {
        name: (torch.maximum(each, each.mean(-1, keepdim=True) / 256) / _PROBES).sqrt()
        for name, each in squares.items()
    }
