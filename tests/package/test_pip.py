"""The package, installed by pip into a new environment away from the checkout, is all that a user needs."""

import json
import os
import subprocess
import sys

import pytest

from consumer import PATIENCE
from kernelmark import VERSION
from programs import PROGRAMS, QUICK, ROOT, run


def source_of(kind, folder):
    if kind == "wheel":
        return os.environ.get("KERNELMARK_WHEEL") or pytest.skip("KERNELMARK_WHEEL names no wheel; .ci/run makes one")
    if os.environ.get("KERNELMARK_SLOW_TESTS") != "1":
        pytest.skip("it builds everything again; set KERNELMARK_SLOW_TESTS=1")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder / "clone"], check=True)
    return f"git+{(folder / 'clone').as_uri()}"


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_it_runs_compares_reports_and_imports_without_pytorch(kind, tmp_path):
    source = source_of(kind, tmp_path)
    run(sys.executable, "-m", "venv", tmp_path / "venv")

    def installed(name, *arguments, **options):
        command = ("env", "-u", "KERNELMARK_BUILD_DIR", "-u", "PYTHONPATH", tmp_path / "venv/bin" / name)
        return run(*command, *arguments, cwd=tmp_path, timeout=PATIENCE, **options)

    installed("pip", "install", "--no-compile", source)
    assert "torch" not in installed("pip", "freeze").stdout
    assert f"Version: {VERSION}\n" in installed("pip", "show", "kernelmark").stdout
    assert installed("kernelmark", "--version").stdout == f"kernelmark {VERSION}\n"
    assert "--beside" in installed("kernelmark-pytorch", "--help").stdout

    (tmp_path / "shapes.csv").write_text("rows,cols\n9,264\n")
    installed("kernelmark", "import", "shapes.csv", "-o", "suite.yaml")
    installed("kernelmark", "run", "rmsnorm", "--suite=suite.yaml", "--device=cpu", QUICK, "--benchmark_out=a.json")
    assert len(json.loads((tmp_path / "a.json").read_text())["benchmarks"]) == 3
    assert "add_rmsnorm" in installed("kernelmark", "compare", "benchmarks", "a.json", "a.json").stdout
    installed("kernelmark", "report", "a.json")
    assert "add_rmsnorm" in (tmp_path / "report.html").read_text()

    installed("kernelmark", "nightly", "--device=cpu", "--repetitions=1", "--suite=suite.yaml", "--", QUICK)
    (night,) = tmp_path.glob("history/*/*/latest")
    assert {path.stem for path in night.glob("bench_*.json")} == {program.name for program in PROGRAMS}
