"""The float64 reference of attention's variants against transformers, and PyTorch's rows of them."""

from pathlib import Path

from command import document_of, impls
from programs import ATTENTION, ROOT, plan

VARIANTS = f"--suite={ROOT}/tests/programs/attention_variants.yaml"
SIZES = "batch:2/context:40/q_heads:4"


def test_the_reference_is_what_transformers_computes(transformers):
    """A function gets the cases whose features it names, so each case here has exactly one."""
    cases = {
        f"{SIZES}/kv_heads:2/dim:64/window:7/softcap:5": ["gemma2"] * 2,
        f"{SIZES}/kv_heads:2/dim:64/queries:3/softcap:50": ["gemma2"] * 2,
        f"{SIZES}/kv_heads:2/dim:64/window:7/sinks:1": ["gpt_oss"] * 2,
        f"{SIZES}/kv_heads:2/dim:64/queries:3/sinks:1": ["gpt_oss"] * 2,
        f"{SIZES}/kv_heads:4/dim:192/v_dim:128": ["deepseek"] * 2,
        f"{SIZES}/latent:512/rope:64/queries:2": ["deepseek_unabsorbed"],
    }
    expected = sorted(name for names in cases.values() for name in names)
    functions = impls(Path(__file__).with_name("transformers_attention.py"), *set(expected))
    flags = ("--dtype=fp16", "--device=cpu", "--cache=warm", "--once", "--benchmark_filter=-/loop/")
    rows = document_of("attention", *(f"--case={case}" for case in cases), *functions, *flags)["benchmarks"]
    assert sorted(row["run_name"].split("/")[-2] for row in rows) == expected
    assert max(row["rel_err"] for row in rows) < 2.3e-4  # One rounding to fp16.


def test_pytorch_serves_every_variant_and_each_back_end_serves_or_skips_it(pytorch, device):
    flags = ("--peer=torch", device, "--cache=warm", "--once", "--benchmark_filter=/torch(_flash|_cudnn)?/")
    rows = document_of("attention", VARIANTS, *flags)["benchmarks"]
    eager = [row for row in rows if "/torch/" in row["name"]]
    assert len(eager) == len(plan(ATTENTION, VARIANTS, "--benchmark_filter=/cublaslt"))
    assert len(rows) > len(eager)
