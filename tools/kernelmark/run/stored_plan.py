"""The JSON of a program's --plan."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelmark.names import case_of
from kernelmark.reader import SCHEMA
from kernelmark.run.case import Case
from kernelmark.tool import ToolError

STANDARD_INPUT = Path("-")
_HOW = "write one with `bench_... --plan --benchmark_format=json`"


@dataclass(frozen=True)
class Plan:
    context: dict[str, Any]
    flags: list[str]  # Its settings.
    cases: dict[str, tuple[Case, str]]  # Each with its JSON, by its name without an implementation.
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
        if (schema := context["kernelmark_schema"]) != SCHEMA:
            raise ValueError(f"it has kernelmark_schema {schema}, and this release reads {SCHEMA}")
        flags = [f"--{key}={context[key]}" for key in ("cache", "timer", "power", "device", "seed")]
        cases = {case_of(entry["name"]): (Case.of(entry), json.dumps(entry)) for entry in document["cases"]}
        return Plan(context, flags, cases, {entry["name"].rpartition("/")[2] for entry in document["cases"]})
    except KeyError as error:
        raise ToolError(f"{path}: the plan lacks the key {error}; {_HOW}") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise ToolError(f"{path}: the plan is damaged: {error}") from error
