"""What the page opens on: where our kernels win, where they lose, and where the most is left to gain."""

from dataclasses import dataclass

from kernelmark.names import Origin
from kernelmark.results import Results, Row, geometric_mean

# Closer than this is a tie.
MARGIN = 1.02


@dataclass(frozen=True)
class Contest:
    row: Row
    rival: str
    speedup: float


@dataclass(frozen=True)
class Summary:
    wins: list[Contest]  # Greatest first, as are the losses.
    losses: list[Contest]
    ties: int
    mean_speedup: float | None
    farthest_from_floor: list[Row]
    failed: list[Row]


def summarise(results: Results) -> Summary:
    timed = [row for row in results.rows.values() if row.time and row.case and row.origin is not Origin.CEILING]
    ours = [row for row in timed if row.origin.is_contender]
    contests = sorted(filter(None, (_contest(results, row) for row in ours)), key=lambda contest: contest.speedup)
    wins = [contest for contest in reversed(contests) if contest.speedup > MARGIN]
    losses = [contest for contest in contests if contest.speedup < 1 / MARGIN]
    return Summary(
        wins=wins,
        losses=losses,
        ties=len(contests) - len(wins) - len(losses),
        mean_speedup=geometric_mean(contest.speedup for contest in contests),
        farthest_from_floor=sorted((r for r in ours or timed if r.counter("sol")), key=lambda r: r.counter("sol") or 0),
        failed=[row for row in results.rows.values() if row.error is not None],
    )


def _contest(results: Results, row: Row) -> Contest | None:
    """Against the fastest baseline, which need not be the reference."""
    speedups = {
        other.case.implementation: other.time / row.time
        for other in results.rows_beside(row)
        if other.case and not other.origin.is_contender and other.time and row.time
    }
    reference = results.reference_of(row)
    if (speedup := row.counter("speedup")) and reference is not row:  # From alternating batches, so the better figure.
        speedups[reference.case.implementation if reference and reference.case else "the reference"] = speedup
    return min((Contest(row, *pair) for pair in speedups.items()), key=lambda contest: contest.speedup, default=None)
