"""What is special to bench_delta_net."""

import sys

import pytest

from model_files import SMALL, config_file
from programs import DELTA_NET, JSON, ROOT, plan, results, run, strict_json

QWEN = "--model=qwen3_next_80b_a3b"


def calls_by_case(*flags):
    cases = plan(DELTA_NET, *flags, "--benchmark_filter=/thrust")
    return {f"{case['op']} {case['name'].split('/', 4)[4].removesuffix('/thrust')}": case["calls"] for case in cases}


def test_a_decode_step_has_all_three_ops_of_each_layer():
    assert calls_by_case(QWEN, "--batch=512", "--tp=4") == {
        "causal_conv1d_decode tokens:512/batch:512/channels:2048/width:4/tp:4": 36,
        "gated_delta_decode tokens:512/batch:512/k_heads:4/v_heads:8/dim:128/tp:4": 36,
        "gated_norm tokens:512/heads:8/dim:128/tp:4": 36,
    }


def test_a_prefill_has_only_the_norm_and_says_so():
    assert calls_by_case(QWEN, "--tokens=4096") == {"gated_norm tokens:4096/heads:32/dim:128": 36}
    assert "prefill is not covered" in run(DELTA_NET, QWEN, "--tokens=4096", "--plan").stderr
    assert "prefill" not in run(DELTA_NET, QWEN, "--batch=4096", "--plan").stderr


@pytest.mark.parametrize(
    ("flag", "lacking"),
    [("--batch=1", []), ("--tokens=4096", ["causal_conv1d_prefill/delta", "gated_delta_prefill/delta"])],
)
def test_a_breakdown_lacks_only_the_prefill(flag, lacking):
    done = run(sys.executable, ROOT / "tools/breakdown", "qwen3_next_80b_a3b", flag, "--plan", JSON)
    (step,) = strict_json(done.stdout)["steps"]
    assert sorted(part for part in step["not_covered"] if "delta" in part) == lacking


def test_a_config_gives_the_sizes_and_the_width(tmp_path):
    config = SMALL | {"model_type": "qwen3_5", "linear_num_key_heads": 16, "linear_num_value_heads": 32}
    path = config_file(tmp_path, config | {"linear_value_head_dim": 64, "linear_conv_kernel_dim": 3})
    assert list(calls_by_case(f"--model={path}", "--tokens=1"))[:2] == [
        "causal_conv1d_decode tokens:1/batch:1/channels:6144/width:3",
        "gated_delta_decode tokens:1/batch:1/k_heads:16/v_heads:32/dim:128/v_dim:64",
    ]
    path = config_file(tmp_path, config | {"linear_conv_kernel_dim": 1})
    assert "linear_conv_kernel_dim" in run(DELTA_NET, f"--model={path}", "--plan", code=2).stderr


def test_each_sequences_state_counts_twice_and_the_rest_of_the_pool_not_at_all():
    case = plan(DELTA_NET, "--case=batch:2/k_heads:16/v_heads:32/dim:128")[0]
    activations, weights = 2 * (2 * 16 * 128 + 2 * 32 * 128 + 2 * 32), 2 * 32 * 4
    assert case["bytes"] == 2 * (2 * 32 * 128 * 128 * 4 + activations + 4) + weights


def test_value_heads_must_share_key_heads_evenly():
    stderr = run(DELTA_NET, "--case=batch:1/k_heads:2/v_heads:3/dim:8", "--plan", code=2).stderr
    assert "v_heads must be a multiple of k_heads" in stderr


def test_every_implementation_passes_the_full_check(device):
    cases = [
        "batch:1,5/k_heads:1,2/v_heads:2/dim:1,64",
        "batch:1,5/channels:9/width:2,5",
        "tokens:1,5/heads:3/dim:1,128",
    ]
    flags = ("--dtype=fp16,bf16,fp32", "--check=full", "--once", "--cache=warm", device)
    rows = results(DELTA_NET, *(f"--case={case}" for case in cases), *flags)["benchmarks"]
    assert len(rows) == 3 * 16 * (1 if "cpu" in device else 2)
