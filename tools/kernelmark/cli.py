"""The commands `kernelmark` and `kernelmark-pytorch`."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from kernelmark import tool

# By name, each command's module and what it does. A module is imported only when its command runs.
_COMMANDS = {
    "run": ("run.cli", "check and time kernels: ours, the baselines, and your own"),
    "breakdown": ("breakdown.cli", "say which kernel of a step to work on, and what that would save"),
    "compare": ("compare.cli", "compare two runs, and fail when something got slower or broke"),
    "report": ("report.cli", "turn results into an HTML page, plots and a CSV"),
    "nightly": ("nightly.cli", "run, store, compare and report: the one command for cron"),
    "import": ("workload.cli", "turn a PyTorch profiler trace or a CSV of shapes into a suite"),
}


def main() -> NoReturn:
    sys.argv[0] = "kernelmark"
    tool.run(_dispatch)


def pytorch() -> NoReturn:
    tool.run(lambda arguments: _run("run.baseline", arguments))


def _dispatch(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="kernelmark",
        description="Checks GPU kernels of LLMs on the shapes of real models, and times them.",
        epilog="Each command has its own --help.",
        allow_abbrev=False,
    )
    tool.add_version(parser)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(arguments[:1]).command
    sys.argv[0] = f"kernelmark {command}"  # For usage lines and messages.
    return _run(_COMMANDS[command][0], arguments[1:])


def _run(module: str, arguments: Sequence[str]) -> int:
    try:
        command = importlib.import_module(f"kernelmark.{module}")
    except ModuleNotFoundError as error:
        raise tool.ToolError(f"a module is missing: run `pip install {error.name}`") from error
    return int(command.main(arguments))
