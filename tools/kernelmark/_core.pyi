"""The module that bench/python builds. A case passes as the JSON that --plan prints."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from kernelmark.rounding import Precision

class Declined(Exception):
    """Skips a row."""

class WrongResult(Exception):
    """Fails a row."""

class OutOfRange(Exception):
    """From a Checker: ends a pass on hard values, and fails nothing."""

class InputError(Exception):
    """Ends a run with exit code 2."""

class OperandSet:
    """One copy of a case's operands, which is valid until Hooks.after_case()."""

    @property
    def stream(self) -> int:
        """0 on the host."""
    def memory(self, name: str) -> Any:
        """Its bytes, as a DLPack capsule."""
    def stride(self, name: str) -> int: ...
    def address(self, name: str) -> int: ...

class Checker:
    def expect(self, output: str, depth: int, expected: Any) -> None:
        """`expected` is float64 [elements, 2]: each value, and the sum of the magnitudes of its terms."""
    def expect_exactly(self, output: str, expected: Any) -> None: ...

class Launcher(Protocol):
    """bench/harness/framework.h says when each method is called."""

    counters: dict[str, float]
    def bind(self, operands: OperandSet) -> Callable[[], None]: ...
    def begin_capture(self) -> None: ...
    def end_capture(self) -> Callable[[], None]: ...
    def begin_check(self) -> None: ...
    def poison_outputs(self) -> None: ...
    def end_check(self) -> None: ...
    def forget_values(self) -> None: ...
    def poison_held_outputs(self) -> None: ...
    def deliver_held_outputs(self) -> None: ...

class Implementation(Protocol):
    name: str
    precision: Precision
    is_users: bool
    refusal: str | None  # Why every case is skipped.
    checked_as: str | None  # A built-in implementation whose check it shares, in place of the op's.
    prepares_from_values: bool  # Binding an operand set reads its values, so the check binds it anew for others.
    def applies(self, case: str) -> bool: ...
    def prepare(self, case: str, sample: OperandSet) -> Launcher: ...

class Model:
    """The sizes of one rank."""

    name: str
    layers: int
    hidden: int
    heads: int
    kv_heads: int
    head_dim: int
    intermediate: int
    vocab: int
    tp: int

class Definition(Protocol):
    name: str
    axes: list[str]
    given_shapes: list[list[int]]
    hard_values: bool  # Whether the check may guess passes for it.
    def model_shapes(self, model: Model, tokens: int) -> list[tuple[str, list[int], int]]:
        """Each role, its sizes and its calls."""
    def problem(self, axes: str, dtype: str) -> str:
        """JSON of the operands, flops and parameters."""
    def expect(self, case: str, operands: OperandSet, checker: Checker) -> None: ...

class Axis:
    name: str
    words: list[str]
    required: bool
    def parse(self, text: str) -> list[str]:
        """The values of a list or a range, as names spell them."""

class Op:
    name: str
    axes: list[Axis]
    is_ceiling: bool
    def add(self, implementation: Implementation) -> None: ...
    def require_case(self, case: str) -> None:
        """Raises InputError for a shape that makes no sense."""

class StoredPlan:
    def add(self, op: Op, name: str, case: str, implementations: Sequence[Implementation]) -> None: ...
    def skip(self, name: str, reason: str) -> None: ...

class Hooks(Protocol):
    """See bench/harness/embedding.h."""

    input_files: list[tuple[str, str]]
    yardsticks: Mapping[str, tuple[float, float]]
    @property
    def context(self) -> str: ...
    def after_plan(self) -> None: ...
    def after_case(self) -> None: ...
    def on_row(self, name: str, seconds: float, error: str | None) -> None: ...

def builtin_ops() -> dict[str, list[Op]]:
    """New copies, by family."""

def define_op(definition: Definition, like: Op | None) -> Op: ...
def name_part(text: str) -> str: ...
def parse_dtype(text: str) -> str: ...
def run(
    executable: str, arguments: Sequence[str], ops: Sequence[Op], hooks: Hooks, stored: StoredPlan | None = None
) -> int:
    """As a program's main()."""

kernels: Any  # See bench/python/kernels.cpp.
