"""An implementation of one op, written with PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernelmark.rounding import Precision
from kernelmark.run.case import Case

if TYPE_CHECKING:
    import torch

    from kernelmark import _core

Tensors = dict[str, "torch.Tensor"]  # Matrices, by their operands' names.

# One launch on one operand set. It returns the outputs, which may be the set's own tensors or new ones.
Launch = Callable[[], Tensors]
Bind = Callable[[Tensors], Launch]

# It may raise NotImplementedError to skip the case, and so may the first launch.
Build = Callable[[Case, "torch.device"], Bind]


@dataclass
class Implementation:
    """_core.pyi says what the harness makes of each field."""

    name: str
    build: Build
    precision: Precision
    is_users: bool = False
    refusal: str | None = None
    checked_as: str | None = None
    serves: Callable[[Case], bool] = lambda _case: True
    prepares_from_values: bool = False

    def applies(self, case: str) -> bool:
        return self.serves(Case.parse(case))

    def prepare(self, case: str, sample: "_core.OperandSet") -> "_core.Launcher":
        from kernelmark.pytorch.launcher import Launcher

        return Launcher(Case.parse(case), self, sample)
