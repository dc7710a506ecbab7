"""Text from result files is data: none of it may act as markup, a formula or a terminal's escape sequence."""

import re

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]~$#!]|(?<![^\W_])_|_(?![^\W_])")
_MARKDOWN_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "|": "&#124;"})
_LINKS_ITSELF = re.compile(r"@|:(?=//)|www(?=\.)", re.IGNORECASE)


def printable(text: str) -> str:
    """On one line, with control characters spelt out. The result is also valid in XML."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def markdown(text: str) -> str:
    """For a paragraph or a table's cell. A zero-width space keeps addresses and @names from turning into links."""
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text)).translate(_MARKDOWN_ENTITIES)
    return _LINKS_ITSELF.sub(r"\g<0>&#8203;", escaped)


def spreadsheet(text: str) -> str:
    """For a CSV cell: an apostrophe stands before whatever a spreadsheet would run."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def microseconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if value >= 0.1 or value == 0 else f"{value:.6f}"


def percent(change: float | None) -> str:
    return "-" if change is None else f"{change:+.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
