"""--batch and --context, and a suite's keys of those names."""

import pytest

from kernelmark import reader
from kernelmark.report.forward_pass import forward_passes
from programs import ATTENTION, GEMM, SOFTMAX, names, plan, run
from result_files import made_up_run

LLAMA = "--model=llama3_8b"
OURS = "--benchmark_filter=/kernelmark"


def steps(*flags):
    return [(case["op"], case["axes"]["batch"], case["axes"]["context"]) for case in plan(ATTENTION, OURS, *flags)]


def decode(*pairs):
    return [("attention_decode", *pair) for pair in pairs]


def test_every_batch_runs_at_every_context_and_no_prefill_does():
    assert steps(LLAMA, "--batch=1,512", "--context=100,8192") == decode((1, 100), (512, 100), (1, 8192), (512, 8192))
    assert steps(LLAMA, "--batch=2..3") == decode((2, 4096), (3, 4096))
    assert steps(LLAMA, "--context=77") == decode((1, 77), (16, 77), (128, 77))
    assert steps("--model=llama7b", "--batch=1", "--context=2048..context:doubling") == decode((1, 2048), (1, 4096))


def test_a_batch_has_the_names_of_that_token_count_and_contexts_share_what_they_can():
    assert names(GEMM, LLAMA, "--batch=16", "--context=100,200") == names(GEMM, LLAMA, "--tokens=16")
    scores = names(SOFTMAX, LLAMA, "--batch=2", "--context=100,200", "--benchmark_filter=^softmax/.*scores.*/cub")
    assert [name.split("/")[-2] for name in scores] == ["cols:100", "cols:200"]


def test_a_large_batch_is_still_a_decode_step():
    def by_role(flag):
        return {case["role"]: (case["axes"]["m"], case["calls"]) for case in plan(GEMM, "--model=deepseek_v3", flag)}

    prefill, step = by_role("--tokens=512"), by_role("--batch=512")
    assert (prefill["lm_head"], prefill["kv_b"]) == ((1, 1), (512, 61))
    assert (step["lm_head"], step["kv_b"]) == ((512, 1), (512, 0))


def test_a_suite_takes_both_and_a_sweep_or_a_flag_overrides_them(tmp_path):
    suite = tmp_path / "s.yaml"
    suite.write_text("models: llama3_8b\ncontext: [64, 128]\nsweeps:\n  - {batch: 4}\n  - {tokens: 300}\n")
    assert steps(f"--suite={suite}") == [*decode((4, 64), (4, 128)), ("attention_prefill", 1, 300)]
    assert steps(f"--suite={suite}", "--batch=2", "--context=9") == decode((2, 9))
    assert steps(f"--suite={suite}", "--tokens=2") == decode((2, 4096))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--tokens=1 --batch=1", "tokens cannot stand beside batch or context"),
        ("--tokens=1 --context=1", "tokens cannot stand beside batch or context"),
        ("--batch=0", "--batch"),
        ("--context=8k", "--context"),
        ("--context=1..5000", "limit of 1000 contexts"),
    ],
)
def test_bad_steps_are_refused(flags, message):
    assert message in run(GEMM, LLAMA, *flags.split(), "--plan", code=2).stderr


def test_a_suite_with_tokens_beside_a_batch_is_refused_at_its_line(tmp_path):
    (tmp_path / "s.yaml").write_text("sweeps:\n  - {tokens: 1}\n  - {tokens: 1, batch: 2}\n")
    assert "s.yaml:3" in run(GEMM, f"--suite={tmp_path}/s.yaml", "--plan", code=2).stderr


@pytest.mark.parametrize("program", [ATTENTION, GEMM])
def test_a_rows_name_runs_again_as_the_models(program):
    picked = "--benchmark_filter=/(attention|chunked|lm_head)/.*/cublaslt$"
    for case in plan(program, "--model=llama4_scout", "--batch=512", "--context=20000", picked):
        assert plan(program, f"--case={case['name']}", picked) == [case]


def test_each_context_and_kind_of_cache_is_a_pass_with_the_roles_that_it_has(tmp_path):
    made_up_run(
        tmp_path, "--model=gpt_oss_20b", "--weights=plain", "--batch=300", "--context=100,200", "--kv=plain,fp8"
    )
    passes = [each for each in forward_passes(reader.read(tmp_path)) if each.is_as_stored]
    attention = {
        each.title: [(part.name, part.calls) for part in each.parts if "attention" in part.name] for each in passes
    }
    title = "gpt_oss_20b bf16 tokens:300 context:"
    short, long = [("attention/attention", 24)], [("attention/attention", 12), ("attention/windowed", 12)]
    assert {name: sorted(parts) for name, parts in attention.items()} == {
        f"{title}100": short,
        f"{title}100 kv:fp8": short,
        f"{title}200": long,
        f"{title}200 kv:fp8": long,
    }
    assert [each.not_covered for each in passes] == [[]] * 4
