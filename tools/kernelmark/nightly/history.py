"""The history folder: <GPU>/<suite>/<date>-<time>-<commit>/ for each night. docs/nightly.md gives the layout."""

import fcntl
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelmark import reader
from kernelmark.files import point, slug, write_whole
from kernelmark.nightly.jobs import outputs_of
from kernelmark.reader import LOG_FOLDER
from kernelmark.results import Results, Row
from kernelmark.tool import ToolError, say

_VERSION = 1
_RECORD = Path(LOG_FOLDER, "night.json")
_UNFINISHED = ".unfinished"


@contextmanager
def locked(history: Path) -> Iterator[None]:
    history.mkdir(parents=True, exist_ok=True)
    with (history / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ToolError(f"another nightly is at work in {history}") from None
        yield


def workbench(history: Path, fingerprint: str) -> Path:
    """Where a night stays, out of every reader's sight, until it is whole."""
    folder = history / _UNFINISHED / fingerprint
    if folder.exists():
        say("resuming an interrupted night")
    (folder / LOG_FOLDER).mkdir(parents=True, exist_ok=True)
    return folder


def set_aside(night: Path) -> Path:
    """Keeps a night that cannot be filed, where the next one will not resume it."""
    return night.rename(_unused(night.with_name(time.strftime("%Y-%m-%d-%H%M%S-set-aside", time.gmtime()))))


def write_record(night: Path, headline: str, notes: list[str], broken: list[str]) -> None:
    record = {"version": _VERSION, "verdict": headline, "notes": notes, "broken": broken}
    write_whole(night / _RECORD, json.dumps(record, indent=2) + "\n")


def accept(night: Path) -> None:
    """Makes it the baseline of its GPU and suite, unless something in it broke: that would pass from then on."""
    if broken := _broken_in(night) or [f"{row.title} failed" for row in wrong_kernels(_read_whole(night))]:
        raise ToolError(f"{night} cannot be accepted: {broken[0]}")
    write_whole(night.parent / "accepted", night.name + "\n")
    say(f"accepted {night} as the baseline")


def wrong_kernels(results: Results) -> list[Row]:
    """Ours and the user's, whatever the gate."""
    return [row for row in results.rows.values() if row.error is not None and row.origin.is_contender]


def _read_whole(night: Path) -> Results:
    results = reader.read(night)
    if lost := [output for output in outputs_of(night) if not output.exists()]:
        raise ToolError(f"{lost[0]} is gone")
    return results


def _broken_in(night: Path) -> list[str]:
    try:
        record = json.loads((night / _RECORD).read_bytes())
        version, broken = record["version"], list(record["broken"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ToolError(f"{night} is not the folder of a night: {_RECORD} cannot be read") from error
    if version != _VERSION:
        raise ToolError(f"{night / _RECORD}: has version {version}, and this release reads {_VERSION}")
    return broken


class Series:
    """The nights of one suite on one model of GPU."""

    def __init__(self, history: Path, gpu: str, suite: str) -> None:
        self._folder = history / slug(gpu) / slug(suite)

    def baseline(self) -> Results | None:
        """None until a night could be accepted. To have lost any part of it is an error, not a fresh start."""
        try:
            return self._read_accepted()
        except ToolError as error:
            raise ToolError(f"the accepted night is lost: {error}; --accept sets a new one") from error

    def _read_accepted(self) -> Results | None:
        marker = self._folder / "accepted"
        if not marker.exists():
            if any(not _broken_in(night) for night in self._nights()):
                raise ToolError(f"{marker} is gone")
            return None
        return _read_whole(self._folder / slug(marker.read_text(errors="replace").strip()))

    def _nights(self) -> list[Path]:
        return sorted(path.parents[1] for path in self._folder.glob(f"[0-9]*/{_RECORD}"))

    def recent(self, count: int) -> list[Results]:
        """Oldest first."""
        nights = []
        for folder in self._nights()[-count:]:
            try:
                nights.append(reader.read(folder))
            except ToolError as error:
                say(f"warning: the report leaves out a night: {error}")
        return nights

    def file(self, night: Path, results: Results) -> Path:
        first = min(results.runs, key=lambda run: run.date)
        self._folder.mkdir(parents=True, exist_ok=True)
        filed = night.rename(_unused(self._folder / slug(f"{first.date:%Y-%m-%d-%H%M%S}-{first.commit}")))
        with suppress(OSError):  # Only a convenience, and not every file system has links.
            point(self._folder / "latest", filed.name)
        return filed


def _unused(path: Path) -> Path:
    candidate, count = path, 1
    while candidate.exists():
        count += 1
        candidate = path.with_name(f"{path.name}.{count}")
    return candidate
