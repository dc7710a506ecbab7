"""The JSON of a program's --plan."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelmark.names import Origin, case_of, parse
from kernelmark.reader import SCHEMA
from kernelmark.tool import ToolError

STANDARD_INPUT = Path("-")
_HOW = "write one with `bench_... --plan --benchmark_format=json`"
_ELEMENT_BYTES = {"fp16": 2, "bf16": 2, "fp32": 4, "int32": 4, "e4m3": 1, "e5m2": 1}
_SETTINGS = {
    "cache": ("cold", "warm", "weights"),
    "timer": ("batch", "single", "stream"),
    "power": ("rested", "sustained"),
}


@dataclass(frozen=True)
class Operand:
    name: str
    kind: str  # input, weight, output, in_out or table
    dtype: str
    rows: int
    cols: int
    touched_bytes: int
    values: dict[str, Any]

    @property
    def bytes(self) -> int:
        return self.rows * self.cols * _ELEMENT_BYTES[self.dtype]


@dataclass(frozen=True)
class Case:
    name: str  # Without an implementation.
    op: str
    axes: dict[str, Any]
    parameters: dict[str, float]
    operands: list[Operand]
    bytes: int
    flops: float
    calls: int
    is_ceiling: bool


@dataclass(frozen=True)
class Settings:
    cache: str
    timer: str
    power: str
    device: str  # A number, or "cpu".
    seed: int


@dataclass(frozen=True)
class Plan:
    context: dict[str, Any]
    settings: Settings
    cases: list[Case]
    implementations: set[str]  # The program's own.


def read(path: Path) -> Plan:
    try:
        document = json.loads(sys.stdin.buffer.read() if path == STANDARD_INPUT else path.read_bytes())
    except OSError as error:
        raise ToolError(f"{path}: cannot be read: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ToolError(f"{path}: is not JSON ({error}); {_HOW}") from error
    if not isinstance(document, dict) or not isinstance(document.get("cases"), list):
        raise ToolError(f'{path}: is no plan: it lacks the list "cases"; {_HOW}')
    try:
        context = dict(document["context"])
        if context["kernelmark_schema"] != SCHEMA:
            raise ValueError(
                f"it has kernelmark_schema {context['kernelmark_schema']}, and this release reads {SCHEMA}"
            )
        cases = {case.name: case for case in map(_case, document["cases"])}
        implementations = {entry["name"].rpartition("/")[2] for entry in document["cases"]}
        return Plan(context, _settings(context), list(cases.values()), implementations)
    except KeyError as error:
        raise ToolError(f"{path}: the plan lacks the key {error}; {_HOW}") from error
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ToolError(f"{path}: the plan is damaged: {error}") from error


def _settings(context: dict[str, Any]) -> Settings:
    for key, valid in _SETTINGS.items():
        if context[key] not in valid:
            raise ValueError(f"unknown {key} {context[key]!r}; valid: {', '.join(valid)}")
    device = str(context["device"])
    if device != "cpu" and not device.isdecimal():
        raise ValueError(f"the device {device!r} is neither a number nor cpu")
    return Settings(context["cache"], context["timer"], context["power"], device, int(context["seed"]))


def _case(entry: dict[str, Any]) -> Case:
    return Case(
        name=case_of(entry["name"]),
        op=str(entry["op"]),
        axes=dict(entry["axes"]),
        parameters={key: float(value) for key, value in entry["parameters"].items()},
        operands=[_operand(operand) for operand in entry["operands"]],
        bytes=int(entry["bytes"]),
        flops=float(entry["flops"]),
        calls=int(entry["calls"]),
        is_ceiling=entry.get("origin", named.origin if (named := parse(entry["name"])) else "") == Origin.CEILING,
    )


def _operand(entry: dict[str, Any]) -> Operand:
    name, dtype, rows, cols = str(entry["name"]), entry["dtype"], int(entry["rows"]), int(entry["cols"])
    if dtype not in _ELEMENT_BYTES or min(rows, cols) < 1:
        raise ValueError(f"the operand {name!r} is {rows} x {cols} of {dtype!r}")
    return Operand(name, str(entry["kind"]), dtype, rows, cols, int(entry["touched_bytes"]), dict(entry["values"]))
