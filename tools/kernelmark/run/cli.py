"""Checks and times kernels in one process: ours, the baselines, other libraries' and your own."""

import argparse
import importlib.util
import itertools
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from kernelmark import files, peers
from kernelmark.run import user_code, winners
from kernelmark.tool import ToolError, add_version


def main(arguments: Sequence[str]) -> int:
    named = list(itertools.takewhile(lambda argument: not argument.startswith("-"), arguments))
    parser = _parser()
    options, flags = parser.parse_known_args(arguments[len(named) :])
    targets = [part for each in named for part in ([each] if each.endswith(".py") else each.split(","))]
    chosen_peers = peers.parse(options.peer)
    if options.help:
        files.write_output(f"{parser.format_help()}\nThe programs' flags:\n\n")
        targets, flags = [each for each in targets if not each.endswith(".py")] or ["all"], ["--help"]
        options.impl, chosen_peers = [], []
    if not targets:
        raise ToolError("say first what to run: a family such as rmsnorm, an op, a .py file that defines ops, or all")
    if options.impl or "torch" in chosen_peers or any(each.endswith(".py") for each in targets):
        user_code.import_pytorch("a kernel in Python")
    elif chosen_peers and importlib.util.find_spec("torch"):
        user_code.import_pytorch("a peer")

    from kernelmark.run.lineup import Lineup  # It loads the harness, which must follow PyTorch.

    with redirect_stdout(sys.stderr):  # What a user's code prints is no result.
        lineup = Lineup(targets, chosen_peers, options.impl)
    code = lineup.hooks.run(flags, lineup.ops)
    files.write_output(winners.table(lineup.hooks.seconds))
    return code


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        usage="%(prog)s FAMILY|OP|FILE.py|all ... [--impl=NAME=module:function] [--peer=LIST] [the programs' flags]",
        description=__doc__,
        add_help=False,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-h", "--help", action="store_true", help="show this, and the programs' flags")
    add("--impl", action="append", default=[], metavar="NAME=module:function", help="your own function; repeatable")
    add("--peer", action="append", default=[], metavar="LIST", help=f"other libraries: {', '.join(peers.NAMES)}")
    add_version(parser)
    return parser
