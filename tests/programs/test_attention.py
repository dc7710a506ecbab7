"""What is special to bench_attention."""

import re
from pathlib import Path

import pytest

from programs import ATTENTION, FAULTY_ATTENTION, JSON, by_implementation, names, plan, results, run, strict_json

HEADS = "q_heads:8/kv_heads:2/dim:64"
LATENT = "q_heads:4/latent:64/rope:16"
OURS = "--benchmark_filter=/kernelmark"
BASELINE = "--benchmark_filter=/cublaslt"
QUICKLY_ON_THE_CPU = ("--device=cpu", "--cache=warm")
VARIANTS = Path(__file__).with_name("attention_variants.yaml")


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
    [
        ("--case=batch:1/context:8/q_heads:1/kv_heads:1/dim:72", "dim must be a multiple of 16"),
        ("--case=batch:1/context:8/q_heads:1/latent:528/rope:64", "up to 512"),
        ("--case=heads:2/m:1/n:12/k:16", "multiples of 8"),
    ],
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
        ("batch:1/context:8/q_heads:1e15/latent:1e15/rope:1e15", "2^24"),
        (f"batch:1/context:8/{HEADS}/v_dim:1e15", "2^24"),
        (f"batch:1/context:8/{HEADS}/queries:9", "at most context"),
        (f"batch:1/context:8/{HEADS}/sinks:2", "sinks"),
        (f"batch:1/context:8/{HEADS}/kv:int8", "valid: plain, fp8"),
        (f"batch:1000/context:1e6/{HEADS}/page:1/ragged:1", "with ragged"),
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


def failures(case, op, faults):
    """By implementation. Each run has a right one too, which must pass."""
    picked = f"--benchmark_filter=^{op}/.*/(right|{'|'.join(faults)})/"
    document = results(FAULTY_ATTENTION, f"--case={case}", picked, "--once", *QUICKLY_ON_THE_CPU, code=1)
    errors = {name: row.get("error_message", "") for name, row in by_implementation(document["benchmarks"]).items()}
    assert errors.pop("right") == ""
    assert errors.keys() == set(faults)
    return errors


@pytest.mark.parametrize(
    ("op", "case", "faults"),
    [
        (
            "attention_decode",
            f"batch:3/context:2048/{HEADS}/page:16",
            "drops_a_page shares_a_table scales_a_little_off",
        ),
        ("attention_decode", f"batch:1/context:4096/{HEADS}/window:128/sinks:1", "counts_sinks_twice drops_the_sinks"),
        ("attention_prefill", f"batch:1/context:40/{HEADS}/sinks:1", "counts_sinks_twice drops_the_sinks"),
        ("attention_prefill", f"batch:1/context:40/{HEADS}/window:39", "one_key_too_many one_key_too_few"),
        ("attention_decode", f"batch:1/context:64/{HEADS}/softcap:50", "drops_the_cap"),
        ("attention_decode", f"batch:1/context:64/{HEADS}/kv:fp8", "swaps_the_scales"),
        ("mla_decode", f"batch:2/context:64/{LATENT}/page:16", "takes_values_from_the_end shares_a_table"),
    ],
)
def test_planted_faults_are_caught(op, case, faults):
    assert all(failures(case, op, faults.split()).values())


@pytest.mark.parametrize("page", ["", "/page:16"])
def test_a_window_that_is_off_by_one_key_of_thousands_fails(page):
    case = f"batch:1/context:16384/q_heads:1/kv_heads:1/dim:64/window:8000{page}"
    assert all(failures(case, "attention_decode", ["one_key_too_many", "one_key_too_few"]).values())


@pytest.mark.parametrize(
    ("axes", "feature"),
    [
        ("v_dim:32", "v_dim"),
        ("queries:2", "queries"),
        ("window:4", "window"),
        ("sinks:1", "sinks"),
        ("softcap:30", "softcap"),
        ("kv:fp8", "k_scale"),
    ],
)
def test_a_kernel_gets_only_the_features_that_it_declares(axes, feature):
    flags = (f"--case=batch:1/context:8/{HEADS}/{axes}", "--benchmark_filter=/(plain|right)/", "--device=cpu")
    document = strict_json(run(FAULTY_ATTENTION, *flags, "--plan", JSON).stdout)
    assert [(case["implementation"], case["features"]) for case in document["cases"]] == [("right", [feature])] * 2
    assert [f"(the feature '{feature}')" in skip["reason"] for skip in document["context"]["skipped"]] == [True] * 2


def test_axes_at_their_defaults_are_left_out_of_a_name():
    plain = f"--case=batch:1/context:8/{HEADS}"
    decode = "--benchmark_filter=^attention_decode"
    assert names(ATTENTION, f"{plain}/queries:1/window:0/sinks:0/softcap:0/kv:plain/ragged:0", decode) == names(
        ATTENTION, plain, decode
    )


def test_bytes_and_flops_count_only_the_keys_that_a_query_sees():
    decode, prefill = plan(ATTENTION, f"--case=batch:1/context:32768/{HEADS}/window:1024", BASELINE)
    assert (decode["flops"], prefill["flops"]) == (4 * 1024 * 512, 4 * 33_030_656 * 512)
    assert (decode["bytes"], prefill["bytes"]) == (4 * (512 + 1024 * 128), 4 * 32768 * (512 + 128))

    for case in plan(ATTENTION, f"--case=batch:2/context:100/{HEADS}/v_dim:32/queries:3/window:10/kv:fp8", BASELINE):
        assert case["flops"] == 2 * (2 * 3 * 10) * 8 * (64 + 32)
        assert case["bytes"] == 2 * (2 * 3 * 8 * 96) + 2 * 12 * 2 * 96 + 2 * 4


def test_a_latent_row_is_read_once_for_keys_and_values_and_all_heads():
    (case,) = plan(ATTENTION, "--case=batch:32/context:4096/q_heads:16/latent:512/rope:64", BASELINE)
    assert case["bytes"] == 2 * 32 * (4096 * 576 + 16 * (576 + 512))
    assert case["flops"] == 2 * 32 * 4096 * 16 * (576 + 512)


def test_ragged_lengths_follow_a_power_law_and_hold_only_their_pages():
    def operands(steepness):
        flags = (f"--case=batch:64/context:131072/{HEADS}/page:256/ragged:{steepness}", BASELINE)
        return {operand["name"]: operand for operand in plan(ATTENTION, *flags)[0]["operands"]}

    lengths = operands(1)["lengths"]["values"]["given"]
    assert lengths != sorted(lengths, reverse=True) == [round(131072 / rank) for rank in range(1, 65)]
    steep = operands(7)
    assert sorted(steep["lengths"]["values"]["given"]) == [1024] * 63 + [131072]
    pages = sorted(filter(None, steep["page_table"]["values"]["given"]))
    assert pages == list(range(1, 63 * 4 + 512 + 1))
    assert steep["k"]["rows"] == (len(pages) + 1) * 2 * 256


def model_cases(model, tokens, *flags):
    cases = plan(ATTENTION, f"--model={model}", f"--tokens={tokens}", BASELINE, *flags)
    return {
        re.sub(r"/\w+/([\w.]+)/bf16/tokens:\d+", r" \1 ", case["name"])
        .removesuffix("/cublaslt")
        .replace(" /", " "): case["calls"]
        for case in cases
    }


def test_deepseek_absorbs_kv_b_in_a_decode_step_and_not_in_a_prefill():
    assert model_cases("deepseek_v3", 16, "--tp=8") == {
        "mla_decode attention batch:16/context:4096/q_heads:16/latent:512/rope:64/tp:8": 61,
        "batched_gemm q_absorb heads:16/m:16/n:512/k:128/tp:8": 61,
        "batched_gemm v_absorb heads:16/m:16/n:128/k:512/tp:8": 61,
    }
    assert model_cases("deepseek_v3", 512, "--kv=fp8") == {
        "attention_prefill attention batch:1/context:512/q_heads:128/kv_heads:128/dim:192/v_dim:128": 61
    }


def test_gpt_oss_alternates_a_window_with_full_attention_and_has_sinks_in_both():
    sizes = "batch:1/context:4096/q_heads:64/kv_heads:8/dim:64"
    assert model_cases("gpt_oss_20b", 1, "--kv=fp8") == {
        f"attention_decode attention {sizes}/sinks:1/kv:fp8": 12,
        f"attention_decode windowed {sizes}/window:128/sinks:1/kv:fp8": 12,
    }


def test_each_chunk_of_llama_4_is_a_sequence():
    heads = "q_heads:40/kv_heads:8/dim:128"
    assert model_cases("llama4_scout", 20000) == {
        f"attention_prefill attention batch:1/context:20000/{heads}": 12,
        f"attention_prefill chunked batch:2/context:8192/{heads}": 36,
        f"attention_prefill chunked.rest batch:1/context:3616/{heads}": 36,
    }
    context = strict_json(run(ATTENTION, "--model=llama4_scout", "--tokens=8192,16384,20000", "--plan", JSON).stdout)[
        "context"
    ]
    chunked = {
        entry["tokens"][0]: sum("chunked" in part for part in entry["parts"])
        for entry in context["pass_parts"]["llama4_scout"]
    }
    assert chunked == {8192: 0, 16384: 1, 20000: 2}


def test_every_built_in_models_attention_is_served():
    document = strict_json(run(ATTENTION, "--kv=plain,fp8", "--plan", JSON).stdout)
    assert len({case["model"] for case in document["cases"]}) == 21
    assert document["context"]["skipped"] == []


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
def test_every_variant_passes_the_full_check(dtype, device):
    document = results(
        ATTENTION, f"--suite={VARIANTS}", f"--dtype={dtype}", "--check=full", "--once", "--cache=warm", device
    )
    rows = [row for row in document["benchmarks"] if row["origin"] == "baseline"]
    assert len(rows) == len(plan(ATTENTION, f"--suite={VARIANTS}", BASELINE)) > 20
    assert max(row["rel_err"] for row in rows) < {"fp16": 5e-4, "bf16": 4e-3}[dtype]
