"""What is special to bench_step, and its line in a breakdown."""

import sys

import pytest

from model_files import DEEPSEEK, SMALL, config_file
from programs import BUILD, JSON, QUICK, ROOT, STEP, by_implementation, names, plan, results, run, strict_json

TINY = SMALL | {"num_hidden_layers": 2}
MLA = DEEPSEEK | {"num_hidden_layers": 2, "n_routed_experts": 4}
GPT_OSS = TINY | {"model_type": "gpt_oss", "intermediate_size": 64, "sliding_window": 4, "head_dim": 64}
GPT_OSS |= {"num_local_experts": 4, "num_experts_per_tok": 2}
DELTA_NET = SMALL | {"model_type": "qwen3_next", "head_dim": 64, "linear_num_key_heads": 2, "linear_num_value_heads": 4}
DELTA_NET |= {"linear_key_head_dim": 32, "linear_value_head_dim": 16, "num_experts": 4, "num_experts_per_tok": 2}
DELTA_NET |= {"moe_intermediate_size": 32, "shared_expert_intermediate_size": 32}


def stored_in(**quantization):
    return TINY | {"quantization_config": quantization}


BY_ROW = {"weights": {"type": "float", "num_bits": 8, "strategy": "channel"}}
MODELS = {
    "dense": (TINY, "--dtype=fp16,bf16"),
    "q and k norms in shards": (TINY | {"model_type": "qwen3", "head_dim": 32}, "--tp=2", "--kv=plain,fp8"),
    "windows and output norms": (TINY | {"model_type": "gemma2", "sliding_window": 4, "head_dim": 64},),
    "chunks": (GPT_OSS | {"model_type": "llama4", "attention_chunk_size": 4, "intermediate_size_mlp": 64},),
    "every format": (TINY, "--weights=fp8,gptq,awq,mxfp4"),
    "fp8 by tensor": (stored_in(quant_method="fp8", activation_scheme="static"),),
    "fp8 by row": (stored_in(quant_method="compressed-tensors", config_groups={"all": BY_ROW}),),
    "mla": (MLA, "--weights=plain,fp8", "--tp=1"),
    "mla without a query latent": (MLA | {"q_lora_rank": None}, "--kv=fp8", "--tp=2", "--ep=2"),
    "sinks and experts in 4 bits": (GPT_OSS, "--weights=mxfp4"),
    "delta net": (DELTA_NET,),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_small_model_agrees_with_float64_fused_or_not(kind, device, tmp_path):
    config, *flags = MODELS[kind]
    on_gpu = "cpu" not in device
    sizes = ("--batch=1,3,9,20", "--context=7,300", "--pdl") if on_gpu else ("--batch=3", "--context=7")
    document = results(STEP, f"--model={config_file(tmp_path, config)}", *sizes, *flags, device, "--once")
    rows = document["benchmarks"]
    assert set(by_implementation(rows)) == ({"kernelmark", "unfused", "cublaslt"} if on_gpu else {"loop", "loop_fused"})
    assert not document["context"]["skipped"]
    for row in rows:
        assert 0 < row["rel_err"] < (0.12 if "fp8" in row["name"] else 0.003 if "fp16" in row["name"] else 0.02)


def test_the_batches_that_are_fused_only_under_pdl_agree_too(device, tmp_path):
    flags = (f"--model={config_file(tmp_path, TINY)}", "--batch=3,5,16", "--context=7", "--pdl", device, "--once")
    errors = [row["rel_err"] for row in results(STEP, *flags)["benchmarks"]]
    assert len(errors) >= 6
    assert all(0 < error < 0.02 for error in errors)


@pytest.mark.parametrize(("config", "count"), [(MLA, 9), (DELTA_NET, 10)])
def test_the_check_misses_no_kernel(config, count, tmp_path):
    flags = (f"--model={config_file(tmp_path, config)}", "--batch=2", "--context=7", "--benchmark_filter=without")
    rows = results(BUILD / "tests/faulty_step", *flags, "--device=cpu", "--once", code=1)["benchmarks"]
    assert [row["name"] for row in rows if not row.get("error_occurred")] == []
    assert len(rows) == count


def test_the_reference_runs_only_if_its_row_does(tmp_path):
    flags = (f"--model={config_file(tmp_path, TINY)}", "--batch=1", "--context=3", "--layers=1", "--device=cpu")
    (alone,) = results(STEP, *flags, "--benchmark_filter=loop_fused")["benchmarks"]
    assert alone["speedup"] == 0
    assert by_implementation(results(STEP, *flags)["benchmarks"])["loop_fused"]["speedup"] > 0


def test_its_bytes_are_the_weights_and_the_live_keys():
    (case,) = plan(STEP, "--model=llama3_8b", "--batch=16", "--context=4096", "--benchmark_filter=/kernelmark")
    weights = 2 * (32 * 4096 * (6144 + 4096 + 3 * 14336) + 128256 * 4096)
    assert case["bytes"] == pytest.approx(weights + 16 * 4096 * 32 * 2 * 8 * 128 * 2, rel=1e-3)


def test_a_name_has_only_what_changes_the_step():
    def shapes(*flags):
        return [name.split("/", 5)[5] for name in names(STEP, *flags, "--benchmark_filter=/kernelmark")]

    assert shapes("--model=llama3_1b", "--tokens=1,16,4096", "--ep=2") == ["batch:1/context:4096/kernelmark"]
    assert shapes("--model=llama3_1b", "--batch=2", "--context=64", "--layers=3,16,99") == [
        "batch:2/context:64/layers:3/kernelmark",
        "batch:2/context:64/kernelmark",
    ]
    assert shapes("--model=deepseek_v3", "--batch=1", "--tp=8", "--ep=8") == [
        "batch:1/context:4096/weights:fp8/ep:8/tp:8/kernelmark"
    ]


@pytest.mark.parametrize(
    ("config", "flags", "reason"),
    [
        (SMALL | {"model_type": "olmo2"}, (), "is not covered in a whole step"),
        (SMALL, ("--dtype=fp32",), "fp16 and bf16"),
        (SMALL | {"head_dim": 72}, (), "a head must be a multiple of 16"),
        (MLA, ("--ep=3",), "ep 3 does not divide"),
        (SMALL | {"num_hidden_layers": 2000}, (), "use --layers"),
    ],
)
def test_what_it_cannot_run_is_a_named_skip(config, flags, reason, tmp_path):
    done = run(STEP, f"--model={config_file(tmp_path, config)}", "--batch=1", *flags, "--plan", JSON)
    assert strict_json(done.stdout)["cases"] == []
    assert reason in done.stderr


def test_a_shape_without_a_model_says_what_to_give():
    assert "use --model" in run(STEP, "--case=batch:1/context:8", "--plan").stderr


def test_a_model_that_outgrows_the_card_runs_with_fewer_layers(gpu):
    listed = run(STEP, "--model=llama3_405b", "--batch=1", "--benchmark_filter=/unfused", "--once", JSON).stdout
    (row,) = strict_json(listed)["benchmarks"]
    assert 1 <= int(row["name"].partition("/layers:")[2].partition("/")[0]) < 126


def test_a_breakdown_and_a_report_set_the_measured_step_beneath_the_sum(device, tmp_path):
    flags = (config_file(tmp_path, TINY), "--batch=2", "--context=9", device, QUICK)
    done = run(sys.executable, ROOT / "tools/breakdown", *flags, f"--save={tmp_path / 'saved'}")
    assert [line.split("  ")[0] for line in done.stdout.splitlines()[-3:]] == ["sum of these", *["measured step"] * 2]

    rows = by_implementation(strict_json((tmp_path / "saved/bench_step.json").read_text())["benchmarks"])
    again = run(sys.executable, ROOT / "tools/breakdown", *flags, f"--results={tmp_path / 'saved'}", JSON)
    (step,) = strict_json(again.stdout)["steps"]
    for whole in step["measured"]:
        row = rows[whole["implementation"]]
        assert whole["time_us"] == pytest.approx(row["real_time"] / 1e3)
        assert row["tokens_per_second"] == pytest.approx(2e6 / whole["time_us"])
    assert len(step["measured"]) == 2

    run(sys.executable, ROOT / "tools/report.py", tmp_path / "saved", "-o", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("measured step") == 2
