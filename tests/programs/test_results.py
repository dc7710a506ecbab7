"""Whole runs: their rows, counters, formats and exit codes."""

import csv
import io
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from programs import (
    CEILINGS,
    COUNTERS,
    FAULTY,
    JSON,
    PROGRAMS,
    QUICK,
    RMSNORM,
    ROUNDS_TO_E4M3,
    by_implementation,
    names,
    results,
    run,
    strict_json,
)

CASE = "--case=rows:9/cols:264"
GOOGLE_COMPARE = Path(os.environ.get("GOOGLE_BENCHMARK_COMPARE", "/usr/share/benchmark/compare.py"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_smoke_rows_carry_every_counter(program, device):
    document = results(program, "--suite=smoke", device, "--benchmark_context=team=infra")
    rows = document["benchmarks"]
    assert [row["name"] for row in rows] == [name + "/manual_time" for name in names(program, "--suite=smoke", device)]
    for row in rows:
        assert all(math.isfinite(row[counter]) for counter in COUNTERS)
        assert row["time_unit"] == "ns"
        assert 0 < row["p20_us"] <= row["p50_us"] <= row["p80_us"] <= row["p90_us"]
        assert row["GB/s"] * 1e9 == pytest.approx(row["bytes_per_second"])
        assert row["sol"] > 0
        assert row["speedup"] > 0
        rounds_twice = row["name"].startswith(("moe/", "fused_gemm/", "qkv_rope_cache/"))
        error = 4e-2 if ROUNDS_TO_E4M3.search(row["name"]) else 6e-3 if rounds_twice else 4e-3
        assert row["rel_err"] < error
        assert row["cosine"] > 1 - error**2
    context = document["context"]
    assert (context["kernelmark_schema"], context["team"], context["skipped"]) == (1, "infra", [])
    described = "kernelmark_version git_commit gpu_name gpu_uuid compute_capability driver_version cuda_version"
    assert all(context[key] for key in [*described.split(), "cublaslt_version", "cache", "timer", "power", "pdl"])


def test_the_reported_time_is_that_of_one_launch(device):
    for row in results(RMSNORM, CASE, device, "--benchmark_filter=^rmsnorm/")["benchmarks"]:
        assert row["GB/s"] * row["real_time"] == pytest.approx((2 * 9 + 1) * 264 * 2)


@pytest.mark.parametrize("cache", ["cold", "warm", "weights"])
@pytest.mark.parametrize("timer", ["batch", "single", "stream"])
def test_every_setting_runs_right(cache, timer, device):
    rows = results(RMSNORM, CASE, device, f"--cache={cache}", f"--timer={timer}", "--pdl")["benchmarks"]
    assert all(row["real_time"] > 0 for row in rows)
    assert all((f"/cache:{cache}/" in row["name"]) == (cache != "cold") for row in rows)
    assert all((f"/timer:{timer}/" in row["name"]) == (timer != "batch") for row in rows)


def test_the_seed_decides_the_operands(device):
    def error(seed):
        return results(RMSNORM, CASE, device, f"--seed={seed}", "--once")["benchmarks"][0]["rel_err"]

    assert error(1) == error(1) != error(2)


@pytest.mark.parametrize(("failing", "code"), [("", 0), ("one_nan|", 1)])
def test_repetitions_give_strict_json_and_valid_csv(failing, code, device, tmp_path):
    out = tmp_path / "out.csv"
    arguments = [CASE, device, f"--benchmark_filter=/({failing}right)/", "--benchmark_repetitions=9"]
    rows = results(FAULTY, *arguments, f"--benchmark_out={out}", "--benchmark_out_format=csv", code=code)["benchmarks"]
    assert sum(row.get("error_occurred", False) for row in rows) == 9 * code
    assert [row.get("aggregate_name") for row in rows[-13:]] == [None] * 9 + ["mean", "median", "stddev", "cv"]
    assert rows[-3]["real_time"] == pytest.approx(sorted(row["real_time"] for row in rows[-13:-4])[4])
    assert rows[-1]["real_time"] == pytest.approx(rows[-2]["real_time"] / rows[-4]["real_time"])

    header, *lines = csv.reader(io.StringIO(out.read_text()), strict=True)
    assert set(header) >= COUNTERS
    for line, row in zip(lines, rows, strict=True):
        cells = dict(zip(header, line, strict=True))
        assert (cells["name"], cells["error_message"]) == (row["name"], row.get("error_message", ""))
        assert float(cells["real_time"] or 0) == row["real_time"]


def test_aggregates_only_and_interleaving(device, tmp_path):
    out = tmp_path / "out.json"
    flags = ["--benchmark_repetitions=3", "--benchmark_enable_random_interleaving", f"--benchmark_out={out}"]
    shown = results(RMSNORM, CASE, device, *flags, "--benchmark_display_aggregates_only")["benchmarks"]
    stored = strict_json(out.read_text())["benchmarks"]
    assert shown == [row for row in stored if row["run_type"] == "aggregate"]
    assert len(stored) == 7 * len(names(RMSNORM, CASE, device))


@pytest.mark.skipif(not GOOGLE_COMPARE.exists(), reason="Google Benchmark's compare.py is not installed")
def test_google_benchmarks_compare_reads_the_json(tmp_path):
    out = tmp_path / "out.json"
    flags = ["--benchmark_filter=/(thrust|one_nan|right)/", "--benchmark_repetitions=9", f"--benchmark_out={out}"]
    run(FAULTY, CASE, "--device=cpu", QUICK, *flags, code=1)
    assert "right/manual_time_pvalue" in run(sys.executable, GOOGLE_COMPARE, "benchmarks", out, out).stdout
    assert "[thrust vs. right]" in run(sys.executable, GOOGLE_COMPARE, "filters", out, "thrust", "right").stdout


def test_the_console_is_one_aligned_table_within_160_columns():
    long = f"--case={'x' * 90}/rows:1/cols:8"
    done = run(FAULTY, CASE, long, "--device=cpu", QUICK, "--benchmark_filter=/(one_wrong|right)/", code=1)
    lines = done.stdout.splitlines()
    assert lines[0].split() == ["case", "time", "us", "GB/s", "TFLOPs", "speedup", "sol", "error"]
    assert max(map(len, lines)) <= 160
    assert {len(line) for line in lines if line.endswith("e-03")} == {len(lines[0])}
    assert " left] " in done.stderr


def test_a_case_too_large_is_skipped_by_name(device):
    document = results(
        RMSNORM, "--case=rows:100000000/cols:100000", CASE, device, "--benchmark_filter=^rmsnorm/.*thrust"
    )
    assert len(document["benchmarks"]) == 1
    (skipped,) = document["context"]["skipped"]
    assert "rows:100000000" in skipped["name"]
    assert skipped["reason"].startswith("too large")


def test_output_that_cannot_be_written_fails(tmp_path):
    common = (RMSNORM, CASE, "--device=cpu", QUICK)
    assert "cannot write" in run(*common, f"--benchmark_out={tmp_path}/no/such.json", code=1).stderr
    assert "No space left" in run(*common, "--benchmark_out=/dev/full", code=1).stderr
    with Path("/dev/full").open("w") as full:
        assert "standard output" in run(*common, stdout=full, code=1).stderr
        assert "standard output" in run(*common, "--plan", stdout=full, code=1).stderr


def test_an_interrupted_run_keeps_its_rows_and_lists_the_rest():
    command = [RMSNORM, "--model=qwen2.5_0.5b", "--tokens=1..200", "--device=cpu", JSON]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if " left] " in line)
        process.send_signal(signal.SIGINT)
        rows = strict_json(process.stdout.read())["benchmarks"]
    assert process.returncode == -signal.SIGINT
    assert len(rows) == 600
    assert rows[0]["real_time"] > 0
    assert rows[-1]["error_message"] == "not run: interrupted"


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("cols", [12288, 12289])
def test_offsets_past_32_bits(cols):
    document = results(RMSNORM, f"--case=rows:175000/cols:{cols}", "--dtype=fp16", "--once", "--benchmark_filter=-_bwd")
    if document["context"]["skipped"]:
        pytest.skip("the GPU is too small")
    assert [row["rel_err"] < 3e-4 for row in document["benchmarks"]] == [True] * 6


@pytest.mark.usefixtures("gpu")
@pytest.mark.compares_times
def test_no_cold_kernel_beats_the_pins_or_its_floor():
    document = results(RMSNORM, "--case=rows:4096/cols:4096", "--benchmark_filter=^rmsnorm/")
    rows = by_implementation(document["benchmarks"])
    assert rows["kernelmark"]["bytes_per_second"] < document["context"]["pin_bytes_per_second"]
    assert 0.5 < rows["kernelmark"]["sol"] < 1.03
    assert rows["thrust"]["speedup"] == pytest.approx(rows["cub"]["real_time"] / rows["thrust"]["real_time"], rel=0.1)
    assert 200 < rows["cub"]["sm_mhz"] < 4000


@pytest.mark.usefixtures("gpu")
def test_a_large_product_is_checked_and_labelled():
    rows = results(CEILINGS, "--case=m:2048/n:1032/k:4096", "--dtype=fp16,bf16,fp32", "--once")["benchmarks"]
    assert [row["label"].startswith("algo ") and 0 < row["rel_err"] < 2e-3 for row in rows] == [True] * 3
