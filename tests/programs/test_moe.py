"""bench_moe: what its cases count, how models reach it, and its place in the report."""

import json

import pytest

from programs import FP8, GEMM, JSON, MOE, SWIGLU, names, plan, results, run, strict_json
from result_files import REPORT, document, row, save

QWEN = "experts:128/top:8/hidden:2048/inter:768"


def own(*flags, op="moe"):
    return [case for case in plan(MOE, *flags) if case["op"] == op and case["name"].endswith("/kernelmark")]


@pytest.mark.parametrize(
    ("axes", "experts", "rows"), [("tokens:1", 8, 8), ("tokens:16", 82, 128), ("tokens:1024/ep:8", 16, 1024)]
)
def test_bytes_and_flops_count_the_experts_and_rows_that_are_touched(axes, experts, rows):
    (case,) = own(f"--case={axes}/{QWEN}")
    tokens, each = case["axes"]["tokens"], 3 * 2048 * 768
    assert case["bytes"] == 2 * each * experts + 2 * 2 * tokens * 2048 + 2 * 4 * tokens * 8
    assert case["flops"] == 2 * each * rows


def test_a_models_pass_calls_the_layer_and_the_router_once_a_layer():
    flags = ("--model=deepseek_v3", "--tp=8", "--tokens=64")
    (as_stored, layer), (router,) = own(*flags), own(*flags, op="moe_route")
    assert as_stored["name"] == layer["name"].replace("/tp:8", "/weights:fp8/tp:8")
    assert "/experts/bf16/tokens:64/experts:256/top:8/hidden:7168/inter:256/tp:8/" in layer["name"]
    assert "/tokens:64/experts:256/top:8/scoring:sigmoid/groups:8/keep:4/" in router["name"]
    assert (as_stored["calls"], layer["calls"], router["calls"]) == (58, 58, 58)
    assert [case["calls"] for case in own(*flags, op="grouped_gemm")] == [0, 0]
    assert names(MOE, "--model=llama3_8b") == []


def test_a_shard_that_cuts_a_block_is_a_skip_and_ep_keeps_experts_whole():
    flags = ("--model=qwen3_235b_a22b", "--tp=8", "--tokens=16", "--weights=fp8", "--benchmark_filter=^moe/")
    skipped = strict_json(run(MOE, *flags, "--plan", JSON).stdout)["context"]["skipped"]
    assert skipped[0]["reason"] == "FP8's blocks of 128 do not divide inter 192; --ep=8 keeps each expert whole"
    (case,) = own(*flags, "--ep=8")
    assert "/inter:1536/weights:fp8/ep:8/tp:8/" in case["name"]
    assert [each["name"] for each in own(f"--case={case['name']}")] == [case["name"]]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("tokens:1/experts:4/top:5/hidden:8/inter:8", "top must be at most experts"),
        ("tokens:1/experts:2048/top:1/hidden:8/inter:8", "experts"),
        ("tokens:1/experts:4/top:1/hidden:8/inter:8/skew:101", "skew"),
        ("tokens:1/experts:4/top:1/hidden:8/inter:8/act:relu", "geglu"),
        ("tokens:1/experts:8/top:1/scoring:softmax/groups:3", "groups must divide experts"),
        ("tokens:1/experts:8/top:3/scoring:softmax/groups:4/keep:1", "the experts of the kept groups"),
    ],
)
def test_a_shape_that_makes_no_sense_is_refused(case, cause):
    assert cause in run(MOE, f"--case={case}", "--plan", code=2).stderr


@pytest.mark.parametrize(
    ("case", "reason"),
    [("hidden:8/inter:8/ep:3", "ep 3 does not divide its 4 experts"), ("hidden:8/inter:12", "a multiple of 8")],
)
def test_a_shape_that_is_not_served_is_a_named_skip(case, reason):
    assert reason in run(MOE, f"--case=tokens:1/experts:4/top:1/{case}", "--plan").stderr


@pytest.mark.parametrize("axes", ["act:geglu/skew:50", "weights:fp8/act:clamped/ep:2"])
def test_every_implementation_is_right_with_each_option(axes, device):
    case = f"--case=tokens:1,3/experts:4/top:2/hidden:128/inter:128/{axes}"
    rows = results(MOE, case, device, "--once")["benchmarks"]
    assert len(rows) == (2 if "cpu" in device else 4)
    assert all(0 < each["rel_err"] < (0.04 if "fp8" in axes else 0.006) for each in rows)


def passes_of(tmp_path, programs, *flags):
    """The report's page, for made-up times of all that the programs plan."""
    for program in programs:
        planned = strict_json(run(program, *flags, "--plan", JSON).stdout)
        rows = [row(case["name"], 10, calls=case["calls"], origin=case["origin"]) for case in planned["cases"]]
        save(tmp_path / f"{program.name}.json", document(*rows, **planned["context"]))
    page = run(REPORT, tmp_path, "--max-charts=1", "-o", "-").stdout
    return page[page.index("Where a forward pass") :].partition("</section>")[0]


@pytest.mark.parametrize("model", [["--model=deepseek_v3", "--tp=8"], ["--model=qwen3_30b_a3b"]], ids=json.dumps)
def test_the_report_counts_the_layer_in_place_of_lone_experts(tmp_path, model):
    flags = (*model, "--tokens=64", "--scaling=block", "--weights=plain,fp8")
    assert "(estimate)" in passes_of(tmp_path, [GEMM, SWIGLU], *flags)
    section = passes_of(tmp_path, [FP8, MOE], *flags)
    assert section.count("<td>moe/experts") == section.count("<td>moe_route/router") == 2
    assert "(estimate)" not in section
    assert "expert_" not in section
