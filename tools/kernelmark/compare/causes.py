"""Why a time may have moved, other than the kernel: the software under it, the card and its clock."""

import statistics
from collections.abc import Iterator

from kernelmark.compare.verdicts import Finding, Verdict, relative_change
from kernelmark.results import Results, Row
from kernelmark.text import percent

# All that a comparison reads of a row's counters.
COUNTERS = ("speedup", "sm_mhz", "unsteady")

_WATCHED = {
    "gpu_name": "GPU",
    "driver_version": "driver",
    "cuda_version": "CUDA",
    "cublaslt_version": "cuBLASLt",
    "gpu_uuid": "card",
    "host_name": "host",
    "kernelmark_build_type": "build type",
    "library_build_type": "build type of Google Benchmark",
    "kernel_architecture": "kernels' architecture",
    "seed": "seed",
}

# The probe's readings of one clock differ by less than this.
_LOWER_CLOCK = 0.97


def of_run(baseline: Results, contender: Results, findings: list[Finding]) -> Iterator[str]:
    for key, word in _WATCHED.items():
        before, after = baseline.values_of(key), contender.values_of(key)
        if before and after and before != after:
            yield f"the {word} changed: {', '.join(before)} -> {', '.join(after)}"

    lower = [clocks for finding in findings if (clocks := _lower_clock(finding))]
    if lower:
        before_mhz, after_mhz = (statistics.median(side) for side in zip(*lower, strict=True))
        yield f"the clock was lower on {len(lower)} of {len(findings)} rows: {before_mhz:.0f} -> {after_mhz:.0f} MHz"


def of_row(baseline: Results, contender: Results, finding: Finding) -> Iterator[str]:
    row = finding.row
    if finding.after is None:
        reason = contender.skipped.get(row.title) or (row.case and contender.skipped.get(row.case.model))
        if reason:
            yield f"skipped: {reason}"
    elif row.error is not None:
        yield row.error
    elif finding.verdict is Verdict.FAILED:
        yield "a time of 0 is no measurement"
    elif finding.before and finding.verdict in (Verdict.SLOWER, Verdict.NOISY, Verdict.FASTER):
        yield from _reference(baseline, contender, finding.before, row)
        if clocks := _lower_clock(finding):
            yield f"lower clock: {clocks[0]:.0f} -> {clocks[1]:.0f} MHz"
        for side, each in (("baseline", finding.before), ("contender", row)):
            if each.counter("unsteady"):
                yield f"the {side}'s batches disagreed"
        if finding.before.label != row.label:
            yield f"label: {finding.before.label or 'none'} -> {row.label or 'none'}"


def _lower_clock(finding: Finding) -> tuple[float, float] | None:
    before = finding.before and finding.before.counter("sm_mhz")
    after = finding.after and finding.after.counter("sm_mhz")
    return (before, after) if before and after and after < _LOWER_CLOCK * before else None


def _reference(baseline: Results, contender: Results, before: Row, after: Row) -> Iterator[str]:
    if contender.reference_of(after) is after:
        return
    own = relative_change(before.time, after.time)
    change = relative_change(baseline.reference_time(before), contender.reference_time(after))
    if own and change is not None:
        yield f"reference {'moved too' if change / own > 0.5 else 'did not move with it'} ({percent(change)})"
