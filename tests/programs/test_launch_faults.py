"""Faults that can touch any op (faulty_launches.cu) fail the check of every op."""

import time
from pathlib import Path

import pytest

from programs import BUILD, PROGRAMS, QUICK, by_implementation, plan, results, run, strict_json

FAULTY_LAUNCHES = BUILD / "tests" / "faulty_launches"
SUITE = f"--suite={Path(__file__).with_name('every_op.yaml')}"
ALONE = pytest.mark.compares_times  # The launches of a pass must fit its time.


def errors(fault, *flags, code=1):
    """By op."""
    rows = results(FAULTY_LAUNCHES, SUITE, f"--benchmark_filter=/{fault}/", *flags, code=code)["benchmarks"]
    return {row["name"].partition("/")[0]: row.get("error_message", "") for row in rows}


@pytest.fixture(scope="module")
def ops():
    cases = [case for program in PROGRAMS for case in plan(program, "--suite=smoke")]
    return {case["op"] for case in cases if case["origin"] == "ours"}


@pytest.mark.parametrize("cache", ["cold", "warm", "weights"])
def test_a_right_kernel_passes_the_full_check(ops, device, cache):
    assert errors("right", device, "--check=full", f"--cache={cache}", code=0) == dict.fromkeys(ops, "")


@pytest.mark.parametrize(
    ("fault", "flags", "message"),
    [
        ("wrong_on_a_middle_set", [], "in operand set 1"),
        pytest.param("once_in_100", ["--cache=warm", "--check=full"], "in the pass 'every launch'", marks=ALONE),
        ("stale_counter", ["--cache=warm"], "in operand set 0"),
        ("stale_counter", ["--cache=weights"], "in operand set 0"),
        ("replays_by_pointer", [], "in the pass 'every launch'"),
        ("replays_by_pointer", ["--cache=warm"], "in the pass '"),
        ("skips_work_when_timed", ["--timer=stream", "--benchmark_repetitions=4"], "in the pass 'after timing'"),
        ("ignores_strides", ["--check=full"], "in the pass 'row strides'"),
    ],
)
def test_each_fault_fails_in_every_op(ops, device, fault, flags, message):
    found = errors(fault, device, *flags)
    caught = {op for op, error in found.items() if message in error}
    if fault == "skips_work_when_timed" and "it drew -1" in found["sample"]:
        caught.add("sample")  # Its check draws so often that the fault sets in before the timing.
    assert caught == ops, found


@ALONE
def test_the_default_check_sees_one_launch_in_100(device):
    assert "in the pass 'every launch'" in errors("once_in_100", device, "--cache=warm")["rmsnorm"]


@pytest.mark.parametrize("flags", [[], ["--once"], ["--benchmark_repetitions=2"]])
def test_a_kernel_that_hangs_ends_the_run_with_its_results_so_far(device, flags, tmp_path):
    out, start = tmp_path / "out.json", time.monotonic()
    picked = "--benchmark_filter=^swiglu.*/(right|hangs|after_the_hang)/"
    done = run(
        FAULTY_LAUNCHES, SUITE, device, QUICK, picked, "--case_timeout=3", f"--benchmark_out={out}", *flags, code=1
    )
    rows = by_implementation(strict_json(out.read_text())["benchmarks"])
    assert "error_message" not in rows["right"]
    assert rows["hangs"]["error_message"] == "it hung: no launch ended within --case_timeout (3 s)"
    assert rows["after_the_hang"]["error_message"].startswith("not run: swiglu/")
    assert "1 of 3 rows not run" in done.stderr
    assert time.monotonic() - start < 60


@pytest.mark.parametrize("flag", ["--case_timeout=-1", "--case_timeout=soon", "--check=none"])
def test_bad_values_are_refused(flag):
    assert flag.partition("=")[0] in run(FAULTY_LAUNCHES, flag, "--plan", code=2).stderr
