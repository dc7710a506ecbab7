"""A case, as the harness describes it."""

import json
from dataclasses import dataclass
from typing import Any

# The harness has only matrices. Functions get these operands of the built-in ops with one dimension.
_VECTORS = {"weight", "dw", "positions", "lengths", "q_starts", "sinks", "slots", "a_log", "dt_bias"}
_VECTORS |= {"norm_weight", "q_norm", "k_norm", "v_norm"}
_VECTORS |= {"uniform", "temperature", "top_k", "top_p", "min_p", "token_ids", "targets", "grad_scale", "loss"}

Shapes = dict[str, tuple[int, ...]]  # By operand.


@dataclass(frozen=True)
class Operand:
    name: str
    kind: str  # input, weight, output, in_out or table
    dtype: str
    rows: int
    cols: int

    @property
    def is_read(self) -> bool:
        return self.kind != "output"

    @property
    def is_written(self) -> bool:
        return self.kind in ("output", "in_out")


@dataclass(frozen=True)
class Case:
    op: str
    dtype: str
    axes: dict[str, Any]
    parameters: dict[str, float]
    operands: list[Operand]
    features: tuple[str, ...] = ()  # The axes and operands that a function must name to get the case.

    @staticmethod
    def parse(text: str) -> "Case":
        return Case.of(json.loads(text))

    @staticmethod
    def of(entry: dict[str, Any]) -> "Case":
        operands = [Operand(o["name"], o["kind"], o["dtype"], o["rows"], o["cols"]) for o in entry["operands"]]
        features = tuple(entry.get("features", ()))
        return Case(entry["op"], entry["dtype"], dict(entry["axes"]), dict(entry["parameters"]), operands, features)

    @property
    def read(self) -> list[Operand]:
        return [operand for operand in self.operands if operand.is_read]

    @property
    def written(self) -> list[Operand]:
        return [operand for operand in self.operands if operand.is_written]

    @property
    def must_be_named(self) -> list[str]:
        """By a function that is to run on this case."""
        return list(dict.fromkeys([*(operand.name for operand in self.read), *self.features]))

    @property
    def numbers(self) -> dict[str, Any]:
        """What a function may ask for by name, beside the operands."""
        return self.axes | self.parameters | {"op": self.op}

    def shapes(self) -> Shapes:
        return {o.name: (o.cols,) if o.name in _VECTORS else (o.rows, o.cols) for o in self.operands}
