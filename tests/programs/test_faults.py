"""Kernels that are wrong on purpose (faulty_rmsnorm.cpp) get error rows, and cost no other row."""

import signal

import pytest

from programs import FAULTY, QUICK, by_implementation, results, run, strict_json

CASE = "--case=rows:9/cols:264"
FAULTS = {
    "writes_nothing": "y is all NaN",
    "one_wrong": "y[8, 263] is 784, expected ",
    "one_nan": "nan, expected ",
    "past_end": "wrote past the end of y",
    "before_start": "wrote 2 bytes before the start of y",
    "past_workspace": "wrote past the end of the workspace",
    "changes_input": "changed its input x[0, 3]",
    "drops_eps": "elements wrong",
    "keeps_first_weights": "elements wrong in operand set",
}
UNCAPTURABLE = ("synchronises", "on_own_stream", "on_default_stream")


def only(*implementations):
    return f"--benchmark_filter=^rmsnorm.*/({'|'.join(implementations)})/"


@pytest.mark.parametrize("setting", ["--cache=cold", "--cache=weights", "--timer=stream"])
def test_each_fault_is_an_error_row_and_the_rest_still_run(setting, device):
    rows = by_implementation(
        results(FAULTY, CASE, device, setting, only("thrust", *FAULTS, "right"), code=1)["benchmarks"]
    )
    for fault, message in FAULTS.items():
        assert message in rows[fault]["error_message"]
        assert rows[fault]["real_time"] == 0
        assert "GB/s" not in rows[fault]
    assert rows["thrust"]["real_time"] > 0
    assert rows["right"]["real_time"] > 0


def test_once_checks_too(device):
    rows = by_implementation(results(FAULTY, CASE, device, "--once", only("one_nan", "right"), code=1)["benchmarks"])
    assert rows["one_nan"]["error_message"].startswith("y[0, 5] is ")
    assert "real_time" not in rows["right"]
    assert rows["right"]["rel_err"] > 0


@pytest.mark.parametrize(("aggregates_only", "error_rows"), [("false", 9), ("true", 1)])
def test_a_failure_in_a_late_repetition_voids_the_row(aggregates_only, error_rows, device):
    flags = ["--timer=stream", "--benchmark_repetitions=9", f"--benchmark_report_aggregates_only={aggregates_only}"]
    rows = results(FAULTY, "--case=rows:1/cols:64", device, *flags, only("fails_late", "right"), code=1)["benchmarks"]
    late = [row for row in rows if "fails_late" in row["name"]]
    assert [row["error_message"] for row in late] == ['worn "out",\nat last'] * error_rows
    assert rows[-1]["aggregate_name"] == "cv"


@pytest.mark.usefixtures("gpu")
def test_a_kernel_that_cannot_be_captured_is_pointed_to_the_stream_timer():
    rows = by_implementation(results(FAULTY, CASE, only(*UNCAPTURABLE, "right"), code=1)["benchmarks"])
    for name in UNCAPTURABLE:
        assert rows[name]["error_message"].startswith("cannot be captured in a CUDA graph")
        assert rows[name]["error_message"].endswith("--timer=stream")
    assert rows["right"]["real_time"] > 0


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("timer", ["--timer=stream", "--timer=single"])
@pytest.mark.compares_times
def test_without_a_graph_work_on_any_stream_is_timed_in_full(timer):
    document = results(FAULTY, "--case=rows:4096/cols:8192", timer, only(*UNCAPTURABLE, "right"))
    rows = by_implementation(document["benchmarks"])
    for name in UNCAPTURABLE:
        assert 0.95 < rows[name]["p50_us"] / rows["right"]["p50_us"] < 1.3


@pytest.mark.usefixtures("gpu")
def test_preparation_runs_once_and_outside_the_graph():
    rows = results(FAULTY, CASE, only("prepared"), "--benchmark_repetitions=2")["benchmarks"]
    assert all(row["real_time"] > 0 for row in rows[:2])


@pytest.mark.usefixtures("gpu")
def test_an_illegal_access_is_named_and_spares_the_rows_before_it(tmp_path):
    out = tmp_path / "out.json"
    done = run(FAULTY, CASE, QUICK, only("cub", "illegal_access", "right"), f"--benchmark_out={out}", code=1)
    rows = by_implementation(strict_json(out.read_text())["benchmarks"])
    assert rows["cub"]["real_time"] > 0
    assert "illegal memory access" in rows["illegal_access"]["error_message"]
    assert rows["right"]["error_message"].startswith("not run: rmsnorm/custom/case/bf16/rows:9/cols:264/illegal_access")
    assert "rows:9/cols:264/illegal_access left the GPU unusable" in done.stderr


def test_even_a_crash_leaves_a_whole_file(tmp_path):
    out = tmp_path / "out.json"
    flags = [only("thrust", "illegal_access"), f"--benchmark_out={out}"]
    run(FAULTY, CASE, "--device=cpu", QUICK, *flags, code=-signal.SIGSEGV, cwd=tmp_path)
    assert list(by_implementation(strict_json(out.read_text())["benchmarks"])) == ["thrust"]
