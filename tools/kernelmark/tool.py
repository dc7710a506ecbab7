"""What every tool does round its main function."""

import argparse
import importlib.util
import io
import os
import re
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NoReturn

from kernelmark import VERSION
from kernelmark.text import printable

SYSTEM_PYTHON = "/usr/bin/python3"

_ESCAPE_OR_SET = re.compile(r"\\.|\[\^?]?(?:\[:\w+:]|\\.|[^]])*+]")
_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


class Exit(IntEnum):
    OK = 0
    RED = 1
    BAD_INPUT = 2
    NO_GPU = 3


class ToolError(Exception):
    """Ends the tool with one message."""

    def __init__(self, message: str, code: Exit = Exit.BAD_INPUT) -> None:
        super().__init__(message)
        self.code = code


def say(message: str) -> None:
    """Standard output is for results alone."""
    sys.stderr.write(f"{Path(sys.argv[0]).name}: {printable(message)}\n")


def add_version(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"kernelmark {VERSION}")


def positive_integer(text: str) -> int:
    """A type for argparse."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number of 1 or more, not {text!r}")
    return int(text)


def user_path(text: str) -> Path:
    """A type for argparse. No shell expands the ~ in --option=~/path."""
    return Path(os.path.expanduser(text))


def regex_of(what: str, pattern: str) -> re.Pattern[str]:
    """For a pattern that the user gave, which may hold POSIX classes such as [[:digit:]], as the programs' may."""

    def spell_class(match: re.Match[str]) -> str:
        if match[1] not in _POSIX_CLASSES:
            raise re.error(f"unknown class {match[0]}")
        return _POSIX_CLASSES[match[1]]

    def spell_set(match: re.Match[str]) -> str:
        return match[0][0] + re.sub(r"\[:(\w+):]", spell_class, match[0][1:])

    try:
        return re.compile(_ESCAPE_OR_SET.sub(spell_set, pattern))
    except re.error as error:
        raise ToolError(f"{what} {pattern!r} is no regular expression: {error}") from error


def require(*modules: str) -> None:
    """Starts again under the system's Python where that may have modules that this one lacks, as after apt-get."""
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if not missing:
        return
    if sys.executable != SYSTEM_PYTHON and os.access(SYSTEM_PYTHON, os.X_OK):
        os.execv(SYSTEM_PYTHON, [SYSTEM_PYTHON, *sys.argv])
    packages = " ".join(f"python3-{module}" for module in missing)
    say(f"error: modules are missing: run `apt-get install {packages}` or `pip install {' '.join(missing)}`")
    sys.exit(Exit.BAD_INPUT)


def run(main: Callable[[Sequence[str]], int]) -> NoReturn:
    """Exit code 1 means a regression, so no mishap of the tool's own may end in it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # Not under nohup.
            signal.signal(number, lambda caught, _frame: sys.exit(128 + caught))  # Unwinds, and so tidies up.
    code: int = Exit.BAD_INPUT
    try:
        code = main(sys.argv[1:])
    except ToolError as error:
        say(f"error: {error}")
        code = error.code
    except OSError as error:
        say(f"error: {error}")
    except KeyboardInterrupt:
        code = 128 + signal.SIGINT
    except Exception:
        traceback.print_exc()
    sys.exit(code)
