"""Each case's fastest row, as a table."""

from collections import defaultdict

from kernelmark.names import MANUAL_TIME
from kernelmark.text import microseconds

# Two runs on one card agree this well: docs/results.md.
_NOISE_SHARE, _NOISE_SECONDS = 0.01, 0.05e-6


def table(seconds: dict[str, float]) -> str:
    """From each row's time. Empty unless some case has two rows."""
    by_case = defaultdict(list)
    for name, time in seconds.items():
        case, _, implementation = name.removesuffix(MANUAL_TIME).rpartition("/")
        by_case[case].append((time, implementation))
    lines = [(case, *_verdict(*sorted(rows)[:2])) for case, rows in by_case.items() if len(rows) > 1]
    if not lines:
        return ""
    lines.insert(0, ("case", "winner", "time us", "next"))
    of_case, of_winner, of_time = (max(len(line[column]) for line in lines) for column in range(3))
    return "\n" + "".join(f"{a:<{of_case}}  {b:<{of_winner}}  {c:>{of_time}}  {d}\n" for a, b, c, d in lines)


def _verdict(first: tuple[float, str], second: tuple[float, str]) -> tuple[str, str, str]:
    (best, winner), (time, runner_up) = first, second
    is_tie = time - best <= max(_NOISE_SHARE * best, _NOISE_SECONDS)
    gap = "a tie" if is_tie else f"{time / best:.2f} times as long"
    return winner, microseconds(1e6 * best), f"{runner_up}, {gap}"
