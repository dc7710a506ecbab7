"""Python's side of one run of the harness."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelmark.harness import core
from kernelmark.run.own_function import OwnFunction, first_misfit


@dataclass
class Hooks:
    """_core.pyi says when the harness calls each."""

    functions: Sequence[OwnFunction] = ()
    input_files: list[tuple[str, str]] = field(default_factory=list)
    context_keys: dict[str, Any] = field(default_factory=dict)  # They join the results' context.
    yardsticks: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # Of each row that the console's table has timed.

    @property
    def context(self) -> str:
        return json.dumps(self.context_keys)

    def after_plan(self) -> None:
        if misfit := first_misfit(self.functions):
            raise core.InputError(misfit)

    def after_case(self) -> None:
        if launcher := sys.modules.get("kernelmark.pytorch.launcher"):
            launcher.release_all()

    def on_row(self, name: str, seconds: float, error: str | None) -> None:
        """A median follows its repetitions, and so replaces them."""
        if error is None:
            self.seconds[name] = seconds
        else:
            self.seconds.pop(name, None)

    def run(self, flags: Sequence[str], ops: Sequence[core.Op], stored: core.StoredPlan | None = None) -> int:
        if torch := sys.modules.get("torch"):
            self.context_keys["torch_version"] = torch.__version__
        sys.stdout.flush()
        with redirect_stdout(sys.stderr):  # What a user's code prints is no result.
            try:
                return core.run(Path(sys.argv[0]).name, flags, ops, self, stored)
            finally:
                self.after_case()
