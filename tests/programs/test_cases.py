"""--case with lists, ranges and the names of rows."""

import time

import pytest

from programs import FP8, GEMM, JSON, PROGRAMS, RMSNORM, ROOT, STEP, names, plan, run, strict_json

OURS = "--benchmark_filter=/kernelmark$"


def test_lists_and_ranges_give_every_combination():
    cases = plan(GEMM, "--case=m:1, 16,3..4,16/n:512..2048:doubling/k:256", OURS)
    assert [(case["axes"]["m"], case["axes"]["n"]) for case in cases] == [
        (m, n) for m in (1, 16, 3, 4) for n in (512, 1024, 2048)
    ]
    assert names(FP8, "--case=m:1/n:16/k:128/scaling:Block,row", OURS) == [
        f"gemm_fp8/custom/case/bf16/m:1/n:16/k:128/scaling:{scaling}/kernelmark" for scaling in ("block", "row")
    ]


def test_a_suites_shapes_take_them_too(tmp_path):
    (tmp_path / "s.yaml").write_text("cases:\n- m:1,16/n:512/k:255..256\n")
    assert names(GEMM, f"--suite={tmp_path}/s.yaml") == names(GEMM, "--case=m:1,16/n:512/k:255,256")


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
@pytest.mark.parametrize(
    "flags", ["--suite=smoke --device=cpu", "--model=qwen3_next_80b_a3b --tp=4 --dtype=fp16 --cache=warm --pdl"]
)
def test_the_names_of_rows_reproduce_their_cases_whole(program, flags):
    cases = plan(program, *flags.split())
    if program == STEP and "smoke" in flags:
        pytest.skip("no built-in model is small enough for the smoke suite")
    assert plan(program, *(f"--case={case['name']}" for case in cases)) == cases


@pytest.mark.parametrize("end", ["", "/cub", "/torch_compile/manual_time", "/kernelmark/manual_time_median"])
def test_a_name_may_end_as_any_output_has_it(end):
    case = "add_rmsnorm/llama7b/hidden/fp16/tokens:16/rows:16/cols:4096"
    assert names(RMSNORM, f"--case={case}{end}") == [f"{case}/{each}" for each in ("kernelmark", "cub", "thrust")]


def test_flags_override_a_name_and_an_edited_shape_is_no_longer_the_models():
    name = "--case=gemm/llama7b/o/fp16/tokens:1/m:1/n:4096,8/k:4096/cache:warm/cublaslt"
    assert names(GEMM, name, OURS, "--dtype=bf16", "--cache=cold") == [
        "gemm/llama7b/o/bf16/tokens:1/m:1/n:4096/k:4096/kernelmark",
        "gemm/custom/o/bf16/tokens:1/m:1/n:8/k:4096/kernelmark",
    ]


def test_a_name_finds_its_model_among_the_flags_or_else_runs_as_a_shape(tmp_path):
    (tmp_path / "mine.yaml").write_text((ROOT / "configs/models/llama7b.yaml").read_text())
    name = "gemm/mine/o/fp16/tokens:1/m:1/n:4096/k:4096/kernelmark"
    assert names(GEMM, f"--case={name}", f"--model={tmp_path}/mine.yaml", OURS) == [name]
    done = run(GEMM, f"--case={name}", OURS, "--plan", JSON)
    assert [case["name"] for case in strict_json(done.stdout)["cases"]] == [name.replace("mine", "custom")]
    assert "no --model is called 'mine'" in done.stderr


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ("m:1/n:4,096/k:8", "n: '096' has a leading zero; write numbers without thousands separators"),
        ("m:1,/n:8/k:8", "m: "),
        ("m:9..2/n:8/k:8", "runs backwards"),
        ("m:0..8:doubling/n:8/k:8", "must be at least 1"),
        ("m:1..1e15/n:8/k:8", "limit of 1000000 cases"),
        ("m:1..9999/n:1..9999/k:1..9999", "limit of 1000000 cases"),
        ("rope/custom/case/bf16/tokens:1/kernelmark", "rope is an op of bench_rope"),
        ("gem/custom/case/bf16/m:1/n:8/k:8/kernelmark", "unknown op 'gem'"),
        ("gemm/custom/case/bf16/m:1/n:8/kernelmark", "missing axis 'k'"),
        ("gemm/llama7b/o/fp16/tokens:1/m:1/n:8/k:8/tp:7/kernelmark", "cannot run at tp 7"),
        ("gemm/custom/case/bf16/m:1/n:8/k:8/cache:warm/a gemm/custom/case/bf16/m:2/n:8/k:8/a", "settings differ"),
    ],
)
def test_a_bad_case_is_refused_at_once(cases, message):
    start = time.monotonic()
    assert message in run(GEMM, *(f"--case={case}" for case in cases.split()), "--plan", code=2).stderr
    assert time.monotonic() - start < 5
