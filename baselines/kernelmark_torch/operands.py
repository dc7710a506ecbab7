"""The copies of a case's operands, by the rules of docs/measurement.md."""

import math

import torch
from torch import Tensor

from kernelmark_torch.device import Device
from kernelmark_torch.plan import Case, Operand, Settings

Tensors = dict[str, Tensor]

DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32, "int32": torch.int32}
DTYPES |= {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}
_MAX_SETS = 256


class OperandSets:
    """Only what is read. PyTorch makes its own outputs."""

    def __init__(self, case: Case, settings: Settings, device: Device) -> None:
        self._settings, self._device = settings, device
        self._read = [operand for operand in case.operands if operand.kind != "output"]
        rotating = [operand.touched_bytes for operand in case.operands if self._rotates(operand)]
        cold_bytes, set_bytes = 8 * device.l2_bytes, max(1, sum(rotating))
        self.count = min(max(math.ceil(cold_bytes / set_bytes), 2), _MAX_SETS) if rotating else 1
        self.may_revisit = not rotating or self.count * set_bytes >= cold_bytes
        self.outputs_rotate = settings.cache == "cold"
        self.read_bytes = sum(operand.bytes for operand in self._read)

        self._generator = torch.Generator(device.where).manual_seed(settings.seed)
        self._copies = {op.name: [self._fill(op) for _ in range(self._copies_of(op))] for op in self._read}
        in_outs = (operand.name for operand in self._read if operand.kind == "in_out")
        self._originals = {name: [copy.clone() for copy in self._copies[name]] for name in in_outs}
        self._sweeper = torch.zeros(5 * device.l2_bytes // 4, device=device.where)

    def at(self, index: int) -> Tensors:
        return _pick(self._copies, index)

    def before_launch(self, index: int) -> Tensors:
        return self.at(index) | _pick(self._originals, index)

    def copy_constants(self, index: int) -> Tensors:
        """Of the operands that no launch may change."""
        return {name: tensor.clone() for name, tensor in self.at(index).items() if name not in self._originals}

    def restore_in_outs(self) -> None:
        for name, originals in self._originals.items():
            torch._foreach_copy_(self._copies[name], originals)

    def prepare_cache(self) -> None:
        """Clears it by reading, and then reads what is meant to be warm."""
        if self._settings.cache != "warm":
            # Compiled kernels load some operands as evict_last, and such lines outlast one clearing.
            for _ in range(1 if self.may_revisit else 8):
                self._sweeper.sum()
        for operand in self._read:
            if not self._rotates(operand) and not _is_sampled(operand):
                bits(self._copies[operand.name][0]).amax()

    def _rotates(self, operand: Operand) -> bool:
        if self._settings.cache == "cold":
            return operand.kind != "table"
        return self._settings.cache == "weights" and operand.kind == "weight"

    def _copies_of(self, operand: Operand) -> int:
        if not self._rotates(operand):
            return 1
        enough = math.ceil(64 * self._device.l2_bytes / operand.bytes)
        return min(self.count, enough) if _is_sampled(operand) else self.count

    def _fill(self, operand: Operand) -> Tensor:
        values, shape, dtype = operand.values, (operand.rows, operand.cols), DTYPES[operand.dtype]
        where, generator = self._device.where, self._generator
        if values["kind"] == "angles":
            return angles(operand.rows, operand.cols, values["theta"], where).to(dtype)
        if values["kind"] == "given":
            return torch.tensor(values["given"], dtype=dtype, device=where).view(shape)
        if values["kind"] == "shuffle":
            return torch.randperm(math.prod(shape), dtype=dtype, device=where, generator=generator).view(shape)
        low, high = values["low"], values["high"]
        if dtype == torch.int32:
            return torch.randint(int(low), int(high) + 1, shape, dtype=dtype, device=where, generator=generator)
        if values["kind"] == "split":
            unit = torch.empty(shape, device=where).uniform_(-1, 1, generator=generator)
            small = torch.randperm(unit.numel(), device=where, generator=generator).view(shape) < values["small"]
            least = low * (1 + 2**-6)
            return torch.where(small, unit * low, (unit.abs() * (high - least) + least).copysign(unit)).to(dtype)
        drawn_as = torch.float16 if dtype.itemsize == 1 else dtype
        tensor = torch.empty(shape, dtype=drawn_as, device=where).uniform_(low, high, generator=generator)
        if halvings := values["row_halvings"]:
            tensor /= 2 ** torch.randint(halvings + 1, (operand.rows, 1), device=where, generator=generator)
        return tensor.to(dtype)


def bits(tensor: Tensor) -> Tensor:
    """PyTorch can do little with FP8 but convert and multiply it."""
    return tensor.view(torch.uint8) if tensor.dtype.itemsize == 1 else tensor


def angles(positions: int, rotary: int, theta: float, where: torch.device) -> Tensor:
    """RoPE's table: each position's cosines, then its sines."""
    frequencies = theta ** -(torch.arange(0, rotary, 2, dtype=torch.float64, device=where) / rotary)
    turns = torch.outer(torch.arange(positions, dtype=torch.float64, device=where), frequencies)
    return torch.cat((turns.cos(), turns.sin()), dim=-1)


def _is_sampled(operand: Operand) -> bool:
    return operand.kind == "table" or (operand.kind != "in_out" and operand.touched_bytes < operand.bytes)


def _pick(copies: dict[str, list[Tensor]], index: int) -> Tensors:
    return {name: tensors[index % len(tensors)] for name, tensors in copies.items()}
