"""Runs jobs on this machine, the lanes side by side."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernelmark.nightly.jobs import Job


def run(night: Path, jobs: list[Job]) -> None:
    stop = threading.Event()

    def run_lane(lane: int) -> None:
        for job in jobs:
            if job.lane == lane and not stop.is_set():
                job.run(night, stop)

    lanes = {job.lane for job in jobs}
    with ThreadPoolExecutor(max(1, len(lanes))) as pool:
        try:
            list(pool.map(run_lane, lanes))
        finally:
            stop.set()
