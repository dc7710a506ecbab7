"""What is special to bench_attention."""

import pytest

from programs import ATTENTION, FAULTY_ATTENTION, by_implementation, names, plan, results, run

HEADS = "q_heads:8/kv_heads:2/dim:64"
OURS = "--benchmark_filter=/kernelmark"


def test_tokens_are_a_decode_step_or_a_prefill():
    assert names(ATTENTION, "--model=llama3_8b", "--tokens=256,257", "--tp=2", OURS) == [
        "attention_decode/llama3_8b/attention/bf16/tokens:256/batch:256/context:4096/q_heads:16/kv_heads:4/dim:128/tp:2"
        "/kernelmark",
        "attention_prefill/llama3_8b/attention/bf16/tokens:257/batch:1/context:257/q_heads:16/kv_heads:4/dim:128/tp:2"
        "/kernelmark",
    ]


def test_without_tokens_the_usual_shapes_run_contiguous_and_paged():
    cases = [case for case in plan(ATTENTION, "--model=qwen2.5_0.5b", OURS) if "tokens" not in case["axes"]]
    decode = [(1, 4096), (1, 32768), (8, 4096), (32, 2048), (64, 1024)]
    prefill = [(1, 2048), (1, 4096), (4, 1024), (8, 512)]
    assert [tuple(case["axes"].get(axis) for axis in ("batch", "context", "page")) for case in cases] == [
        (*shape, page) for shape in decode + prefill for page in (None, 16)
    ]


@pytest.mark.parametrize(
    ("argument", "reason"),
    [("--model=deepseek_v3", "MLA"), ("--case=batch:1/context:8/q_heads:1/kv_heads:1/dim:96", "64 and 128")],
)
def test_what_is_not_covered_is_a_named_skip(argument, reason):
    document = results(ATTENTION, argument, "--device=cpu")
    assert document["benchmarks"] == []
    assert {reason in skip["reason"] for skip in document["context"]["skipped"]} == {True}


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("batch:1/context:8/q_heads:6/kv_heads:4/dim:64", "multiple of kv_heads"),
        (f"batch:4096/context:1e6/{HEADS}", "below 2^31"),
        (f"batch:1/context:8/{HEADS}/page:0", "page"),
        ("batch:1/context:8/q_heads:1e15/kv_heads:1/dim:1e15", "2^24"),
    ],
)
def test_a_shape_that_makes_no_sense_is_refused(case, message):
    assert message in run(ATTENTION, f"--case={case}", "--plan", code=2).stderr


def test_a_prefill_counts_half_the_square_and_each_kv_head_once():
    decode, prefill = plan(ATTENTION, f"--case=batch:3/context:100/{HEADS}", OURS)
    assert (decode["flops"], prefill["flops"]) == (4 * 300 * 512, 2 * 300 * 100 * 512)
    assert (decode["bytes"], prefill["bytes"]) == (4 * (3 * 512 + 300 * 128), 4 * (300 * 512 + 300 * 128))


def test_a_paged_cache_counts_only_the_tokens_that_it_holds():
    decode, prefill = plan(ATTENTION, f"--case=batch:20/context:100/{HEADS}/page:16", OURS)
    lengths = next(operand["values"]["given"] for operand in decode["operands"] if operand["name"] == "lengths")
    assert 50 <= min(lengths) < 55
    assert 95 < max(lengths) <= 100
    assert decode["bytes"] == 4 * (20 * 512 + sum(lengths) * 128 + 20 * 7 + 20)
    assert prefill["flops"] == 2 * 512 * sum(length**2 for length in lengths)


@pytest.mark.parametrize("shape", ["batch:1/context:1", "batch:2/context:130", "batch:3/context:129/page:16"])
def test_every_form_is_within_two_roundings(shape, device):
    rows = results(ATTENTION, f"--case={shape}/{HEADS}", "--dtype=fp16", device)["benchmarks"]
    assert [row["rel_err"] < 4e-4 for row in rows] == [True] * (2 if device == "--device=cpu" else 4)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("heads", ["q_heads:20/kv_heads:20", "q_heads:22/kv_heads:11/page:16"])
def test_heads_whose_cache_outgrows_the_l2_are_all_served(heads):
    rows = results(ATTENTION, f"--case=batch:8/context:1000/dim:128/{heads}", OURS, "--once")["benchmarks"]
    assert [0 < row["rel_err"] < 3e-3 for row in rows] == [True, True]


def test_planted_faults_are_caught():
    case = "--case=batch:3/context:2048/q_heads:28/kv_heads:4/dim:64/page:16"
    rows = by_implementation(
        results(FAULTY_ATTENTION, case, "--benchmark_filter=decode", "--once", "--device=cpu", code=1)["benchmarks"]
    )
    failed = {name for name, row in rows.items() if row.get("error_message", "").startswith("y")}
    assert failed == rows.keys() - {"loop", "right"} == {"drops_a_page", "shares_a_table", "scales_a_little_off"}
