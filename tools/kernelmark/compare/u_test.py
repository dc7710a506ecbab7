"""The two-sided Mann-Whitney U test, on many pairs of samples at once."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

Samples = tuple[Sequence[float], Sequence[float]]

# Beyond this many pairings of repetitions, the normal approximation is close and the exact distribution slow.
_MOST_EXACT = 400


def p_values(pairs: Sequence[Samples], alpha: float) -> list[float | None]:
    """None where the repetitions are too few to tell: even samples that lie wholly apart would not reach `alpha`."""
    by_size = defaultdict(list)
    for index, (before, after) in enumerate(pairs):
        by_size[len(before), len(after)].append(index)

    found: list[float | None] = [None] * len(pairs)
    for (n, m), indices in by_size.items():
        if min(n, m) < 2 or 2 / math.comb(n + m, n) >= alpha:
            continue
        apart = (range(n), range(n, n + m))
        best, *values = _test([apart, *(pairs[index] for index in indices)])
        if best < alpha:
            for index, value in zip(indices, values, strict=True):
                found[index] = value
    return found


def _test(pairs: Sequence[Samples]) -> list[float]:
    from scipy.stats import mannwhitneyu  # Takes a second to load, and single runs do without it.

    # SciPy is slow for each pair. The test sees only the order of the values, and many pairs share theirs.
    orders = [_ranks(pair) for pair in pairs]
    distinct = list(dict.fromkeys(orders))
    before, after = zip(*distinct, strict=True)
    method = "exact" if len(before[0]) * len(after[0]) <= _MOST_EXACT else "asymptotic"
    result = mannwhitneyu(before, after, alternative="two-sided", method=method, axis=1)
    by_order = {order: 1.0 if math.isnan(p) else float(p) for order, p in zip(distinct, result.pvalue, strict=True)}
    return [by_order[order] for order in orders]


def _ranks(pair: Samples) -> tuple[tuple[int, ...], ...]:
    """For each sample, where its values stand among those of both. Equal values have equal ranks."""
    pooled = sorted([*pair[0], *pair[1]])
    return tuple(tuple(bisect_left(pooled, value) for value in sorted(sample)) for sample in pair)
