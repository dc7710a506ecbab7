"""The gate's options, which compare.py and nightly share."""

import argparse
import math
from dataclasses import replace

from kernelmark.compare.verdicts import Rules
from kernelmark.tool import say


def add_rules(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what turns the job red")
    group.add_argument(
        "--threshold",
        type=_fraction,
        default=Rules.threshold,
        metavar="FRACTION",
        help="a case is slower when it loses more than this share of its time (default: %(default)s)",
    )
    group.add_argument(
        "--floor-us",
        type=_amount,
        metavar="US",
        help=f"and more than this many microseconds (default: {Rules.floor_us}, but at most a tenth of the time)",
    )
    group.add_argument(
        "--alpha",
        type=_probability,
        default=Rules.alpha,
        help="and the U test's p is below this, where there are enough repetitions (default: %(default)s)",
    )
    group.add_argument("--no-utest", action="store_true", help="go by the medians alone")
    group.add_argument("--allow-missing", action="store_true", help="a case that is gone only warns")


def rules_from(options: argparse.Namespace) -> Rules:
    if options.threshold >= 1:
        say(f"warning: --threshold is a fraction: {options.threshold:g} lets a case get {options.threshold:.0%} slower")
    rules = Rules(options.threshold, Rules.floor_us, options.alpha, not options.no_utest, options.allow_missing)
    return rules if options.floor_us is None else replace(rules, floor_us=options.floor_us, floor_share=math.inf)


def _amount(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number of 0 or more, not {text!r}")
    return value


def _fraction(text: str) -> float:
    return _amount(text[:-1]) / 100 if text.endswith("%") else _amount(text)


def _probability(text: str) -> float:
    if not 0 < (value := _amount(text)) < 1:
        raise argparse.ArgumentTypeError(f"expected a number between 0 and 1, not {text!r}")
    return value
