"""The rows of a step's cases: measured now, or found in results."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import kernelmark
from kernelmark import reader
from kernelmark.breakdown.savings import Savings, savings_of
from kernelmark.breakdown.steps import Role, Step
from kernelmark.breakdown.whole_step import key_of_row, rows_by_step
from kernelmark.files import draft_of, publish
from kernelmark.names import SETTINGS, case_of
from kernelmark.report.cards import cards_of
from kernelmark.results import Results, Row
from kernelmark.tool import Exit, ToolError, say

# The programs' regular expressions have a limited size. Past this, all of a plan's cases run.
_LONGEST_FILTER = 20_000

_SETTINGS_AT_END = re.compile(f"(/({'|'.join(SETTINGS)}):[^/]+)+$")


def commands_for(steps: list[Step], *, in_python: bool) -> dict[str, list[str]]:
    """By the name of its results: each program that has cases of the steps, or else `kernelmark run`, with a filter."""
    roles = [role for step in steps for role in [*step.roles, step.whole] if role]
    if in_python:
        return {"kernelmark_run.json": [sys.executable, "-m", "kernelmark", "run", "all", *_filter_for(roles)]}
    return {
        f"{program.name}.json": [str(program), *_filter_for([role for role in roles if program in role.programs])]
        for program in dict.fromkeys(program for role in roles for program in role.programs)
    }


def measure(commands: dict[str, list[str]], flags: list[str], folder: Path) -> Results:
    search_path = filter(None, [os.environ.get("PYTHONPATH"), str(Path(kernelmark.__file__).parent.parent)])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(search_path)}
    files = []
    for name, command in commands.items():
        with draft_of(folder / name) as draft:
            output = [f"--benchmark_out={draft}", "--benchmark_out_format=json"]
            code = subprocess.run(
                [*command, *flags, *output], stdout=subprocess.DEVNULL, env=environment, check=False
            ).returncode
            if code == Exit.NO_GPU:
                raise ToolError("without a GPU, use --plan or --results", Exit.NO_GPU)
            if code == Exit.BAD_INPUT:
                raise ToolError("nothing more was run")
            if code not in (Exit.OK, Exit.RED):
                say(f"warning: {Path(name).stem} ended with code {code}")
            if draft.exists():
                publish(draft, folder / name)
                files.append(reader.read_file(folder / name))
    return reader.merge(files)


def read(paths: list[Path]) -> Results:
    """Each case's newest result, from one model of GPU."""
    cards = cards_of(reader.read_file(file) for path in paths for file in reader.result_files(path, deep=True))
    if len(cards) > 1:
        raise ToolError(
            f"--results: they are from several GPUs ({', '.join(card.gpu for card in cards)}); name one's files"
        )
    return reader.require_rows(cards[0].current if cards else Results(), "--results")


class Timings:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._rows: dict[str, list[Row]] = defaultdict(list)  # By case.
        for row in results.rows.values():
            self._rows[case_of(row.name)].append(row)
        self._steps = rows_by_step(results)
        self._skips = {case_of(name): why for name, why in results.skipped.items()}

    def settings_for(self, step: Step) -> str:
        """What to add to the step's names, such as "/cache:warm", where the results have its cases only so."""
        cases = {role.case for role in step.roles}
        if not cases.isdisjoint(self._rows):
            return ""
        endings = (found for case in self._rows if (found := _SETTINGS_AT_END.search(case)))
        ways = sorted({found[0] for found in endings if found.string[: found.start()] in cases})
        if len(ways) > 1:
            raise ToolError(f"--results: they were timed in several ways ({', '.join(ways)}); pick one by its flags")
        return ways[0] if ways else ""

    def whole_rows(self, step: Step, settings: str) -> list[Row]:
        key = step.whole and key_of_row(f"{step.whole.case}{settings}/")
        return self._steps.get(key, []) if key else []

    def savings(self, step: Step, settings: str) -> Savings:
        roles = [(role.name, role.calls, self._rows.get(role.case + settings, [])) for role in step.roles]
        savings = savings_of(self._results, roles)
        for role in step.roles:
            if (
                role.name in savings.missing
                and (case := role.case + settings) not in self._rows
                and case in self._skips
            ):
                savings.missing[role.name] = f"skipped: {self._skips[case]}"
        return savings


def _filter_for(roles: list[Role]) -> list[str]:
    """Names hold no other character that a regular expression heeds."""
    cases = "|".join(dict.fromkeys(role.case.replace(".", r"\.") + "/" + role.implementations for role in roles))
    return [f"--benchmark_filter=^({cases})$"] if len(cases) < _LONGEST_FILTER else []
