"""A library that may not be installed, called through plain functions: see docs/python.md for their parameters."""

import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from kernelmark.peers.allowances import eager_precision
from kernelmark.run.case import Case
from kernelmark.run.implementation import Bind, Implementation
from kernelmark.run.own_function import OwnFunction

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Adapter:
    name: str
    module: str
    functions: Mapping[str, Callable[..., Any]]  # By op. Each imports the library itself.

    def implementations(self, op: str) -> list[Implementation]:
        if op not in self.functions:
            return []
        usual = eager_precision(op, exact_quantize=False)
        plain = OwnFunction(self.name, self.functions[op]).implementation(usual, is_users=False)

        def build(case: Case, where: "torch.device") -> Bind:
            if where.type != "cuda":
                raise NotImplementedError("it needs a GPU")
            return plain.build(case, where)

        missing = [module for module in (self.module, "torch") if importlib.util.find_spec(module) is None]
        return [replace(plain, build=build, refusal=f"{missing[0]} is not installed" if missing else None)]
