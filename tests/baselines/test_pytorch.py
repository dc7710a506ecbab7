"""baselines/pytorch.py on its own implementations."""

import json
import math
import re
import sys

import pytest

from programs import (
    ATTENTION,
    CEILINGS,
    COUNTERS,
    JSON,
    PROGRAMS,
    QUICK,
    RMSNORM,
    ROOT,
    ROUNDS_TO_E4M3,
    SPARSE_GEMV,
    SWIGLU,
    by_implementation,
    run,
    strict_json,
)
from torch_baseline import PYTHON, SCRIPT, baseline, plan_of

pytestmark = pytest.mark.usefixtures("pytorch")

EAGER = "--benchmark_filter=/torch/"
CASE = "--case=rows:9/cols:264"


def test_every_op_of_every_program_is_right_or_a_named_skip(device):
    plans = [json.loads(plan_of(program, "--suite=smoke", device)) for program in PROGRAMS]
    cases = [case for plan in plans for case in plan["cases"]]
    document = baseline(json.dumps(plans[0] | {"cases": cases}), EAGER)

    def named(rows):
        return {row["name"].removesuffix("/manual_time").rpartition("/")[0] for row in rows}

    skipped = named(document["context"]["skipped"])
    # On a GPU, PyTorch's block scaling does not take the suite's three rows.
    blocks = {name for name in skipped if name.startswith("gemm_fp8/") and name.endswith("scaling:block")}
    others = skipped if device == "--device=cpu" else skipped - blocks
    # Its grouped GEMM takes no block scales, nothing of it MXFP4, and its int4pack GEMM no ragged sizes.
    others = {name for name in others if not re.search(r"/weights:(fp8|mxfp4)|^gemm_w4a16/custom/odd/", name)}
    assert {name.split("/")[0] for name in others} == {"launch", "read", "write", "copy"}
    assert named(document["benchmarks"]) == named(cases) - skipped
    for row in document["benchmarks"]:
        assert all(math.isfinite(row[counter]) for counter in COUNTERS | {"compile_s", "peak_MB"})
        assert 0 < row["p20_us"] <= row["p50_us"] <= row["p90_us"]
        error = 4e-2 if ROUNDS_TO_E4M3.search(row["name"]) else 6e-3
        assert row["rel_err"] < error
        assert row["cosine"] > 1 - error**2


def test_compiled_rows_stand_beside_a_programs_in_every_tool(device, tmp_path):
    ours, theirs = tmp_path / "ours.json", tmp_path / "torch.json"
    run(SWIGLU, CASE, device, QUICK, f"--benchmark_out={ours}")
    flags = (f"--beside={ours}", f"--benchmark_out={theirs}", "--benchmark_repetitions=2")
    shown = run(PYTHON, SCRIPT, "-", *flags, input=plan_of(SWIGLU, CASE, device)).stdout
    assert "torch_compile_median" in shown

    program, document = strict_json(ours.read_text()), strict_json(theirs.read_text())
    for key in ("gpu_name", "kernelmark_schema", "cache", "l2_bytes"):
        assert document["context"][key] == program["context"][key]
    reference = by_implementation(program["benchmarks"])["thrust"]
    rows = by_implementation(row for row in document["benchmarks"] if row["run_type"] == "iteration")
    assert rows["torch_compile"]["compile_s"] > 0.01
    for row in rows.values():
        assert row["speedup"] * row["real_time"] == pytest.approx(reference["real_time"])
        assert row["sol"] * row["real_time"] == pytest.approx(reference["sol"] * reference["real_time"])
        assert row["GB/s"] * row["real_time"] == pytest.approx(3 * 9 * 264 * 2)

    page = tmp_path / "report.html"
    run(sys.executable, ROOT / "tools/report.py", tmp_path, "--output", page)
    assert "torch_compile" in page.read_text()
    run(sys.executable, ROOT / "tools/compare.py", "benchmarks", theirs, theirs)


@pytest.mark.parametrize("settings", ["--cache=warm --timer=stream", "--cache=weights --timer=single"])
def test_the_plans_settings_hold(settings, device):
    rows = baseline(plan_of(RMSNORM, CASE, device, *settings.split()), EAGER)["benchmarks"]
    suffix = settings.replace("--", "/").replace("=", ":").replace(" ", "")
    assert [suffix in row["name"] and row["real_time"] > 0 for row in rows] == [True] * 3


def test_attention_has_a_row_or_a_named_skip_for_each_back_end(device):
    shape = "--case=batch:2/context:70/q_heads:4/kv_heads:2/dim:64"
    document = baseline(plan_of(ATTENTION, shape, f"{shape}/page:16", "--benchmark_filter=prefill", device))
    ran = [("page" in row["name"], row["name"].split("/")[-2]) for row in document["benchmarks"]]
    cudnn = [] if device == "--device=cpu" else [(False, "torch_cudnn")]
    assert ran == [(False, "torch"), *cudnn, (False, "torch_flash"), (True, "torch")]
    assert len(document["context"]["skipped"]) == 6 - len(ran)


def test_the_dense_product_stands_in_for_the_sparse_one():
    (row,) = baseline(plan_of(SPARSE_GEMV, "--case=n:64/k:64/sparsity:100", "--device=cpu"), EAGER)["benchmarks"]
    assert 0 < row["rel_err"] < 4e-3
    assert row["ideal_us"] == 0


@pytest.mark.parametrize(
    ("fault", "message"), [("y[3, 5] += 1", "y[3, 5] is "), ("y = (y.float() * 1.006).to(y.dtype)", "y")]
)
def test_a_wrong_result_gets_an_error_row_and_no_time(fault, message):
    wrapper = f"""
import runpy, sys, torch
right = torch.nn.functional.silu
def wrong(x):
    y = right(x)
    {fault}
    return y
torch.nn.functional.silu = wrong
sys.path.insert(0, {str(SCRIPT.parent)!r})
runpy.run_path({str(SCRIPT)!r}, run_name="__main__")
"""
    done = run(PYTHON, "-c", wrapper, "-", JSON, EAGER, input=plan_of(SWIGLU, CASE, "--device=cpu"), code=1)
    (row,) = strict_json(done.stdout)["benchmarks"]
    assert row["error_message"].startswith(message)
    assert row["real_time"] == 0


def test_bad_input_gets_one_message_and_spares_old_results(tmp_path):
    old, other_gpu = tmp_path / "old.json", tmp_path / "other.json"
    old.write_text("kept")
    entry = {"name": "a", "real_time": 1}
    other_gpu.write_text(json.dumps({"context": {"gpu_name": "another"}, "benchmarks": [entry]}))
    good = plan_of(CEILINGS, "--suite=smoke", "--device=cpu")
    for plan, flag, message in [
        (run(CEILINGS, "--plan").stdout, EAGER, "is not JSON"),
        (other_gpu.read_text(), EAGER, "is no plan"),
        (good.replace('"operands"', '"x"'), EAGER, "lacks the key 'operands'"),
        (good.replace('"kernelmark_schema": 1', '"kernelmark_schema": 2'), EAGER, "kernelmark_schema 2"),
        (good, "--benchmark_filter=nothing", "matches no case"),
        (good, f"--beside={other_gpu}", "is from another"),
        (good, f"--beside={old}", "would be overwritten"),
    ]:
        stderr = run(PYTHON, SCRIPT, "-", flag, f"--benchmark_out={old}", input=plan, code=2).stderr
        assert message in stderr
        assert "Traceback" not in stderr
    assert old.read_text() == "kept"


def test_a_plan_for_a_gpu_that_is_not_there_says_so():
    assert "no usable GPU" in run(PYTHON, SCRIPT, "-", input=plan_of(SWIGLU, CASE, "--device=63"), code=3).stderr
