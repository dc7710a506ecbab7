"""Sorts result files by GPU model, and each model's into nights. Times from different models never meet."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from kernelmark.reader import merge
from kernelmark.results import Results


@dataclass(frozen=True)
class Card:
    gpu: str
    nights: list[Results]  # Oldest first.
    current: Results


def cards_of(files: Iterable[Results]) -> list[Card]:
    """The card with the newest result comes first. Each case's newest result is its current one."""
    by_gpu = defaultdict(list)
    for file in sorted((file for file in files if file.rows or file.skipped), key=lambda file: file.runs[0].date):
        by_gpu[file.runs[0].gpu].append(file)
    cards = [Card(gpu, nights_of(own), _newest(own)) for gpu, own in by_gpu.items()]
    return sorted(cards, key=lambda card: card.nights[-1].runs[-1].date, reverse=True)


def nights_of(files: list[Results]) -> list[Results]:
    """The files of one folder belong together before those of two do."""
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.runs[0].path.parent].append(file)
    parts = [part for own in by_folder.values() for part in _joined(own)]
    return _joined(sorted(parts, key=lambda part: part.runs[0].date))


def _joined(parts: list[Results]) -> list[Results]:
    """A night ends where the commit changes, or a case comes round again."""
    nights: list[list[Results]] = []
    seen: set[str] = set()
    for part in parts:
        if not nights or part.runs[0].commit != nights[-1][0].runs[0].commit or not seen.isdisjoint(part.rows):
            nights.append([])
            seen.clear()
        nights[-1].append(part)
        seen.update(part.rows)
    return [merge(night) for night in nights]


def _newest(files: list[Results]) -> Results:
    rows = {name: row for file in files for name, row in file.rows.items()}
    in_use = {row.run for row in rows.values()}
    current = [file for file in files if file.runs[0] in in_use or not file.rows]
    skipped = {name: reason for file in current for name, reason in file.skipped.items()}
    return Results([file.runs[0] for file in current], rows, skipped)
