"""What is special to bench_fp8."""

import pytest

from programs import FAULTY_FP8, FP8, QUICK, by_implementation, names, plan, results, run


def test_models_give_the_documented_names():
    flags = ("--model=deepseek_v3", "--tokens=16", "--tp=8", "--scaling=block", "--benchmark_filter=/qkv_a/")
    assert names(FP8, *flags) == [
        "quantize/deepseek_v3/qkv_a/bf16/tokens:16/rows:16/cols:7168/scaling:block/tp:8/kernelmark",
        "quantize/deepseek_v3/qkv_a/bf16/tokens:16/rows:16/cols:7168/scaling:block/tp:8/thrust",
        "gemm_fp8/deepseek_v3/qkv_a/bf16/tokens:16/m:16/n:2112/k:7168/scaling:block/tp:8/kernelmark",
        "gemm_fp8/deepseek_v3/qkv_a/bf16/tokens:16/m:16/n:2112/k:7168/scaling:block/tp:8/cublaslt",
        "gemm_fp8/deepseek_v3/qkv_a/bf16/tokens:16/m:16/n:2112/k:7168/scaling:block/tp:8/cublaslt_bf16",
    ]


def test_scaling_and_format_come_from_the_case_the_flag_the_suite_or_the_default(tmp_path):
    def swept(*flags):
        listed = names(FP8, *flags, "--benchmark_filter=/thrust")
        return [name.split("cols:8/")[1].removesuffix("/thrust") for name in listed]

    case = "--case=rows:2/cols:8"
    assert swept(case) == ["scaling:tensor", "scaling:row", "scaling:block"]
    assert swept(case, "--scaling=Row", "--format=e5m2,e4m3") == ["scaling:row/format:e5m2", "scaling:row"]
    assert swept(f"{case}/scaling:block/format:e4m3", "--scaling=row", "--format=e5m2") == ["scaling:block"]
    assert swept(f"{case}/format:e5m2", "--scaling=row") == ["scaling:row/format:e5m2"]
    (tmp_path / "s.yaml").write_text("cases: [{ops: quantize, shapes: rows:2/cols:8, scaling: [block], format: e5m2}]")
    assert swept(f"--suite={tmp_path}/s.yaml") == ["scaling:block/format:e5m2"]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--scaling=channel", "valid: tensor, row, block"),
        ("--format=e3m4", "valid: e4m3, e5m2"),
        ("--case=m:1/n:1/k:1/scaling:1", "valid: tensor, row, block"),
        ("--dtype=e4m3", "--dtype"),
    ],
)
def test_a_word_that_makes_no_sense_is_refused(argument, message):
    assert message in run(FP8, argument, "--plan", code=2).stderr


def test_bytes_are_the_fp8_ops_own_in_every_row():
    quantized = plan(FP8, "--case=rows:3/cols:130", "--benchmark_filter=/kernelmark")
    assert [case["bytes"] for case in quantized] == [1170 + 4 + 8, 1170 + 12, 1170 + 24]
    elements, scales = (3 + 192) * 256 + 2 * 3 * 192, 4 * (2 * 3 + 2 * 4)
    assert [case["bytes"] for case in plan(FP8, "--case=m:3/n:192/k:256/scaling:block")] == [elements + scales] * 3


def test_fp32_is_a_named_skip():
    document = results(FP8, "--case=rows:2/cols:8/scaling:row", "--dtype=fp32,fp16", "--device=cpu")
    assert [skip["reason"] for skip in document["context"]["skipped"]] == ["it takes fp16 and bf16"]
    assert len(document["benchmarks"]) == 1


def test_quantize_is_exact_and_e5m2_costs_twice_what_e4m3_does(device):
    rows = results(FP8, "--case=rows:33/cols:700/scaling:block", "--format=e4m3,e5m2", device)["benchmarks"]
    assert [row["max_abs_err"] for row in rows] == [0] * (2 if device == "--device=cpu" else 4)
    assert [row["format_err"] for row in (rows[0], rows[-1])] == pytest.approx([0.025, 0.05], rel=0.15)


@pytest.mark.parametrize("scaling", ["tensor", "row", "block"])
@pytest.mark.parametrize("shape", ["m:1/n:192/k:512", "m:8/n:2112/k:1024"])
def test_the_formats_error_stands_beside_the_kernels(shape, scaling, device):
    document = results(FP8, f"--case={shape}/scaling:{scaling}", "--dtype=fp16", device)
    if device != "--device=cpu" and document["context"]["compute_capability"] != "9.0":
        pytest.skip("only Hopper has every scaling")
    *in_fp8, bf16 = by_implementation(document["benchmarks"]).values()
    for row in in_fp8:
        assert 0 < row["rel_err"] < 6e-4
        assert row["format_err"] == pytest.approx(0.036, rel=0.25)
    assert bf16["format_err"] == pytest.approx(0.002, rel=0.3)
    assert in_fp8[-1]["speedup"] == 1


def test_the_console_shows_the_formats_error():
    assert "format" in run(FP8, "--case=rows:2/cols:8", "--device=cpu", QUICK).stdout


def test_planted_faults_are_caught():
    cases = ("--case=rows:3/cols:200", "--case=m:8/n:2112/k:1024", "--scaling=block", "--device=cpu")
    rows = by_implementation(results(FAULTY_FP8, *cases, code=1)["benchmarks"])
    assert {name: row["error_message"].split()[0] for name, row in rows.items() if "error_message" in row} == {
        "one_step_off": "q[1,",
        "one_ulp_off": "scale[0,",
        "drops_a_term": "y[0,",
        "ignores_blocks": "y[0,",
    }


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(
    "case",
    [
        "rows:350000/cols:12288/scaling:block",
        "rows:350000/cols:12288/scaling:row",
        "rows:350000/cols:12289/scaling:tensor",
        "m:16/n:1100000/k:4096/scaling:block",
        "m:70000/n:256/k:65536/scaling:block",
    ],
)
def test_offsets_past_32_bits(case):
    document = results(FP8, f"--case={case}", "--benchmark_filter=/kernelmark/", "--once")
    if document["context"]["skipped"]:
        pytest.skip("the GPU is too small, or has no FP8")
    assert [row["rel_err"] < 2e-3 for row in document["benchmarks"]] == [True]
