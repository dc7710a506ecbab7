"""The built-in ops' axes, which say whether a shape is one."""

import json
from collections.abc import Mapping

from kernelmark.harness import core
from kernelmark.workload.workload import Shape, Unfit

OPS = {op.name: op for ops in core.builtin_ops().values() for op in ops}

# Any op takes "tokens", as a label if it has no such axis.
AXES = {axis.name for op in OPS.values() for axis in op.axes} | {"tokens"}


def shape_of(op: str | None, dtype: str | None, given: Mapping[str, object]) -> Shape:
    """With the axes in the op's order, and spelt as in names. Raises Unfit."""
    if op is not None and op not in OPS:
        raise Unfit(f"there is no such op; valid: {', '.join(OPS)}")
    fitting = [each for each in ([OPS[op]] if op else OPS.values()) if each.axes and _takes(each, given)]
    if not fitting:
        wanted = f"{op} takes {', '.join(axis.name for axis in OPS[op].axes)}" if op else "no op takes these together"
        raise Unfit(f"it has the axes {', '.join(given) or '(none)'}, and {wanted}")
    try:
        plain = core.parse_dtype(dtype or "bf16")
        axes = {axis.name: _value(axis, given[axis.name]) for axis in fitting[0].axes if axis.name in given}
        fitting[0].require_case(json.dumps({"role": "case", "dtype": plain, "calls": 0, "axes": axes}))
    except core.InputError as error:
        raise Unfit(str(error)) from error
    tokens = {"tokens": str(given["tokens"])} if "tokens" in given else {}
    return Shape(op, plain, tuple((tokens | axes).items()))


def _takes(op: core.Op, given: Mapping[str, object]) -> bool:
    required = {axis.name for axis in op.axes if axis.required}
    return required <= given.keys() <= {axis.name for axis in op.axes} | {"tokens"}


def _value(axis: core.Axis, value: object) -> str:
    try:
        values = axis.parse(str(value))
    except core.InputError as error:
        raise Unfit(f"{axis.name}: {error}") from error
    if len(values) != 1:
        raise Unfit(f"{axis.name}: expected one value, not {value!r}")
    return values[0]
