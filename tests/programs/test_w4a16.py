"""What is special to bench_w4a16, and to experts with 4-bit weights."""

import pytest

from programs import FAULTY_W4A16, MOE, W4A16, by_implementation, names, plan, results, run

OURS = "--benchmark_filter=/kernelmark"


def test_a_models_cases_are_gptq_unless_it_or_the_flag_says_otherwise():
    def formats(*flags):
        return [
            name.split("/k:")[1].split("/")[1]
            for name in names(W4A16, *flags, "--tokens=1", "--benchmark_filter=/o/.*/kernelmark")
        ]

    assert names(W4A16, "--model=llama3_8b", "--tokens=16", "--benchmark_filter=/down/") == [
        f"gemm_w4a16/llama3_8b/down/bf16/tokens:16/m:16/n:4096/k:14336/weights:gptq/{row}"
        for row in ("kernelmark", "cublaslt")
    ]
    assert formats("--model=gpt_oss_20b") == ["weights:mxfp4"]
    assert formats("--model=llama3_8b", "--weights=fp8,mxfp4,awq") == ["weights:mxfp4", "weights:awq"]
    assert formats("--model=llama3_8b", "--weights=plain") == []


def test_a_formats_usual_group_goes_unnamed():
    listed = names(W4A16, "--case=m:1/n:8/k:256/weights:awq,mxfp4/group:32,128", OURS)
    assert [name.split("weights:")[1] for name in listed] == [
        "awq/group:32/kernelmark",
        "awq/kernelmark",
        "mxfp4/kernelmark",
    ]


def test_bytes_are_the_checkpoints_and_memory_is_each_rows_own():
    cases = plan(W4A16, "--case=m:2/n:64/k:256/weights:gptq,awq,mxfp4")
    rest, codes = 2 * 2 * (256 + 64), 64 * 256 // 2
    assert [case["bytes"] - rest - codes for case in cases] == [256, 256, 256 + 64, 256 + 64, 512, 512]
    assert [case["memory_bytes"] - rest for case in cases[:2]] == [codes + 256 + 64, 4 * codes + (32 << 20)]


@pytest.mark.parametrize(
    ("program", "case", "reason"),
    [
        (W4A16, "m:1/n:8/k:256/group:96", "group must be 32, 64, a multiple of 128, or all of k"),
        (W4A16, "m:1/n:8/k:256/weights:mxfp4/group:128", "MXFP4's group is 32"),
        (W4A16, "m:1/n:8/k:360/weights:mxfp4", "mxfp4 needs k to be a multiple of 32"),
        (W4A16, "m:1/n:7/k:128/weights:awq", "awq needs n to be a multiple of 8"),
        (W4A16, "m:1/n:7/k:129", "gptq needs k to be a multiple of 8"),
        (MOE, "tokens:1/experts:4/top:1/hidden:64/inter:24/weights:gptq", "inter must be a multiple of 16"),
        (MOE, "tokens:1/experts:4/top:1/hidden:72/inter:64/weights:mxfp4", "needs hidden to be a multiple of 32"),
        (MOE, "tokens:1/experts:4/top:1/n:64/k:64/group:64", "only 4-bit weights have a group"),
    ],
)
def test_a_shape_that_a_format_cannot_hold_is_a_named_skip(program, case, reason):
    assert reason in run(program, f"--case={case}", "--plan").stderr


@pytest.mark.parametrize(
    ("weights", "format_err"), [("gptq/group:32", 0.062), ("awq/group:1000", 0.044), ("mxfp4", 0.11)]
)
def test_the_formats_error_stands_beside_the_kernels(weights, format_err, device):
    case = f"--case=m:4,40/n:256/k:800/weights:{weights}"
    rows = results(W4A16, case, "--dtype=fp16", "--check=full", "--once", device)["benchmarks"]
    assert len(rows) == (2 if "cpu" in device else 4)
    for row in rows:
        assert 0 < row["rel_err"] < 4e-4
        assert row["format_err"] == pytest.approx(format_err, rel=0.2)


@pytest.mark.parametrize("weights", ["gptq", "awq/group:64", "mxfp4"])
def test_experts_are_right_in_every_format(weights, device):
    routed = f"--case=tokens:1,30/experts:8/top:2/weights:{weights}"
    cases = (f"{routed}/hidden:160/inter:64/act:clamped", f"{routed}/n:72/k:160/ep:2")
    rows = results(MOE, *cases, "--check=full", "--once", device)["benchmarks"]
    assert len(rows) == (4 if "cpu" in device else 8)
    assert all(0 < row["rel_err"] < 0.008 for row in rows)


@pytest.mark.parametrize("weights", ["gptq", "awq", "mxfp4"])
def test_a_users_repacking_joins_in_and_its_faults_are_caught(weights):
    flags = (f"--case=m:1/n:64/k:14336/weights:{weights}", "--device=cpu", "--once")
    rows = by_implementation(results(FAULTY_W4A16, *flags, code=1)["benchmarks"])
    assert {name for name, row in rows.items() if "error_message" in row} == {"swaps_nibbles", "one_wrong_scale"}
    assert rows["right"]["rel_err"] == rows["loop"]["rel_err"]


@pytest.mark.usefixtures("gpu")
def test_offsets_past_32_bits():
    document = results(W4A16, "--case=m:1,17/n:1100000/k:8192", OURS, "--once")
    if document["context"]["skipped"]:
        pytest.skip("the GPU is too small")
    assert [row["rel_err"] < 3e-3 for row in document["benchmarks"]] == [True, True]
