"""What is special to bench_logits."""

import pytest

from model_files import SMALL, config_file
from programs import LOGITS, names, plan, results, run


def shapes(*flags):
    return [name.split("/", 4)[4].removesuffix("/cub") for name in names(LOGITS, *flags) if name.endswith("/cub")]


def test_a_model_samples_each_sequences_last_token_from_its_whole_vocabulary():
    assert shapes("--model=llama3_8b", "--tokens=16,4096", "--tp=2") == [
        "tokens:16/rows:16/cols:128256/top_k:50/top_p:90/tp:2",
        "tokens:4096/rows:1/cols:128256/top_k:50/top_p:90/tp:2",
        "tokens:16/rows:16/cols:128256/tp:2",
        "tokens:4096/rows:4096/cols:128256/tp:2",
    ]
    assert shapes("--model=llama3_8b", "--batch=512")[0].startswith("tokens:512/rows:512/")


def test_flags_set_the_filters_and_names_leave_out_those_that_are_off():
    flags = ("--top_k=0", "--top_p=95,100", "--min_p=5", "--benchmark_filter=^sample")
    assert shapes("--model=llama7b", "--tokens=1", *flags) == [
        "tokens:1/rows:1/cols:32000/top_p:95/min_p:5",
        "tokens:1/rows:1/cols:32000/min_p:5",
    ]
    assert shapes("--case=rows:1/cols:9/top_p:90") == ["rows:1/cols:9/top_p:90"]


@pytest.mark.parametrize(
    ("config", "softcap"),
    [
        ({"model_type": "gemma2"}, 30),
        ({"model_type": "gemma2", "final_logit_softcapping": None}, 0),
        ({"model_type": "gemma3_text"}, 0),
        ({"model_type": "gemma3_text", "final_logit_softcapping": 20.0}, 20),
    ],
)
def test_cross_entropy_has_the_models_softcap(config, softcap, tmp_path):
    case = plan(
        LOGITS, f"--model={config_file(tmp_path, SMALL | config)}", "--tokens=1", "--benchmark_filter=^cross_entropy"
    )[0]
    assert case["parameters"]["softcap"] == softcap


def test_the_logits_count_once_in_a_sample_and_twice_with_their_gradient():
    cases = plan(LOGITS, "--case=rows:3/cols:1000")
    assert {case["op"]: case["bytes"] for case in cases} == {"sample": 6000 + 36, "cross_entropy": 12000 + 28}


@pytest.mark.parametrize("axis", ["top_p:0", "top_p:0.9", "top_p:101", "min_p:101", "top_k:-1", "smoothing:101"])
def test_a_filter_out_of_range_is_refused(axis):
    assert axis.partition(":")[0] in run(LOGITS, f"--case=rows:1/cols:9/{axis}", "--plan", code=2).stderr


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("rows:1/cols:16777217", "at most 2^24"),
        ("rows:1/cols:524289", "its cols must be at most 524288"),
        ("rows:86000/cols:50000", "fewer than 2^31 logits"),
    ],
)
def test_sizes_past_a_limit_are_named_skips(case, reason):
    assert reason in run(LOGITS, f"--case={case}", "--plan").stderr


@pytest.mark.parametrize("dtype", ["fp16", "bf16", "fp32"])
def test_every_implementation_passes_the_full_check(dtype, device):
    cases = [
        "rows:1,33/cols:1,2,17/top_k:1,99",
        "rows:40/cols:700/top_p:1,50/min_p:0,100",
        "rows:3/cols:1,520/smoothing:0,100/softcap:0,1",
    ]
    flags = (f"--dtype={dtype}", "--check=full", "--once", "--cache=warm", device)
    rows = results(LOGITS, *(f"--case={case}" for case in cases), *flags)["benchmarks"]
    assert len(rows) == (16 + 8 if "cpu" in device else 2 * 16 + 3 * 8)


@pytest.mark.usefixtures("gpu")
def test_cross_entropy_of_over_2_to_the_32_logits():
    document = results(
        LOGITS,
        "--case=rows:86000/cols:50000",
        "--dtype=fp16",
        "--benchmark_filter=^cross.*/(kernelmark|cub)/",
        "--once",
    )
    if document["context"]["skipped"]:
        pytest.skip("the GPU is too small")
    assert [row["rel_err"] < 1e-3 for row in document["benchmarks"]] == [True, True]


def test_many_rows_may_round_their_targets_gradient_alike():
    flags = ("--case=rows:128/cols:4000", "--dtype=bf16", "--seed=1", "--benchmark_filter=^cross_entropy")
    (row,) = results(LOGITS, *flags, "--device=cpu", "--once")["benchmarks"]
    assert row["rel_err"] < 2**-8
