"""Which jobs make a night."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from kernelmark.compare.sources import FILTER_FLAG
from kernelmark.nightly.jobs import RECHECK, Job, digest_of
from kernelmark.reader import LOG_FOLDER
from kernelmark.tool import user_path

# std::regex has a limit on a pattern's size.
_NAMES_PER_FILTER = 50


@dataclass(frozen=True)
class Plan:
    programs: list[Path]
    suite: str
    repetitions: int
    devices: list[str]  # One for each lane.
    flags: list[str]
    timeout: float

    @property
    def suite_name(self) -> str:
        return Path(self.suite).stem if Path(self.suite).is_file() else self.suite

    def jobs(self) -> list[Job]:
        lanes = len(self.devices)
        jobs = []
        for program in self.programs:
            for lane, device in enumerate(self.devices, 1):
                name = program.name + (f".{lane}of{lanes}" if lanes > 1 else "")
                command = [str(program), f"--suite={self.suite}", f"--benchmark_repetitions={self.repetitions}"]
                command += [*self.flags, f"--device={device}", f"--shard={lane}/{lanes}"]
                jobs.append(Job(name, lane, command, f"{name}.json", self.timeout))
        return jobs

    def fingerprint(self) -> str:
        """A night resumes only with the same programs, flags and named files, or it would mix unlike times."""
        defaults = sorted(item for item in os.environ.items() if item[0].startswith("BENCHMARK_"))
        digest = hashlib.sha256(repr([defaults, *(job.command for job in self.jobs())]).encode())
        named = [user_path(flag.partition("=")[2] if flag.startswith("--") else flag) for flag in self.flags]
        for path in [*self.programs, Path(self.suite), *named, *(folder / "config.json" for folder in named)]:
            digest.update(digest_of(path).encode())
        return digest.hexdigest()[:16]


def rechecks(first: Job, names: list[str]) -> list[Job]:
    """Jobs that measure some of `first`'s rows again, in the same lane."""
    jobs = []
    for start in range(0, len(names), _NAMES_PER_FILTER):
        some = (re.sub(r"[][(){}.*+?^$|\\]", r"\\\g<0>", name) for name in names[start : start + _NAMES_PER_FILTER])
        pattern = f"^({'|'.join(some)})$"
        name = f"{first.name}{RECHECK}{hashlib.sha256(pattern.encode()).hexdigest()[:8]}"
        command = [*first.command, "--shard=1/1", FILTER_FLAG + pattern]
        jobs.append(Job(name, first.lane, command, f"{LOG_FOLDER}/{name}.json", first.timeout))
    return jobs
