"""The nightly, on programs that replay an H100's night and on the real ones."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from programs import BUILD, PROGRAMS, ROOT, run
from result_files import COMPARE, NIGHTLY, REPORT

LARGE = "^rmsnorm/llama3_8b/.*tokens:4096/.*/kernelmark/"

NVIDIA_SMI = """#!/bin/sh
case $1 in
  --query-gpu=uuid) printf 'GPU-0\\nGPU-1\\n' ;;
  --query-gpu=*) printf 'GPU-0, 350.00, 700.00, 0x0000000000000005\\nGPU-1, 700.00, 700.00, 0x0000000000000040\\n' ;;
  *) printf 'GPU-0, 42, python3\\nGPU-1, 43, miner\\n' ;;
esac
"""


class Team:
    def __init__(self, folder):
        self.programs, self.history = folder / "build", folder / "his tory"
        self.series = self.history / "H100" / "nightly"
        self.command = [NIGHTLY, f"--programs={self.programs}", f"--history={self.history}"]
        self.env = {"PYTHONPATH": str(ROOT / "tests" / "support"), "PATH": f"{self.programs}:{os.environ['PATH']}"}
        replay = f"#!{sys.executable}\nimport replay\nreplay.main()\n"
        self.programs.mkdir()
        for name, text in {"bench_ceilings": replay, "bench_rmsnorm": replay, "nvidia-smi": NVIDIA_SMI}.items():
            (self.programs / name).write_text(text)
            (self.programs / name).chmod(0o755)

    def direct(self, **script):
        (self.programs / "script.json").write_text(json.dumps(script))
        (self.programs / "calls").write_text("")

    def night(self, *options, code=0, **script):
        self.direct(**script)
        result = run(*self.command, *options, env=self.env, code=code)
        return result.stdout + result.stderr

    def start_and_hang(self, *options, **script):
        self.direct(hang="bench_rmsnorm", **script)
        process = subprocess.Popen([*self.command, *options], env=os.environ | self.env, start_new_session=True)
        deadline = time.monotonic() + 60
        while len(self.calls()) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        return process

    def calls(self):
        return (self.programs / "calls").read_text().splitlines()

    def nights(self):
        return sorted(path.name for path in self.series.glob("2*"))

    def accepted(self):
        return (self.series / "accepted").read_text().strip()


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    team = Team(tmp_path_factory.mktemp("first"))
    return team, team.night()


@pytest.fixture
def team(tmp_path, first_night):
    """With one night behind it."""
    team = Team(tmp_path)
    shutil.copytree(first_night[0].history, team.history, symlinks=True)
    return team


def test_the_first_night_becomes_the_baseline(first_night, tmp_path):
    team, output = first_night
    assert "GREEN: 38 new" in output
    assert team.nights() == [team.accepted()] == [(team.series / "latest").resolve().name]
    files = {path.name for path in (team.series / "latest").iterdir()}
    assert files == {"bench_ceilings.json", "bench_rmsnorm.json", "summary.md", "junit.xml", "report.html", "log"}


def test_it_notes_the_state_of_its_own_card(first_night):
    team, output = first_night
    for text in (output, (team.series / "latest" / "report.html").read_text()):
        for note in (
            "limit of 350.00 W, where the default is 700.00 W",
            "throttled: power cap",
            "ran python3 (pid 42)",
        ):
            assert note in text
        assert "miner" not in text


def test_a_slow_creep_cannot_move_the_baseline_but_accept_does(team, tmp_path):
    first = team.accepted()
    assert "GREEN: 38 same" in team.night(slow={LARGE: 1.02})
    assert "RED: 1 SLOWER" in team.night(slow={LARGE: 1.04}, code=1)
    assert team.calls()[-1] == "bench_rmsnorm again 0"
    assert team.accepted() == first

    run(COMPARE, "benchmarks", team.series / first, team.series / "latest", code=1)
    assert "3 nights" in run(REPORT, team.history, "-o", "-").stdout

    team.night("--accept", team.series / "latest")
    assert (team.calls(), team.accepted()) == ([], team.nights()[-1])
    team.night("--accept", slow={LARGE: 2})
    assert "GREEN: 38 same" in team.night(slow={LARGE: 2})


def test_a_suspect_that_a_fresh_process_clears_is_noise(team):
    assert "GREEN: 1 noisy" in team.night(slow={LARGE: 1.5}, again={})
    (recheck,) = (team.series / "latest" / "log").glob("*recheck*.json")
    assert len({entry["run_name"] for entry in json.loads(recheck.read_text())["benchmarks"]}) == 1


def test_baselines_and_ceilings_only_warn_unless_gated(team):
    output = team.night(slow={"/cub/|^copy": 1.5}, wrong="/thrust/")
    assert "GREEN: 11 warn: failed, 12 warn: slower" in output
    assert len(team.calls()) == 2
    assert "RED: 1 SLOWER" in team.night("--gate=^copy", slow={"/cub/|^copy": 1.5}, code=1)


def test_a_wrong_kernel_is_red_and_cannot_be_accepted(team):
    first = team.accepted()
    output = team.night("--accept", wrong=LARGE, code=1)
    assert "y[0, 0] is wrong" in output
    assert "cannot be accepted" in team.night("--accept", team.series / "latest", code=2)
    assert team.accepted() == first


def test_a_crashed_program_costs_only_its_own_cases(team):
    output = team.night(crash="bench_ceilings", code=1)
    assert "bench_ceilings: died of Killed" in output
    assert "RED: 1 fault, 4 warn: missing, 34 same" in output


def test_a_hung_program_is_stopped(team):
    output = team.night("--timeout=3", hang="bench_ceilings", code=1)
    assert "bench_ceilings: timed out after 3 s" in output
    assert "33 same" in output


@pytest.mark.parametrize("outright", [False, True])
def test_an_interrupted_night_stays_unseen_and_resumes(team, outright):
    process = team.start_and_hang()
    assert "another nightly is at work" in run(*team.command, code=2).stderr
    if outright:
        os.killpg(process.pid, signal.SIGKILL)
    else:
        process.terminate()
    assert process.wait(20) == (-signal.SIGKILL if outright else 128 + signal.SIGTERM)
    assert len(team.nights()) == 1

    assert "GREEN: 38 same" in team.night()
    assert team.calls() == ["bench_rmsnorm 1/1 0"]
    assert not list((team.series / "latest").glob(".*"))


def test_a_rebuilt_program_starts_the_night_anew(team):
    process = team.start_and_hang()
    process.terminate()
    process.wait(20)
    with (team.programs / "bench_rmsnorm").open("a") as program:
        program.write("# Rebuilt.\n")
    team.night()
    assert len(team.calls()) == 2


@pytest.mark.parametrize("changed", ["--model", "--tuning", "a model of the suite", "commit"])
def test_nothing_from_before_a_change_is_resumed(team, tmp_path, changed):
    file = tmp_path / "file.yaml"
    file.write_text("before")
    options = ["--", f"{changed}={file}"] if changed.startswith("--") else []
    context = {"input_files": [str(file)]} if changed == "a model of the suite" else {}
    process = team.start_and_hang(*options, context=context)
    process.terminate()
    process.wait(20)
    file.write_text("after")
    team.night(*options, context={"git_commit": "b" * 40} if changed == "commit" else context)
    assert sorted(team.calls()) == ["bench_ceilings 1/1 0", "bench_rmsnorm 1/1 0"]


def test_each_local_gpu_takes_a_shard_and_its_own_suspects(team):
    team.env["CUDA_VISIBLE_DEVICES"] = "3,5"
    assert "RED: 11 SLOWER, 27 same" in team.night("--device=all", slow={"norm/.*/kernelmark/": 2}, code=1)
    assert {"bench_rmsnorm 1/2 0", "bench_rmsnorm 2/2 1", "bench_rmsnorm again 0", "bench_rmsnorm again 1"} < set(
        team.calls()
    )


def test_each_gpu_model_has_its_own_baseline_and_a_night_has_one_model(team):
    assert "GREEN: 38 new" in team.night(gpus={"0": "A100"}, slow={"": 2})
    assert "different GPUs, A100 and H100" in team.night("--device=0,1", gpus={"1": "A100"}, code=2)
    assert len(team.nights()) == 1


def test_a_gate_that_matches_nothing_is_bad_input_and_loses_no_work(team):
    assert "--gate 'rmsnrom' matches no row" in team.night("--gate=rmsnrom", code=2)
    assert "GREEN: 38 same" in team.night("--gate=rmsnorm")
    assert team.calls() == []


def test_a_tilde_is_the_home_folder(team, tmp_path):
    team.env["HOME"] = str(tmp_path)
    assert "GREEN: 38 same" in team.night(f"--history=~/{team.history.name}")


def test_a_wrong_kernel_outside_the_gate_is_never_accepted(team):
    first = team.accepted()
    assert "not accepted" in team.night("--accept", "--gate=^copy", wrong=LARGE, code=1)
    assert team.accepted() == first


def test_a_gated_row_that_failed_in_the_baseline_too_is_red(team):
    team.night("--accept", wrong="/thrust/")
    assert "11 still failing" in team.night(wrong="/thrust/")
    assert "RED: 11 FAILED" in team.night("--gate=thrust", wrong="/thrust/", code=1)


def test_after_a_first_night_that_broke_the_next_is_the_baseline(tmp_path):
    team = Team(tmp_path)
    team.night(wrong=LARGE, code=1)
    assert "GREEN: 38 new" in team.night()
    assert team.accepted() == team.nights()[-1]


@pytest.mark.parametrize("lost", ["{night}", "accepted", "{night}/bench_rmsnorm.json"])
def test_a_deleted_baseline_is_no_fresh_start(team, lost):
    path = team.series / lost.format(night=team.accepted())
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert "the accepted night is lost" in team.night(code=2)
    team.night("--accept")
    assert (team.calls(), team.nights()[-1]) == ([], team.accepted())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--suite=nope"], "unknown suite 'nope'"),
        (["--", "--tokens=0"], "--tokens"),
        (["--", "--shard=1/2"], "the nightly sets it"),
        (["--device=0,0"], "different GPU numbers"),
        (["--repetitions=0"], "whole number"),
        (["--gate=("], "no regular expression"),
        (["--programs=none"], "no program there"),
        (["--accept=none"], "not the folder of a night"),
        (["--sbatch=-p"], "needs --slurm"),
    ],
)
def test_bad_input_exits_2(tmp_path, options, cause):
    assert cause in run(NIGHTLY, f"--programs={BUILD}", "--device=cpu", *options, cwd=tmp_path, code=2).stderr


def test_no_gpu_exits_3(tmp_path):
    result = run(NIGHTLY, f"--programs={BUILD}", cwd=tmp_path, env={"CUDA_VISIBLE_DEVICES": ""}, code=3)
    assert "no usable GPU" in result.stderr


def test_the_real_programs_in_shards_and_measured_again(tmp_path):
    (tmp_path / "tiny.yaml").write_text(
        "ops: [rmsnorm, add_rmsnorm, rmsnorm_bwd, softmax, softmax_bwd, softmax_full,"
        " swiglu, quantize, read, write, copy]\n"
        "cases: [a.b/rows:2/cols:4096, rows:3/cols:4096, bytes:65536]"
    )
    command = [
        NIGHTLY,
        f"--programs={BUILD}",
        "--suite=tiny.yaml",
        "--repetitions=1",
        "--device=cpu,cpu",
        "--gate=norm",
    ]
    assert "GREEN: 23 new" in run(*command, cwd=tmp_path).stdout
    files = list((tmp_path / "history/cpu/tiny/latest").glob("*.json"))
    assert len(files) == 2 * len(PROGRAMS)
    for file in files:
        content = json.loads(file.read_text())
        file.write_text(json.dumps(content | {"benchmarks": [e | {"real_time": 1} for e in content["benchmarks"]]}))
    output = run(*command, cwd=tmp_path, code=1).stdout
    assert "RED: 6 SLOWER, 17 warn: slower" in output
    assert output.count("measured again: ") == 6
    assert "no result" not in output
