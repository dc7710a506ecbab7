"""The Python examples, as their own first lines say to run them."""

import json
import re

import pytest

from command import IMPORTABLE, document_of, kernelmark, rows_of
from programs import QUICK, ROOT, run
from torch_baseline import PYTHON

pytestmark = pytest.mark.usefixtures("pytorch")

EXAMPLES = ROOT / "examples"


def test_two_triton_kernels(device):
    flags = ("--impl=whole=triton_rmsnorm.py:rmsnorm", "--impl=looped=triton_rmsnorm_looped.py:rmsnorm")
    flags += ("--case=rows:2/cols:2100", "--dtype=fp16", "--cache=warm", "--timer=single", device)
    rows = rows_of(
        "rmsnorm", *flags, env={"TRITON_INTERPRET": str(int("cpu" in device))}, cwd=EXAMPLES / "triton_kernel"
    )
    assert all(0 < rows[name]["rel_err"] < 5e-4 and rows[name]["speedup"] > 0 for name in ("whole", "looped"))


def test_a_fused_op_reaches_the_report_and_is_checked_as_it_was_compiled(device, tmp_path):
    flags = ("--model=qwen2.5_0.5b", "--tokens=16", device, QUICK, "--benchmark_out=gated.json")
    logs = {"TORCH_LOGS": "recompiles"}
    done = kernelmark("run", EXAMPLES / "fused_op/gated_rmsnorm.py", *flags, env=logs, cwd=tmp_path)
    assert "Recompiling" not in done.stderr
    eager, compiled = json.loads((tmp_path / "gated.json").read_text())["benchmarks"]
    assert compiled["name"].startswith("gated_rmsnorm/qwen2.5_0.5b/hidden/bf16/tokens:16/rows:16/cols:896/")
    assert 0 < compiled["rel_err"] < eager["rel_err"] < 1e-2
    kernelmark("report", "gated.json", cwd=tmp_path)
    assert "gated_rmsnorm" in (tmp_path / "report.html").read_text()


def test_a_llama_on_our_ops_agrees_with_the_stock_one_and_its_trace_runs(device, tmp_path):
    where = "--device=cpu" if "cpu" in device else "--device=cuda"
    done = run(PYTHON, EXAMPLES / "llama/tiny_llama.py", where, "--trace=trace.json", env=IMPORTABLE, cwd=tmp_path)
    assert 0 < float(re.search(r"by (\S+) of", done.stdout)[1]) < 0.02

    kernelmark("import", "trace.json", "-o", "llama.yaml", cwd=tmp_path)
    rows = document_of("all", "--suite=llama.yaml", device, cwd=tmp_path)["benchmarks"]
    calls = {re.sub(r"(/device:cpu)?/\w+/manual_time", "", row["name"]): row["calls"] for row in rows}
    assert calls["rmsnorm/custom/prefill/bf16/rows:32/cols:256"] == 5
    assert calls["gemm/custom/decode/bf16/m:2/n:512/k:256"] == 4
    assert calls["attention_prefill/custom/prefill/bf16/batch:2/context:16/q_heads:4/kv_heads:2/dim:64"] == 2
    assert calls["attention_decode/custom/decode/bf16/batch:2/context:17/q_heads:4/kv_heads:2/dim:64"] == 2
    assert sum(count for name, count in calls.items() if name.startswith("gemm/")) == 2 * (2 * 7 + 1)
