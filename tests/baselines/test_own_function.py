"""--impl=NAME=module:function, on the functions of own_functions.py and on the Triton example."""

from pathlib import Path

import pytest

from programs import ATTENTION, FP8, RMSNORM, ROOT, SPARSE_GEMV, by_implementation, run
from torch_baseline import PYTHON, SCRIPT, baseline, plan_of

pytestmark = pytest.mark.usefixtures("pytorch")

HERE = Path(__file__).parent
CASE = "--case=rows:9/cols:264"
FAULTS = {
    "one_wrong": "y[3, 5] is ",
    "writes_nothing": "y is all NaN",
    "changes_input": "changed its input weight",
    "widens": "y is (9, 264) of torch.float32",
    "forgets": "it gave NoneType for y",
    "raises": "KeyError: 'block'",
}


def own(plan, *functions, code=0):
    flags = [f"--impl={function}=own_functions:{function}" for function in functions]
    return baseline(plan, *flags, "--benchmark_filter=-/torch", code=code, cwd=HERE)


def test_a_function_runs_the_op_that_its_parameters_name_and_a_wrong_one_gets_no_time(device):
    document = own(plan_of(RMSNORM, CASE, device), "norm", *FAULTS, "fills", "adds_in_place", "declines", code=1)
    rows = by_implementation(document["benchmarks"])
    assert len(rows) == len(document["benchmarks"])
    for name, op in {"norm": "rmsnorm", "fills": "rmsnorm", "adds_in_place": "add_rmsnorm"}.items():
        assert rows[name]["name"].startswith(f"{op}/custom/")
        assert rows[name]["real_time"] > 0
        assert 0 < rows[name]["rel_err"] < 4e-3
    for name, message in FAULTS.items():
        assert rows[name]["error_message"].startswith(message)
        assert rows[name]["real_time"] == 0
    assert [skip["reason"] for skip in document["context"]["skipped"]] == ["only on Tuesdays"]


def test_a_sparse_product_must_be_sparse():
    plan = plan_of(SPARSE_GEMV, "--case=n:64/k:64/sparsity:50", "--device=cpu")
    rows = by_implementation(own(plan, "sparse", "dense", code=1)["benchmarks"])
    assert rows["sparse"]["real_time"] > 0
    assert rows["dense"]["error_message"].startswith("y[0, ")


def test_quantize_must_round_to_nearest():
    plan = plan_of(FP8, f"{CASE}/scaling:tensor", "--device=cpu")
    rows = by_implementation(own(plan, "quantizes", "quantizes_low", code=1)["benchmarks"])
    assert rows["quantizes"]["max_abs_err"] == 0
    assert rows["quantizes_low"]["error_message"].startswith("q[0, ")


def test_a_prefill_must_be_causal():
    plan = plan_of(ATTENTION, "--case=batch:1/context:40/q_heads:1/kv_heads:1/dim:64", "--device=cpu")
    rows = own(plan, "attends", "attends_without_a_mask", code=1)["benchmarks"]
    assert [row.get("error_message", "")[:4] for row in rows] == ["", "", "", "y[0,"]


@pytest.mark.usefixtures("gpu")
@pytest.mark.compares_times
def test_a_function_that_cannot_be_captured_is_pointed_to_the_stream_timer_which_times_it_in_full():
    functions, case = ("synchronises", "on_own_stream", "fills"), "--case=rows:8192/cols:4096"
    rows = by_implementation(own(plan_of(RMSNORM, case), *functions, code=1)["benchmarks"])
    assert all(rows[name]["error_message"].endswith("--timer=stream") for name in functions[:2])
    in_graph = rows["fills"]["real_time"]
    rows = own(plan_of(RMSNORM, case, "--timer=stream"), *functions)["benchmarks"]
    assert all(row["real_time"] > 0.95 * in_graph for row in rows)


def test_the_triton_example_is_right(device):
    flags = (f"--impl=triton={ROOT}/examples/triton_kernel/triton_rmsnorm.py:rmsnorm", "--benchmark_filter=/triton/")
    plan = plan_of(RMSNORM, "--case=rows:2/cols:264", "--dtype=fp16", "--cache=warm", "--timer=single", device)
    (row,) = baseline(plan, *flags, env={"TRITON_INTERPRET": str(int("cpu" in device))})["benchmarks"]
    assert 0 < row["rel_err"] < 5e-4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("own_functions:norm", "expected NAME=module:function"),
        ("mine=absent:norm", "No module named 'absent'"),
        ("mine=own_functions:absent", "has no attribute 'absent'"),
        ("cub=own_functions:norm", "the name 'cub' is taken"),
        (
            "mine=own_functions:dense",
            "name them as in rmsnorm(x, weight, eps) or add_rmsnorm(x, residual, weight, eps)",
        ),
    ],
)
def test_a_bad_impl_gets_one_message(text, message):
    stderr = run(PYTHON, SCRIPT, "-", f"--impl={text}", input=plan_of(RMSNORM, CASE), code=2, cwd=HERE).stderr
    assert message in stderr
    assert "Traceback" not in stderr
