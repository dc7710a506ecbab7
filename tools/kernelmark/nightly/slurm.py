"""Runs jobs as a Slurm job array, a task to a lane. Run as a module, it is such a task."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from kernelmark import tool
from kernelmark.files import write_whole
from kernelmark.nightly import local
from kernelmark.nightly.jobs import Job
from kernelmark.reader import LOG_FOLDER

_JOBS = Path(LOG_FOLDER, "slurm.jobs")


def run(night: Path, jobs: list[Job], sbatch_options: list[str]) -> None:
    """Waits for the array. The nodes must see the night's folder, the programs and these tools under the same paths."""
    if shutil.which("sbatch") is None:
        raise tool.ToolError("--slurm: sbatch was not found")
    name = "kernelmark-" + hashlib.sha256(os.fsencode(night)).hexdigest()[:8]
    _cancel(name)  # A night that was killed outright may have left its array running.
    write_whole(night / _JOBS, json.dumps([asdict(job) for job in jobs], indent=2) + "\n")

    task = ["env", f"PYTHONPATH={Path(__file__).parents[2]}", sys.executable, "-m", __name__, str(night)]
    lanes = ",".join(map(str, sorted({job.lane for job in jobs})))
    command = ["sbatch", "--wait", "--quiet", *sbatch_options, f"--job-name={name}", f"--array={lanes}"]
    command += [f"--output={str(night / LOG_FOLDER).replace('%', '%%')}/slurm-%A_%a.log"]
    tool.say(f"waiting for the Slurm array {name}, tasks {lanes}")
    try:
        # Whether a task did its work shows in the jobs' outcomes, and sbatch says itself why it refuses.
        subprocess.run([*command, f"--wrap=exec {shlex.join(task)}"], stdout=sys.stderr, check=False)
    finally:
        _cancel(name)


def _cancel(name: str) -> None:
    subprocess.run(["scancel", "--quiet", f"--user={os.getuid()}", f"--name={name}"], check=False)


def _task(arguments: Sequence[str]) -> int:
    night = Path(arguments[0])
    jobs = [Job(**fields) for fields in json.loads((night / _JOBS).read_bytes())]
    lane = int(os.environ["SLURM_ARRAY_TASK_ID"])
    local.run(night, [job for job in jobs if job.lane == lane and job.outcome(night) is None])
    return tool.Exit.OK


if __name__ == "__main__":
    tool.run(_task)
