"""No program or tool writes over what it reads, or writes two things to one file."""

import json
import shutil

import pytest

from programs import JSON, QUICK, RMSNORM, ROOT, SWIGLU, run
from result_files import COMPARE, REPORT

CPU = ("--device=cpu", "--tokens=1", QUICK)


@pytest.fixture
def folder(tmp_path):
    shutil.copy(ROOT / "configs/models/llama3_1b.yaml", tmp_path / "m.yaml")
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf/config.json").write_text("{}")
    (tmp_path / "s.yaml").write_text("sweeps: [{models: [m.yaml]}]\n")
    (tmp_path / "soft").symlink_to("m.yaml")
    (tmp_path / "hard").hardlink_to(tmp_path / "m.yaml")
    (tmp_path / "dangling").symlink_to("new")
    (tmp_path / "runs").mkdir()
    run(SWIGLU, "--suite=s.yaml", *CPU, "--benchmark_out=runs/old.json", cwd=tmp_path)
    return tmp_path


def refused(folder, *command, **options):
    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    stderr = run(*command, cwd=folder, code=2, **options).stderr
    assert contents() == before
    return stderr


@pytest.mark.parametrize(
    "flags",
    [
        "--model=m.yaml --benchmark_out=m.yaml",
        "--model=m.yaml --benchmark_out=hf/../m.yaml --plan",
        "--model=m.yaml --benchmark_out=soft",
        "--model=soft --benchmark_out=hard",
        "--model=hf --benchmark_out=hf/config.json",
        "--suite=s.yaml --benchmark_out=s.yaml",
        "--suite=s.yaml --benchmark_out=m.yaml",
        "--suite=s.yaml --model=llama7b --benchmark_out=m.yaml",
        "--suite=s.yaml --tune=random --tuning=s.yaml",
        "--model=m.yaml --tune=random --tune_log=soft",
        "--tune=random --tuning=new --benchmark_out=dangling",
    ],
)
def test_a_program_refuses(flags, folder):
    assert "name the same file" in refused(folder, RMSNORM, *CPU, *flags.split())


def test_standard_output_counts_as_a_file_unless_it_is_a_pipe_or_a_device(folder):
    with (folder / "runs/old.json").open("a") as out:
        assert "standard output" in refused(folder, SWIGLU, "--plan", "--benchmark_out=runs/old.json", stdout=out)
    assert '"cases"' in run(SWIGLU, "--plan", "--benchmark_out=/dev/stdout").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        "benchmarks runs/old.json PROGRAM --benchmark_out=runs/old.json",
        "benchmarks PROGRAM runs --benchmark_out=./runs/old.json",
        "benchmarks runs runs --junit=runs/old.json",
        "benchmarks runs runs --junit=soft",
        "benchmarks runs PROGRAM --model=hf/config.json --junit=hf/config.json",
        "benchmarks runs ./program --junit=program",
    ],
)
def test_compare_spares_its_inputs(arguments, folder):
    (folder / "program").write_text(f'#!/bin/sh\nexec "{SWIGLU}" "$@"\n')
    (folder / "program").chmod(0o755)
    assert "would be overwritten" in refused(folder, COMPARE, *arguments.replace("PROGRAM", str(SWIGLU)).split())


@pytest.mark.parametrize(
    "command",
    [
        [COMPARE, "benchmarks", SWIGLU, SWIGLU, "--benchmark_out=new"],
        [COMPARE, "benchmarks", "runs", SWIGLU, "--benchmark_out=new", "--junit=./new"],
        [COMPARE, "benchmarks", "runs", "runs", "--markdown=dangling", "--junit=new"],
        [REPORT, "runs", "--output=new", "--csv=runs/../new"],
    ],
)
def test_two_outputs_may_not_share_a_file(command, folder):
    assert "named twice" in refused(folder, *command)


def test_the_report_spares_the_suite_that_its_results_came_from(folder):
    assert "would be overwritten" in refused(folder, REPORT, "runs", "--csv=s.yaml")


@pytest.mark.parametrize("listing", ["--plan", "--benchmark_list_tests"])
def test_a_listing_goes_to_the_output_file_too(listing, tmp_path):
    out = tmp_path / "out"
    assert run(SWIGLU, listing, f"--benchmark_out={out}").stdout == run(SWIGLU, listing).stdout
    assert json.loads(out.read_text()) == json.loads(run(SWIGLU, listing, JSON).stdout)
    run(SWIGLU, listing, f"--benchmark_out={out}", "--benchmark_out_format=csv")
    assert out.read_text() == run(SWIGLU, listing, "--benchmark_format=csv").stdout
    for path in ("/dev/full", tmp_path / "no/folder"):
        assert f"cannot write {path}" in run(SWIGLU, listing, f"--benchmark_out={path}", code=1).stderr
