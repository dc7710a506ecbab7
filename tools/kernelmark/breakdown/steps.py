"""The cases of a step, from the programs' own plans. It needs no GPU."""

import json
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernelmark import reader
from kernelmark.breakdown.whole_step import contenders, key_of_pass, rows_by_step
from kernelmark.names import CUSTOM_MODEL, case_of
from kernelmark.report.forward_pass import ForwardPass, forward_passes
from kernelmark.results import Results, Row, Run
from kernelmark.tool import ToolError, say


@dataclass(frozen=True)
class Role:
    name: str
    calls: float
    case: str
    programs: list[Path]  # Those that have the case: a user's may, beside ours.
    bytes: float  # Over all calls, as are the FLOPs.
    flops: float
    implementations: str = "[^/:]+"  # A regular expression for those to run.


@dataclass(frozen=True)
class Step:
    title: str
    roles: list[Role]
    not_covered: dict[str, str]  # Why, by role.
    whole: Role | None = None  # The case that times all roles together.


class Planner:
    def __init__(self, programs: list[Path], flags: list[str]) -> None:
        self._programs, self._flags = programs, flags
        self._said: set[str] = set()
        plans = [self._plan(program) for program in programs]
        self._plans = reader.merge(plans)
        self._steps = rows_by_step(self._plans)
        self._cases = {plan.runs[0].path: set(map(case_of, plan.rows)) for plan in plans}

    @property
    def input_files(self) -> list[Path]:
        return [path for run in self._plans.runs for path in run.files]

    def steps_of_models(self) -> list[Step]:
        """With the weights as each model stores them."""
        described = self._ask(self._programs[0], "--describe")["models"]
        reasons = {model["name"]: model["not_covered"] for model in described}
        return [self._step(each, reasons[each.model]) for each in forward_passes(self._plans) if each.is_as_stored]

    def step_of_suite(self, title: str) -> Step:
        """Every case that has `calls`."""
        called = {case_of(row.name): row for row in self._plans.rows.values() if row.counter("calls")}
        roles = [self._role(_short(case), row.counter("calls") or 0, row) for case, row in called.items()]
        planned = set().union(*self._cases.values())
        skipped = {
            _short(case_of(name)): why for name, why in self._plans.skipped.items() if case_of(name) not in planned
        }
        return Step(title, roles, skipped)

    def _step(self, forward: ForwardPass, reasons: dict[str, str]) -> Step:
        roles = [self._role(part.label, part.calls, part.rows[0]) for part in forward.parts]
        not_covered = {part: self._why(forward.model, part, reasons) for part in forward.not_covered}
        return Step(forward.title, roles, not_covered, self._whole(self._steps.get(key_of_pass(forward), [])))

    def _whole(self, rows: list[Row]) -> Role | None:
        names = "|".join(row.name.rpartition("/")[2].replace(".", r"\.") for row in contenders(rows))
        return replace(self._role("step", 1, rows[0]), implementations=f"({names})") if rows else None

    def _role(self, name: str, calls: float, row: Row) -> Role:
        case = case_of(row.name)
        moved, flops = (calls * (row.counter(key) or 0) for key in ("bytes", "flops"))
        return Role(name, calls, case, [program for program, own in self._cases.items() if case in own], moved, flops)

    def _why(self, model: str, part: str, reasons: dict[str, str]) -> str:
        """`part` is "op/role", and after that in brackets a format that it is stored in."""
        name, _, stored_as = part.removesuffix(")").partition(" (")
        role = name.partition("/")[2]
        of_role = (why for skip, why in self._plans.skipped.items() if skip.split("/")[1:3] == [model, role])
        return reasons.get(stored_as or name) or next(of_role, "no program has a case of it")

    def _plan(self, program: Path) -> Results:
        """As results whose rows have no time."""
        plan = self._ask(program, "--plan")
        run = Run(program, plan["context"])
        kept = ("calls", "origin", "bytes", "flops")
        rows = (Row(case["name"], run, [0], [0], [{key: case[key] for key in kept}], None) for case in plan["cases"])
        return Results([run], {row.name: row for row in rows}, reader.skipped_in(run))

    def _ask(self, program: Path, question: str) -> Any:
        command = [str(program), *self._flags, question, "--benchmark_format=json"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        messages = [line.removeprefix(f"{program.name}: ") for line in done.stderr.splitlines()]
        if done.returncode != 0:
            raise ToolError(messages[-1].removeprefix("error: ") if messages else f"{program} failed")
        # Every program reads the same model, and has the same to say of it.
        for message in messages:
            if message.startswith("warning: ") and message not in self._said and "no op of this program" not in message:
                self._said.add(message)
                say(message)
        return json.loads(done.stdout)


def _short(case: str) -> str:
    return case.replace(f"/{CUSTOM_MODEL}/", "/", 1)
