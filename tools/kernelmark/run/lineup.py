"""The ops of a `kernelmark run`, with all their implementations."""

from collections.abc import Callable

from kernelmark import peers
from kernelmark.definition import Definition
from kernelmark.harness import core
from kernelmark.peers.allowances import eager_precision
from kernelmark.rounding import Precision
from kernelmark.run import user_code
from kernelmark.run.case import Case, Shapes
from kernelmark.run.hooks import Hooks
from kernelmark.run.implementation import Implementation
from kernelmark.run.own_function import OwnFunction
from kernelmark.tool import ToolError, say


class Lineup:
    def __init__(self, targets: list[str], peer_names: list[str], impl_flags: list[str]) -> None:
        self._families = core.builtin_ops()
        self._builtin = {op.name: op for ops in self._families.values() for op in ops}
        self._ops: dict[str, core.Op] = {}
        self._shapes: dict[str, Callable[[Case], Shapes]] = {}  # Of the ops that Python defines.
        self._functions: list[OwnFunction] = []
        self.hooks = Hooks(self._functions)
        for target in dict.fromkeys(targets):
            if target.endswith(".py"):
                self._add_file(target)
            else:
                self._ops |= {op.name: op for op in self._builtin_ops(target) if op.name not in self._shapes}
        for name in peer_names:
            self._add_peer(name)
        for text in impl_flags:
            self._add_function(text)

    @property
    def ops(self) -> list[core.Op]:
        return list(self._ops.values())

    def _builtin_ops(self, target: str) -> list[core.Op]:
        choices = {"all": list(self._builtin.values())} | self._families
        choices |= {name: [op] for name, op in self._builtin.items() if name not in choices}
        if (ops := choices.get(target.removeprefix("bench_"))) is None:
            raise ToolError(f"no family or op is called {target!r}; valid: {', '.join(choices)}, or a .py file")
        return ops

    def _add_file(self, path: str) -> None:
        from kernelmark.run.defined_op import DefinedOp

        module = user_code.load_module(path, path)
        self.hooks.input_files.append((path, str(module.__file__)))
        definitions = dict.fromkeys(each for each in vars(module).values() if isinstance(each, Definition))
        if not definitions:
            raise ToolError(f"{path} defines no op with kernelmark.define; for a built-in op, use --impl")
        for definition in definitions:
            if definition.name in self._shapes:
                raise ToolError(f"{path}: there is already an op called {definition.name!r}")
            if definition.name in self._builtin:  # No error, or each new built-in op would break someone's file.
                say(f"warning: {path}: {definition.name!r} takes the place of the built-in op of that name")
            defined = DefinedOp(definition, self._builtin)
            op = self._ops[defined.name] = core.define_op(defined, defined.like)
            self._shapes[op.name] = defined.shapes
            op.add(defined.eager())
            for function in definition.implementations:
                self._add_own(OwnFunction(core.name_part(function.__name__), function), [op], path)

    def _add_peer(self, name: str) -> None:
        builtin = [op for op in self.ops if op.name not in self._shapes]
        rows = [(op, each) for op in builtin for each in peers.implementations(name, op.name)]
        if not rows:
            say(f"warning: --peer={name} has none of these ops")
        for op, implementation in rows:
            self._add(op, implementation, f"--peer={name}")
        self.hooks.context_keys |= peers.context(name)

    def _add_function(self, text: str) -> None:
        name, function, file = user_code.load_function(text)
        if file:
            self.hooks.input_files.append(("--impl", file))
        self._add_own(OwnFunction(name, function), self.ops, "--impl")

    def _add_own(self, function: OwnFunction, ops: list[core.Op], place: str) -> None:
        self._functions.append(function)
        for op in ops:
            usual = Precision() if op.name in self._shapes else eager_precision(op.name, exact_quantize=True)
            self._add(op, function.implementation(usual, self._shapes.get(op.name, Case.shapes)), place)

    @staticmethod
    def _add(op: core.Op, implementation: Implementation, place: str) -> None:
        try:
            op.add(implementation)
        except core.InputError as error:
            raise ToolError(f"{place}: {error}") from error
