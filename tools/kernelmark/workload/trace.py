"""A PyTorch profiler trace in Chrome's format. It is read as a stream, and only what says a shape is kept."""

import gzip
import json
import sys
import zlib
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import ijson

from kernelmark.tool import ToolError
from kernelmark.workload.operators import READERS, Inputs
from kernelmark.workload.workload import Shape, Unfit, Workload

_HOW = "record one with torch.profiler.profile(record_shapes=True) and export_chrome_trace()"
_NO_SHAPES = "its shapes were not recorded"


class Span(NamedTuple):
    """An operator or a record_function() on one thread. Spans sort so that each precedes those within it."""

    start: int
    minus_end: int
    is_operator: bool
    order: int
    name: str
    meaning: Shape | str | None  # A case, or why it has none. None where the name is unknown.


@dataclass
class _Open:
    span: Span
    label: str
    is_accounted: bool = False  # It, or something within it, has been kept or dropped.


def read(path: Path, workload: Workload) -> None:
    threads: dict[str, list[Span]] = defaultdict(list)
    meanings: dict[str, Shape | str] = {}
    for order, event in enumerate(_events(path)):
        try:
            if span := _span(event, order, meanings):
                threads[f"{event.get('pid')} {event.get('tid')}"].append(span)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ToolError(f"{path}: event {order + 1} is damaged: {error!r}") from error
    if not threads:
        raise ToolError(f"{path}: holds no operators of PyTorch's; {_HOW}")
    if set(meanings.values()) == {_NO_SHAPES}:
        raise ToolError(f"{path}: holds no shapes; {_HOW}")
    for spans in threads.values():
        _walk(sorted(spans), workload)


def _events(path: Path) -> Iterator[Any]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            head = file.read(4096)
            file.seek(len(BOM_UTF8) if head.startswith(BOM_UTF8) else 0)
            is_list = head.removeprefix(BOM_UTF8).lstrip().startswith(b"[")
            yield from ijson.items(file, "item" if is_list else "traceEvents.item")
    except (ijson.JSONError, UnicodeDecodeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        cause = str(error).partition("\n")[0]
        raise ToolError(f"{path}: is cut off, or is no JSON trace ({cause})") from error


def _span(event: dict[str, Any], order: int, meanings: dict[str, Shape | str]) -> Span | None:
    if event.get("ph") != "X" or event.get("cat") not in ("cpu_op", "user_annotation"):
        return None
    name, is_operator = sys.intern(event["name"]), event["cat"] == "cpu_op"
    meaning = None
    if is_operator and name in READERS:
        recorded = [event.get("args", {}).get(key, []) for key in ("Input Dims", "Input type", "Concrete Inputs")]
        if (key := json.dumps([name, recorded])) not in meanings:
            meanings[key] = _meaning(name, Inputs(*recorded))
        meaning = meanings[key]
    start = int(event["ts"] * 1000)  # In nanoseconds, exactly: ijson reads fractions as Decimal.
    return Span(start, -start - int(event["dur"] * 1000), is_operator, order, name, meaning)


def _meaning(name: str, inputs: Inputs) -> Shape | str:
    if not inputs.dims:
        return _NO_SHAPES
    try:
        return READERS[name](inputs)
    except Unfit as reason:
        return str(reason)
    except (IndexError, TypeError, ValueError):
        return f"its inputs have unexpected shapes: {inputs.dims}"


def _walk(spans: list[Span], workload: Workload) -> None:
    """Only the outermost known operator counts: `linear` calls `addmm`, and attention may call `softmax`."""
    stack: list[_Open] = []
    known_until = spans[0].start

    def close() -> None:
        done = stack.pop()
        if done.span.is_operator and not done.is_accounted and not any(each.span.is_operator for each in stack):
            workload.drop(done.span.name, "there is no op for it")

    for span in spans:
        if span.start < known_until:
            continue
        while stack and -stack[-1].span.minus_end <= span.start:
            close()
        label = stack[-1].label if stack else ""
        if span.meaning is None:
            names_a_part = not span.is_operator and not span.name.startswith("ProfilerStep#")
            stack.append(_Open(span, span.name if names_a_part else label))
            continue
        known_until = -span.minus_end
        for each in stack:
            each.is_accounted = True
        if isinstance(span.meaning, Shape):
            workload.add(label, span.meaning)
        else:
            workload.drop(span.name, span.meaning)
    while stack:
        close()
