"""Runs every program on a suite, stores the night, compares it with the last accepted one, and writes the report."""

import argparse
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kernelmark import places
from kernelmark.compare.options import add_rules, rules_from
from kernelmark.compare.sources import programs_in
from kernelmark.names import matches
from kernelmark.nightly import history, local, slurm
from kernelmark.nightly.card_watch import count_cards
from kernelmark.nightly.night import Launcher, Night
from kernelmark.nightly.plan import Plan
from kernelmark.results import Row
from kernelmark.tool import Exit, ToolError, add_version, positive_integer, regex_of, user_path

_OWN_FLAGS = ("--suite", "--device", "--shard", "--benchmark_repetitions", "--benchmark_out", "--benchmark_out_format")
_EPILOG = """Flags after -- go to every program.
Exit codes: 0 green, or accepted; 1 red; 2 bad input, or the night did not finish; 3 no usable GPU."""


def main(arguments: Sequence[str]) -> int:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options, flags = _parser().parse_args(arguments[:split]), list(arguments[split + 1 :])
    if isinstance(options.accept, Path):
        history.accept(options.accept.resolve())
        return Exit.OK

    for flag in flags:
        if (name := flag.partition("=")[0]) in _OWN_FLAGS:
            raise ToolError(f"{name} cannot follow --: the nightly sets it; see --help")
    suite = str(user_path(options.suite).absolute()) if user_path(options.suite).is_file() else options.suite
    devices, launch = _lanes(options)
    plan = Plan(
        programs_in(options.programs or [places.programs()]),
        suite,
        options.repetitions,
        devices,
        flags,
        options.timeout,
    )
    rules = replace(rules_from(options), gates=_gate(options.gate), excuses_old_failures=False)
    with history.locked(options.history):
        return Night(
            options.history.absolute(), plan, rules, launch, accept=bool(options.accept), gate=options.gate
        ).run()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=_EPILOG, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("--history", type=user_path, default="history", metavar="FOLDER", help="where nights go (default: %(default)s)")
    add(
        "--programs",
        type=user_path,
        nargs="+",
        action="extend",
        metavar="PATH",
        help="or their folder (default: all)",
    )
    add("--suite", default="nightly", metavar="NAME|PATH", help="(default: %(default)s)")
    add("--repetitions", type=positive_integer, default=5, metavar="N", help="(default: %(default)s)")
    add("--device", default="0", metavar="LIST", help="GPU numbers, a shard on each; or all, or cpu (default: 0)")
    add("--slurm", type=positive_integer, metavar="N", help="run N shards as a Slurm job array")
    add("--sbatch", action="append", default=[], metavar="OPTION", help="for sbatch, as in --sbatch=--partition=h100")
    add("--timeout", type=positive_integer, default=3600, metavar="S", help="for one program (default: %(default)s)")
    add("--gate", metavar="REGEX", help="the rows that can fail the night (default: all but baselines and ceilings)")
    add(
        "--accept",
        type=user_path,
        nargs="?",
        const=True,
        metavar="NIGHT",
        help="make this night the baseline; with the folder of a stored one, accept that and run nothing",
    )
    add_rules(parser)
    add_version(parser)
    return parser


def _lanes(options: argparse.Namespace) -> tuple[list[str], Launcher]:
    """Each lane's device, and what runs the lanes."""
    if not options.slurm:
        if options.sbatch:
            raise ToolError("--sbatch needs --slurm")
        return _devices(options.device), local.run
    if options.device not in ("0", "cpu"):
        raise ToolError("--device: under --slurm each task gets its own GPU, so only cpu can be asked for")
    asks_for_gpu = any(option.startswith(("--gres", "--gpus", "-G")) for option in options.sbatch)
    gpu = [] if asks_for_gpu or options.device == "cpu" else ["--gres=gpu:1"]
    return [options.device] * options.slurm, partial(slurm.run, sbatch_options=[*gpu, *options.sbatch])


def _devices(text: str) -> list[str]:
    if text == "all":
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        count = count_cards() if visible is None else len([card for card in visible.split(",") if card])
        if count == 0:
            raise ToolError("--device=all: no GPU was found", Exit.NO_GPU)
        return [str(number) for number in range(count)]
    devices = [device.strip() for device in text.split(",")]
    if set(devices) != {"cpu"} and not (all(map(str.isdecimal, devices)) and len(set(devices)) == len(devices)):
        raise ToolError(f"--device: expected different GPU numbers such as 0,1, or all, or cpu, not {text!r}")
    return devices


def _gate(pattern: str | None) -> Callable[[Row], bool]:
    if pattern is None:
        return lambda row: row.origin.is_contender
    regex = regex_of("--gate:", pattern)
    return lambda row: matches(regex, row.name)
