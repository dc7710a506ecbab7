"""One run of one program. A job is done once its outcome is on disk, and is not run again while its inputs last."""

import glob
import hashlib
import json
import os
import signal
import subprocess
import threading
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from kernelmark import reader
from kernelmark.files import draft_of, publish, write_whole
from kernelmark.nightly.card_watch import CardWatch
from kernelmark.reader import LOG_FOLDER
from kernelmark.results import Results
from kernelmark.tool import Exit, ToolError, say

RECHECK = ".recheck-"  # In the name of a job that measures rows again.

_OUTCOME = ".outcome"
_SECONDS_BETWEEN_LOOKS = 2
_SECONDS_TO_STOP = 10
_INTERRUPTS = (-signal.SIGINT, -signal.SIGTERM, -signal.SIGHUP)


@dataclass(frozen=True)
class Outcome:
    code: int
    fault: str | None  # What went wrong, beyond what the rows say.
    notes: list[str]
    inputs: dict[str, str] = field(default_factory=dict)  # By path, the digest of each suite and model that it read.


@dataclass(frozen=True)
class Job:
    name: str
    lane: int  # From 1. A lane is one card, and runs its jobs in turn.
    command: list[str]
    output: str  # Inside the night's folder.
    timeout: float

    def outcome(self, night: Path) -> Outcome | None:
        path = self._outcome_path(night)
        # Listing the folder makes a network file system look again.
        return Outcome(**json.loads(path.read_bytes())) if path in set(path.parent.iterdir()) else None

    def results(self, night: Path) -> Results:
        path = night / self.output
        return reader.read_file(path) if path.exists() else Results()

    def run(self, night: Path, stop: threading.Event) -> None:
        """Leaves nothing but its log if it is interrupted."""
        say(f"running {self.name}")
        watch = None if "--device=cpu" in self.command else CardWatch()
        for stale in (night / self.output).parent.glob(f".{glob.escape(Path(self.output).name)}.*"):
            stale.unlink()  # Of a try that was killed outright.
        with draft_of(night / self.output) as draft:
            code, fault = self._execute(night, draft, stop, watch)
            if stop.is_set() or code in _INTERRUPTS:
                return
            try:
                results = reader.read_file(draft)
                publish(draft, night / self.output)
            except ToolError:
                results = Results()
                (night / self.output).unlink(missing_ok=True)

        if fault is None and not _speaks_for_itself(code, results):
            fault = f"died of {signal.strsignal(-code)}" if code < 0 else f"exited with {code}"
            fault += "" if results.runs else " and left no results"
            fault += f": {last_line}" if (last_line := self._last_message(night)) else ""
        notes = watch.notes(results.runs[0].get("gpu_uuid")) if watch and results.runs else []
        inputs = {str(path): digest_of(path) for run in results.runs for path in run.files[1:]}
        outcome = Outcome(code, fault and f"{self.name}: {fault} (see {self._log_path(Path())})", notes, inputs)
        write_whole(self._outcome_path(night), json.dumps(asdict(outcome), indent=2) + "\n")

    def _execute(
        self, night: Path, out: Path, stop: threading.Event, watch: CardWatch | None
    ) -> tuple[int, str | None]:
        if watch:
            watch.look_while_idle()
        command = [*self.command, f"--benchmark_out={out}", "--benchmark_out_format=json"]
        with self._log_path(night).open("wb") as log:
            try:
                process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log)
            except OSError as error:
                return Exit.RED, f"could not start: {error.strerror}"
        fault = self._supervise(process, stop, watch)
        if watch:
            watch.look_while_idle()
        return process.returncode, fault

    def _supervise(
        self, process: subprocess.Popen[bytes], stop: threading.Event, watch: CardWatch | None
    ) -> str | None:
        start = last_look = time.monotonic()
        try:
            while not _ends_within(process, 0.1):
                if stop.is_set():
                    process.terminate()
                    _ends_within(process, _SECONDS_TO_STOP)
                    break
                if time.monotonic() - start > self.timeout:
                    return f"timed out after {self.timeout:g} s"
                if watch and time.monotonic() - last_look > _SECONDS_BETWEEN_LOOKS:
                    watch.look()
                    last_look = time.monotonic()
        finally:
            process.kill()
            process.wait()
        return None

    def _last_message(self, night: Path) -> str:
        lines = self._log_path(night).read_text(errors="replace").strip().splitlines()
        return lines[-1][:400] if lines else ""

    def _log_path(self, night: Path) -> Path:
        return night / LOG_FOLDER / f"{self.name}.log"

    def _outcome_path(self, night: Path) -> Path:
        return night / LOG_FOLDER / f"{self.name}{_OUTCOME}"


def forget(night: Path, but: list[Job]) -> None:
    """The other jobs count as not done, second measurements too."""
    for path in (night / LOG_FOLDER).glob(f"*{_OUTCOME}"):
        if path.stem not in [job.name for job in but]:
            path.unlink()


def outputs_of(night: Path) -> list[Path]:
    """The result files that a night's programs left, as its log tells."""
    names = [path.stem for path in sorted((night / LOG_FOLDER).glob(f"*{_OUTCOME}")) if RECHECK not in path.name]
    return [night / f"{name}.json" for name in names]


def digest_of(path: Path) -> str:
    """Empty for what is no file."""
    if not os.path.isfile(path):
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _ends_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def _speaks_for_itself(code: int, results: Results) -> bool:
    if code == Exit.RED:
        return any(row.error is not None for row in results.rows.values())
    return code == Exit.OK and bool(results.runs)
