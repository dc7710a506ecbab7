"""The nightly as a job array, on a one-node Slurm of the test's own."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from programs import BUILD, PROGRAMS, run
from result_files import NIGHTLY

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=one Default=YES
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(ready):
    deadline = time.monotonic() + 60
    while not ready():
        assert time.monotonic() < deadline, "Slurm did not start"
        time.sleep(0.2)


@pytest.fixture(scope="module")
def cluster(need):
    """The environment that reaches it."""
    munged, slurmctld, slurmd = map(need, ("munged", "slurmctld", "slurmd"))
    if os.geteuid() != 0:
        pytest.skip("slurmd needs root")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIG.format(host=host, folder=folder, ports=(free_port(), free_port())))
        (folder / "key").write_bytes(os.urandom(128))
        env = {"SLURM_CONF": str(folder / "slurm.conf")}

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command, env=os.environ | env))
            stack.callback(daemon.terminate)

        files = {"socket": "munge", "key-file": "key", "pid-file": "munged.pid", "seed-file": "seed"}
        start(munged, "--foreground", "--force", *(f"--{flag}={folder / file}" for flag, file in files.items()))
        wait_until((folder / "munge").exists)
        start(slurmctld, "-D")
        start(slurmd, "-D", "-N", "one")
        sinfo = ["sinfo", "--noheader", "--format=%t"]
        wait_until(lambda: subprocess.run(sinfo, env=os.environ | env, capture_output=True).stdout == b"idle\n")
        yield env


def test_an_array_runs_the_night_and_a_refused_one_resumes(cluster, tmp_path):
    command = [NIGHTLY, f"--programs={BUILD}", "--history=his tory", "--suite=smoke", "--repetitions=1"]
    command += ["--device=cpu", "--slurm=3"]
    refused = run(*command, "--sbatch=--partition=none", cwd=tmp_path, env=cluster, code=2).stderr
    assert "invalid partition" in refused
    assert "the same command resumes the night" in refused

    output = run(*command, "--sbatch=--partition=all", cwd=tmp_path, env=cluster).stdout
    listings = (run(program, "--suite=smoke", "--device=cpu", "--benchmark_list_tests").stdout for program in PROGRAMS)
    assert f"GREEN: {sum(len(listing.splitlines()) for listing in listings)} new" in output
    night = tmp_path / "his tory/cpu/smoke/latest"
    assert len(list(night.glob("bench_rmsnorm.?of3.json"))) == len(list(night.glob("log/slurm-*.log"))) == 3
