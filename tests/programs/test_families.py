"""What is special to bench_softmax, bench_rope, bench_swiglu and bench_sparse_gemv."""

import csv
import io
import json

import pytest

from programs import (
    QUICK,
    RMSNORM,
    ROPE,
    SOFTMAX,
    SPARSE_GEMV,
    SWIGLU,
    by_implementation,
    names,
    plan,
    results,
    run,
)

OURS = "--benchmark_filter=/kernelmark/"
HEADS = "tokens:5/q_heads:4/kv_heads:2/dim:16/style:neox"


def test_models_give_the_documented_names():
    model = ("--model=deepseek_v3", "--tokens=1024", "--tp=8", OURS)
    assert names(ROPE, *model) == [
        "rope/deepseek_v3/qk/bf16/tokens:1024/q_heads:16/kv_heads:1/dim:64/style:interleaved/tp:8/kernelmark"
    ]
    assert "softmax/deepseek_v3/scores/bf16/tokens:1024/rows:16384/cols:1024/tp:8/kernelmark" in names(SOFTMAX, *model)
    assert "swiglu/deepseek_v3/expert/bf16/tokens:1024/rows:32/cols:256/tp:8/kernelmark" in names(SWIGLU, *model)


def test_bytes_count_only_what_a_launch_must_touch():
    def moved(program, case):
        return [row["bytes"] for row in plan(program, f"--case={case}", OURS)]

    lookup = 5 * 4
    assert moved(SOFTMAX, "rows:3/cols:10") == [2 * 60, 3 * 60, 4 * 60]
    assert moved(SWIGLU, "rows:3/cols:10") == [3 * 60]
    assert moved(ROPE, HEADS) == [2 * 5 * 6 * 16 * 2 + lookup + 5 * 16 * 4]
    assert moved(ROPE, HEADS + "/rotary:4/inplace:1") == [2 * 5 * 6 * 4 * 2 + lookup + 5 * 4 * 4]
    assert moved(SPARSE_GEMV, "n:100/k:40/sparsity:75") == [2 * (40 + 10 * 100 + 100)]


@pytest.mark.parametrize(
    ("program", "argument", "message"),
    [
        (ROPE, f"--case={HEADS}/rotary:18", "at most dim"),
        (ROPE, f"--case={HEADS}/rotary:3", "must be even"),
        (ROPE, f"--case={HEADS}/inplace:2", "inplace"),
        (ROPE, f"--case={HEADS.replace('neox', 'gptj')}", "valid: interleaved, neox"),
        (ROPE, "--case=tokens:2e9/q_heads:2e9/kv_heads:0/dim:2e9/style:neox/batch:2e9", "overflows"),
        (SPARSE_GEMV, "--sparsity=101", "--sparsity"),
        (SPARSE_GEMV, "--sparsity=0.5", "--sparsity"),
        (SPARSE_GEMV, "--sparsity=90..10", "runs backwards"),
        (SPARSE_GEMV, "--case=n:8/k:8/sparsity:101", "sparsity"),
    ],
)
def test_a_shape_that_makes_no_sense_is_refused(program, argument, message):
    assert message in run(program, argument, "--plan", code=2).stderr


def test_the_token_sweep_doubles_up_to_the_models_context(tmp_path):
    def tokens(*flags):
        return sorted({case["axes"]["tokens"] for case in plan(SOFTMAX, "--suite=token_sweep", *flags)})

    assert tokens() == [1024 << i for i in range(8)]
    assert tokens("--model=llama7b") == [1024, 2048, 4096]
    # The scores of so long a context would overflow.
    sizes = {"num_hidden_layers": 1, "hidden_size": 64, "intermediate_size": 8, "num_attention_heads": 8}
    (tmp_path / "long.json").write_text(json.dumps(sizes | {"vocab_size": 8, "max_position_embeddings": 1 << 26}))
    assert tokens(f"--model={tmp_path}/long.json")[-1] == 1 << 26


def test_the_model_sweep_has_every_model_at_2048_tokens():
    cases = plan(ROPE, "--suite=model_sweep", OURS)
    assert [case["axes"]["tokens"] for case in cases] == [2048] * 21


def test_sparsity_comes_from_the_case_the_flag_the_suite_or_the_default():
    def sparsities(*flags):
        return [case["axes"]["sparsity"] for case in plan(SPARSE_GEMV, OURS, *flags)]

    assert sparsities("--case=n:8/k:8") == [0, 25, 50, 75, 90]
    assert sparsities("--suite=teal") == list(range(101))
    assert sparsities("--suite=teal", "--sparsity=40,98..100,40") == [40, 98, 99, 100]
    assert sparsities("--case=n:8/k:8/sparsity:7", "--sparsity=50") == [7]


def test_a_models_sparse_products_run_at_one_token_alone():
    common = (SPARSE_GEMV, "--model=llama3_8b", "--sparsity=50", "--benchmark_filter=/down/.*kernelmark")
    assert names(*common, "--tokens=16,1..4") == [
        "sparse_gemv/llama3_8b/down/bf16/n:4096/k:14336/sparsity:50/kernelmark"
    ]
    assert names(*common, "--tokens=16") == []


def test_ideal_us_is_the_dense_time_less_the_share_that_is_skipped(device, tmp_path):
    out = tmp_path / "out.csv"
    flags = ("--case=n:264/k:200", "--sparsity=0,75,100", f"--benchmark_out={out}", "--benchmark_out_format=csv")
    rows = results(SPARSE_GEMV, *flags, "--dtype=fp16", device)["benchmarks"]
    for row, line in zip(rows, csv.DictReader(io.StringIO(out.read_text())), strict=True):
        kept = 1 - int(row["name"].split("sparsity:")[1].split("/")[0]) / 100
        assert row["ideal_us"] == pytest.approx(row["real_time"] / 1e3 * row["speedup"] * kept)
        assert float(line["ideal_us"]) == pytest.approx(row["ideal_us"])


@pytest.mark.parametrize("cache", ["warm", "weights"])
@pytest.mark.parametrize(
    ("program", "case"), [(ROPE, HEADS + "/inplace:1"), (SPARSE_GEMV, "n:64/k:64/sparsity:100")], ids=["rope", "sparse"]
)
def test_sampled_operands_work_with_a_warm_cache(program, case, cache, device):
    assert "ERROR" not in run(program, f"--case={case}", f"--cache={cache}", device, QUICK).stdout


@pytest.mark.usefixtures("gpu")
def test_the_sparse_product_is_rounded_once_and_16_bit_atomics_are_not():
    rows = by_implementation(results(SPARSE_GEMV, "--suite=teal", "--sparsity=50", "--once")["benchmarks"])
    one_rounding = 2.1e-4
    assert rows["kernelmark"]["rel_err"] < 1.1 * one_rounding < rows["splitk_atomic"]["rel_err"]


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(
    ("program", "op", "case"),
    [
        (SOFTMAX, "softmax_full", "rows:350000/cols:12288"),
        (SOFTMAX, "softmax_full", "rows:350000/cols:12289"),
        (SWIGLU, "swiglu", "rows:175000/cols:12288"),
        (SWIGLU, "swiglu", "rows:175000/cols:12289"),
        (ROPE, "rope", "tokens:87500/q_heads:192/kv_heads:192/dim:128/style:neox/batch:2/inplace:1"),
        (ROPE, "rope", "tokens:34000000/q_heads:1/kv_heads:0/dim:130/style:neox"),
        (RMSNORM, "rmsnorm_bwd", "rows:175000/cols:12288"),
        (RMSNORM, "rmsnorm_bwd", "rows:175000/cols:12289"),
        (SPARSE_GEMV, "sparse_gemv", "n:65536/k:70000/sparsity:50"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_offsets_past_32_bits(program, op, case):
    document = results(program, f"--case={case}", f"--benchmark_filter=^{op}/.*/kernelmark/", "--once")
    if document["context"]["skipped"]:
        pytest.skip("the GPU is too small")
    assert [0 < row["rel_err"] < 2e-3 for row in document["benchmarks"]] == [True]
