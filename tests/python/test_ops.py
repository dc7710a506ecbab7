"""kernelmark.ops: under the harness's own check, and through ops_checks.py, which runs where PyTorch is."""

from pathlib import Path

import pytest

from command import IMPORTABLE, document_of, impls
from programs import ROOT, run
from torch_baseline import PYTHON

pytestmark = pytest.mark.usefixtures("pytorch")

HERE = Path(__file__).parent
DIRECT = ("rmsnorm", "add_rmsnorm", "rmsnorm_bwd", "softmax", "softmax_bwd", "swiglu", "gemm", "sparse_gemv")
ATTENTION = ("attention_decode", "attention_prefill", "mla_decode", "batched_gemm")
RESHAPED = ("gemm_fp8", "gemm_w4a16", "quantize", "rope", *ATTENTION, "moe", "grouped_gemm", "moe_route")
RESHAPED += ("sample", "cross_entropy", "causal_conv1d_decode", "gated_delta_decode", "gated_norm")
RESHAPED += ("fused_gemm", "rope_cache", "qkv_rope_cache", "add_rmsnorm_quantize")


def test_every_op_passes_the_harness_check_on_the_smoke_suite(device):
    own_rows = "|".join(f"^{op}/.*/{op}/" for op in DIRECT + RESHAPED)
    flags = (*impls("kernelmark.ops", *DIRECT), *impls(HERE / "reshaped_ops.py", *RESHAPED))
    rows = document_of("all", "--suite=smoke", device, "--once", f"--benchmark_filter={own_rows}", *flags)["benchmarks"]
    assert {row["name"].split("/")[0] for row in rows} == {*DIRECT, *RESHAPED}


def test_attention_passes_it_in_every_variant(device):
    own_rows = "|".join(f"^{op}/.*/{op}/" for op in ATTENTION)
    flags = (f"--suite={ROOT / 'tests/programs/attention_variants.yaml'}", *impls(HERE / "reshaped_ops.py", *ATTENTION))
    rows = document_of("attention", device, "--once", f"--benchmark_filter={own_rows}", *flags)["benchmarks"]
    assert len(rows) == 23
    assert all("rel_err" in row for row in rows)


def test_experts_in_4_bits_pass_it(device):
    routed = "--case=tokens:3/experts:4/top:2"
    cases = (f"{routed}/hidden:96/inter:64/weights:mxfp4/act:clamped", f"{routed}/n:24/k:96/weights:awq/group:64")
    own = impls(HERE / "reshaped_ops.py", "moe_mxfp4", "grouped_gemm_awq")
    rows = document_of("moe", *cases, device, "--once", "--benchmark_filter=_(mxfp4|awq)/", *own)["benchmarks"]
    assert [0 < row["rel_err"] < 0.006 for row in rows] == [True, True]


def test_the_package_loads_them_and_pytorch_only_when_they_are_used():
    code = "import sys, kernelmark; print('torch' in sys.modules, kernelmark.ops.softmax.__name__)"
    assert run(PYTHON, "-c", code, env=IMPORTABLE).stdout == "False softmax\n"


def test_views_graphs_compilation_gradients_and_bad_arguments(device):
    chosen = "cpu" if "cpu" in device else "cuda"
    run(PYTHON, "-m", "pytest", "-q", "--tb=short", HERE / "ops_checks.py", "-k", chosen, cwd=ROOT, timeout=900)
