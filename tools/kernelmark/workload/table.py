"""A CSV with a column for each axis, as a person types it or a spreadsheet saves it."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

from kernelmark.tool import ToolError
from kernelmark.workload.catalog import AXES, OPS, shape_of
from kernelmark.workload.workload import MAX_CALLS, Unfit, Workload

_MAX_BYTES = 50_000_000
_TITLE_LINES = 20  # The header is looked for among this many.
_COLUMNS = AXES | {"op", "dtype", "label", "calls"}
_WORDS = {"op", "dtype", "label"} | {axis.name for op in OPS.values() for axis in op.axes if axis.words}
_SYNONYMS = {"name": "label", "role": "label", "count": "calls", "ops": "op"}

_WHOLE = re.compile(r"\+?(?P<digits>[0-9]+|[1-9][0-9]{0,2}(?P<mark>[.,'’\s])[0-9]{3}((?P=mark)[0-9]{3})*)([.,]0+)?")  # noqa: RUF001
_SCIENTIFIC = re.compile(r"([0-9])(?:[.,]([0-9]+))?[eE]\+?([0-9]{1,2})")
_THOUSAND_OR_DECIMALS = re.compile(r"[1-9][0-9]{0,2}(?P<mark>[.,])000")


def read(path: Path, workload: Workload, op: str | None) -> None:
    """`op` is for the rows that name none."""
    if path.stat().st_size > _MAX_BYTES:
        raise ToolError(f"{path}: is over the limit of {_MAX_BYTES // 10**6} MB for a table")
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeDecodeError as error:
        raise ToolError(f"{path}: is not UTF-8; in a spreadsheet, save it as CSV UTF-8") from error
    above, delimiter = _find_header(path, lines)
    rows = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        titles = next(rows)
        columns = _columns(titles, workload)
        for row in rows:
            if row == titles or not "".join(row).strip():
                continue
            if len(row) > len(columns) and "".join(row[len(columns) :]).strip():
                raise ValueError("it has more cells than the header; is a number such as 14,336 not in quotes?")
            cells = {
                column: cell.strip() for column, cell in zip(columns, row, strict=False) if column and cell.strip()
            }
            _add(cells, delimiter, op, f"line {above + rows.line_num}", workload)
    except (csv.Error, ValueError) as error:
        raise ToolError(f"{path}: line {above + rows.line_num}: {error}") from error


def _column(title: str) -> str:
    name = re.sub(r"[\s-]+", "_", title.strip().lower())
    return _SYNONYMS.get(name, name)


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The number of lines above it, and its delimiter."""
    for above, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in ",;\t|":
            titles = {_column(cell.strip().strip('"')) for cell in line.split(delimiter)}
            if len(titles & _COLUMNS) >= 2 and titles & AXES:
                return above, delimiter
    raise ToolError(
        f"{path}: no header names the axes, as `m,n,k` or `op,rows,cols` would; valid: {', '.join(sorted(AXES))}"
    )


def _columns(titles: list[str], workload: Workload) -> list[str]:
    """Empty for one that is left out."""
    columns = [name if (name := _column(title)) in _COLUMNS else "" for title in titles]
    if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise ValueError(f"two columns give the {twice[0]}")
    for title, column in zip(titles, columns, strict=True):
        if title.strip() and not column:
            workload.drop(f"the column {title.strip()!r}", "it is no axis, nor op, dtype, label or calls")
    return columns


def _add(cells: dict[str, str], delimiter: str, op: str | None, place: str, workload: Workload) -> None:
    if not cells.keys() & AXES:  # Such as a total, or a note under the table.
        workload.drop(place, "it has no sizes")
        return
    values = {key: text if key in _WORDS else _whole_number(key, text, delimiter) for key, text in cells.items()}
    calls = int(values.get("calls", 1))
    if calls > MAX_CALLS:
        raise ValueError(f"calls is over the limit of {MAX_CALLS}")
    try:
        axes = {key: value for key, value in values.items() if key in AXES}
        shape = shape_of(values["op"].lower() if "op" in values else op, values.get("dtype"), axes)
        workload.add(values.get("label", ""), shape, calls)
    except Unfit as reason:
        workload.drop(place, str(reason))


def _whole_number(column: str, text: str, delimiter: str) -> str:
    """Sizes are whole, so 14,336 and 14.336 both have a thousands separator. Only 128.000 can be read in two ways."""
    if both := _THOUSAND_OR_DECIMALS.fullmatch(text):
        if delimiter != ",":
            raise ValueError(f"{column} is {text}, which may be {text[:-4]} or {text[:-4]}000; write it without marks")
        return text[:-4] + ("000" if both["mark"] == "," else "")  # Where commas part the cells, a point is decimal.
    if power := _SCIENTIFIC.fullmatch(text):
        digits, length = power[1] + (power[2] or ""), int(power[3]) + 1
        if len(digits) >= length and not digits[length:].strip("0"):  # A spreadsheet's 1.52E+05 has lost digits.
            return digits[:length]
    if not (number := _WHOLE.fullmatch(text)):
        raise ValueError(f"{column} is {text!r}, and must be a whole number with all its digits")
    return re.sub(r"\D", "", number["digits"]).lstrip("0") or "0"
