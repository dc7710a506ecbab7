"""The distinct cases of a workload, and what was left out of it."""

import json
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelmark.harness import core
from kernelmark.text import printable

MAX_CALLS = 2**31 - 1  # What a suite takes.
_LONGEST_LABEL = 92  # A part of a name has at most 100 characters, and a number may follow.


class Shape(NamedTuple):
    op: str | None  # None: every op with these axes.
    dtype: str
    axes: tuple[tuple[str, str], ...]


class Unfit(Exception):
    """Why something of the workload has no case."""


@dataclass
class Workload:
    keeps_labels: bool = True
    calls: Counter[tuple[str, Shape]] = field(default_factory=Counter)  # By label and shape.
    dropped: Counter[tuple[str, str]] = field(default_factory=Counter)  # By what it is, and why.
    notes: list[str] = field(default_factory=list)
    _labels: dict[str, str] = field(default_factory=lambda: {"": "", "case": ""})  # As names spell them.
    _uses: Counter[str] = field(default_factory=Counter)  # By spelling: the last number that it has had.

    def add(self, label: str, shape: Shape, calls: int = 1) -> None:
        self.calls[self._spelt(label) if self.keeps_labels else "", shape] += calls

    def drop(self, what: str, why: str) -> None:
        self.dropped[what, why] += 1

    def as_suite(self, source: str) -> str:
        """YAML. Text is written as JSON, which is YAML too."""
        lines = ["version: 1", f"description: {json.dumps(f'From {printable(source)}.', ensure_ascii=False)}", "cases:"]
        for (label, shape), calls in self.calls.items():
            text = "/".join(filter(None, [label, *map(":".join, shape.axes)]))
            keys = {"ops": shape.op, "dtype": shape.dtype, "shapes": f"[{json.dumps(text)}]", "calls": calls}
            lines.append(f"  - {{{', '.join(f'{key}: {value}' for key, value in keys.items() if value is not None)}}}")
        return "\n".join(lines) + "\n"

    def _spelt(self, label: str) -> str:
        """Labels that differ stay different."""
        if label not in self._labels:
            letters = "".join(c for c in unicodedata.normalize("NFKD", label) if not unicodedata.combining(c))
            plain = spelt = core.name_part(letters.encode("ascii", "replace").decode()[:_LONGEST_LABEL])
            while spelt in self._uses:
                self._uses[plain] += 1
                spelt = f"{plain}.{self._uses[plain]}"
            self._labels[label], self._uses[spelt] = spelt, 1
            if spelt != label:
                self.notes.append(f"the label {label!r} is written as {spelt}")
        return self._labels[label]
