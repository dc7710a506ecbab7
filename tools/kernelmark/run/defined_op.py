"""A user's Definition, as the harness wants it: see Definition in _core.pyi."""

import inspect
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from kernelmark.definition import Definition, Operand, Sizes
from kernelmark.harness import core
from kernelmark.names import SETTINGS
from kernelmark.pytorch import reference
from kernelmark.pytorch.tensors import DTYPES, dtype_name
from kernelmark.rounding import Precision
from kernelmark.run.case import Case, Shapes
from kernelmark.run.implementation import Bind, Implementation
from kernelmark.run.own_function import OwnFunction
from kernelmark.run.user_code import describe
from kernelmark.tool import ToolError

# In the case's own dtype, the reference rounds after each of its steps.
_EAGER = Precision(roundings=8, sums_in_output=16)
_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")
_MAX_OPERANDS = 64  # The harness has that many seeds.


class DefinedOp:
    def __init__(self, definition: Definition, builtin: Mapping[str, core.Op]) -> None:
        self._definition = definition
        self.name, self.hard_values = definition.name, definition.hard_values
        self.axes = list(inspect.signature(definition.operands).parameters)
        self._reference = OwnFunction("torch", definition.reference)
        for name in [self.name, *self.axes]:
            if not _NAME.fullmatch(name):
                raise ToolError(f"{self.name}: {name!r} cannot name an op or an axis, which take a-z, 0-9 and _")
        if reserved := [axis for axis in self.axes if axis in (*SETTINGS, "tp", "op", "dtype")]:
            raise ToolError(f"{self.name}: an axis cannot be called {reserved[0]!r}, which a case has already")
        shapes = definition.shapes
        self.like = self._find_like(shapes, builtin) if isinstance(shapes, str) else None
        try:
            given = [] if isinstance(shapes, str) or callable(shapes) else shapes
            self.given_shapes = [self._in_order(sizes) for sizes in given]
        except (TypeError, ValueError) as error:
            raise ToolError(f"{self.name}: shapes: {error}") from error

    def model_shapes(self, model: core.Model, tokens: int) -> list[tuple[str, list[int], int]]:
        if not callable(self._definition.shapes):
            return []
        with self._as_bad_input("shapes"):
            by_role = self._definition.shapes(model, tokens)
            return [(str(role), self._in_order(sizes), 0) for role, sizes in by_role.items()]

    def problem(self, axes: str, dtype: str) -> str:
        sizes = json.loads(axes)
        with self._as_bad_input("operands"):
            operands = [_describe(name, spec, dtype) for name, spec in self._specs(sizes).items()]
            self._require_reference_of(operands, sizes)
        with self._as_bad_input("flops"):
            flops = float(_call_with(self._definition.flops, sizes)) if self._definition.flops else 0
            described = {"operands": operands, "flops": flops, "parameters": self._definition.parameters}
            return json.dumps(described, allow_nan=False)

    def shapes(self, case: Case) -> Shapes:
        return {name: spec.shape for name, spec in self._specs(case.axes).items()}

    def expect(self, case: str, operands: core.OperandSet, checker: core.Checker) -> None:
        parsed = Case.parse(case)
        reference.expect(self._reference, parsed, self.shapes(parsed), operands, checker)

    def eager(self) -> Implementation:
        """The row `torch`, which speedups are against."""

        def build(case: Case, _where: torch.device) -> Bind:
            return reference.bind_eagerly(self._reference, case, self.shapes(case))

        return Implementation("torch", build, _EAGER)

    def _find_like(self, name: str, builtin: Mapping[str, core.Op]) -> core.Op:
        valid = {key: op for key, op in builtin.items() if not op.is_ceiling}
        if name not in valid:
            raise ToolError(f"{self.name}: shapes={name!r} is no built-in op; valid: {', '.join(valid)}")
        theirs = [axis.name for axis in valid[name].axes]
        if not set(self.axes) <= set(theirs):
            raise ToolError(f"{self.name}: with shapes={name!r}, its operands may take only {', '.join(theirs)}")
        return valid[name]

    def _in_order(self, sizes: Sizes) -> list[int]:
        fits = isinstance(sizes, Mapping) and sizes.keys() == set(self.axes)
        if not fits or not all(type(size) is int and 0 < size < 2**50 for size in sizes.values()):
            raise ValueError(f"expected a dict with a whole number from 1 for each of {self.axes}, not {sizes!r}")
        return [sizes[axis] for axis in self.axes]

    def _specs(self, sizes: Sizes) -> Mapping[str, Operand]:
        specs = _call_with(self._definition.operands, sizes)
        if not isinstance(specs, Mapping) or not all(isinstance(spec, Operand) for spec in specs.values()):
            raise TypeError("expected a dict of Input, Weight, Output and InOut")
        return specs

    def _require_reference_of(self, operands: list[dict[str, Any]], sizes: Sizes) -> None:
        if len(operands) > _MAX_OPERANDS:
            raise ValueError(f"over the limit of {_MAX_OPERANDS}")
        described = {"op": self.name, "dtype": "", "axes": sizes, "operands": operands}
        case = Case.of(described | {"parameters": self._definition.parameters})
        if not case.written:
            raise ValueError("none is an Output or an InOut")
        takes_an_output = any(not o.is_read and o.name in self._reference.parameters for o in case.operands)
        if takes_an_output or not self._reference.serves(case):
            raise ValueError(f"the reference must take {[o.name for o in case.read]}, and beyond them only numbers")

    @contextmanager
    def _as_bad_input(self, part: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The user's code ran.
            raise core.InputError(f"the {part} of {self.name}: {describe(error)}") from error


def _call_with(function: Callable[..., Any], sizes: Sizes) -> Any:
    return function(**{name: sizes[name] for name in inspect.signature(function).parameters if name in sizes})


def _describe(name: str, spec: Operand, usual: str) -> dict[str, Any]:
    dtype = dtype_name(spec.dtype) if isinstance(spec.dtype, torch.dtype) else spec.dtype or usual
    if dtype not in DTYPES:
        raise ValueError(f"{name} has the dtype {spec.dtype!r}; valid: {', '.join(DTYPES)}")
    rows, cols = math.prod(spec.shape[:-1]), spec.shape[-1]
    return {"name": name, "kind": spec.kind, "dtype": dtype, "rows": rows, "cols": cols, "values": spec.values}
