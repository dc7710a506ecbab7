"""Turns a PyTorch profiler trace with recorded shapes, or a CSV with a column for each axis, into a suite."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from kernelmark import files
from kernelmark.text import counted
from kernelmark.tool import Exit, ToolError, add_version, say, user_path
from kernelmark.workload import table, trace
from kernelmark.workload.catalog import OPS
from kernelmark.workload.workload import MAX_CALLS, Workload

_MAX_SUITE_BYTES = 1 << 20  # What the programs read.


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    source: Path = options.file
    files.refuse_to_overwrite([options.output], [source])
    if not source.is_file():
        raise ToolError(f"{source}: no such file")
    workload = Workload(keeps_labels=not options.no_labels)
    if source.name.lower().endswith((".csv", ".tsv", ".txt")):
        table.read(source, workload, options.op)
    elif not source.name.lower().endswith((".json", ".gz")):
        raise ToolError(f"{source}: expected a trace (.json, .json.gz) or a table (.csv, .tsv, .txt)")
    elif options.op:
        raise ToolError("--op is for a table: a trace names its ops")
    else:
        trace.read(source, workload)

    _report(workload)
    if not workload.calls:
        raise ToolError(f"{source}: holds no shape of any op")
    if max(workload.calls.values()) > MAX_CALLS:
        raise ToolError(f"{source}: a case's calls add up to over the limit of {MAX_CALLS}")
    suite = workload.as_suite(source.name)
    if len(suite.encode()) > _MAX_SUITE_BYTES:
        raise ToolError(
            f"{source}: its {len(workload.calls)} distinct cases are over a suite's limit of 1 MB; "
            "try --no_labels, or a shorter workload"
        )
    files.write_whole(options.output, suite)
    say(f"{counted(len(workload.calls), 'case')} from {counted(workload.calls.total(), 'call')}")
    return Exit.OK


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("file", type=user_path, metavar="FILE", help=".json, .json.gz or .csv")
    add(
        "-o",
        "--output",
        type=user_path,
        default=files.STANDARD_OUTPUT,
        metavar="SUITE",
        help="(default: standard output)",
    )
    add("--op", choices=OPS, metavar="OP", help="of a table's rows that name none (default: every op with their axes)")
    add("--no_labels", action="store_true", help="merge the cases that differ only in their labels")
    add_version(parser)
    return parser


def _report(workload: Workload) -> None:
    by_reason = defaultdict(list)
    for (what, why), count in workload.dropped.most_common():
        by_reason[why].append(what if count == 1 else f"{what} ({count} times)")
    for why, things in by_reason.items():
        say(f"dropped {', '.join(things)}: {why}")
    for note in workload.notes:
        say(note)
