"""What rows and their context say of themselves, so that the tools need to know no family."""

import json
import re

import pytest

from kernelmark import reader
from kernelmark.report.forward_pass import forward_passes
from programs import ATTENTION, CEILINGS, FAULTY, FP8, GEMM, PROGRAMS, ROOT, SPARSE_GEMV, plan, results, run
from result_files import save

TINY = "hidden_size: 64\nnum_hidden_layers: 2\nnum_attention_heads: 1\nintermediate_size: 64\nvocab_size: 64\n"


def origins(cases):
    return {case["implementation"]: case["origin"] for case in cases}


def test_a_plan_says_whose_each_row_is():
    assert origins(plan(SPARSE_GEMV, "--case=n:8/k:8", "--tune=random")) == {
        "kernelmark": "ours",
        "tuned": "ours",
        "splitk_atomic": "baseline",
        "gather": "baseline",
        "cublaslt": "baseline",
    }
    assert set(origins(plan(CEILINGS)).values()) == {"ceiling"}
    assert origins(plan(FAULTY, "--case=rows:1/cols:8"))["knobs"] == "user"


@pytest.mark.parametrize("flag", ["--once", "--benchmark_repetitions=2"])
def test_so_does_every_kind_of_row(flag, device):
    rows = results(FAULTY, "--case=rows:9/cols:264", "--benchmark_filter=^rmsnorm/.*/(thrust|knobs)$", flag, device)
    said = {(row["run_name"].split("/")[-2], row["origin"]) for row in rows["benchmarks"]}
    assert said == {("thrust", "baseline"), ("knobs", "user")}


def test_the_report_builds_its_passes_from_what_the_programs_say(tmp_path):
    (tmp_path / "m.yaml").write_text(TINY)
    flags = (f"--model={tmp_path}/m.yaml", "--tokens=1", "--device=cpu", "--scaling=row", "--format=e4m3,e5m2")
    for program in (GEMM, FP8, ATTENTION):
        save(tmp_path / f"{program.name}.json", results(program, *flags))
    plain, fp8 = forward_passes(reader.read(tmp_path))
    assert fp8.title == "m bf16 device:cpu tokens:1 FP8 scaling:row"
    assert {part.name.partition("/")[0] for part in plain.parts} == {"gemm", "attention"}
    assert {part.name.partition("/")[0] for part in fp8.parts} == {"quantize", "gemm_fp8", "gemm", "attention"}
    assert [part.name for part in fp8.parts if part.name.startswith("gemm/")] == ["gemm/lm_head"]
    assert plain.not_covered == fp8.not_covered
    assert {"rmsnorm/hidden", "add_rmsnorm/hidden", "rope/qk", "swiglu/mlp"} <= set(plain.not_covered)
    assert not [part for part in plain.not_covered if part.startswith(("gemm", "attention", "quantize"))]


def test_the_harness_and_the_tools_name_no_op():
    """names.py has those of older files. The ceilings' ops are ordinary words, and the floor runs them.

    What binds an op to PyTorch, or to a trace's operators, is the family's own code.
    """
    ops = {case["op"] for program in PROGRAMS for case in plan(program, "--suite=smoke") if case["origin"] != "ceiling"}
    named = re.compile(f"[\"'](?:{'|'.join(ops)})[\"'/]|format_err")
    files = [*ROOT.glob("bench/harness/**/*.[ch]*"), *ROOT.glob("bench/model/*.[ch]*"), *ROOT.glob("tools/**/*.py")]
    files = [
        file for file in files if file.parent.name not in ("ops", "peers", "torch") and file.name != "operators.py"
    ]
    texts = {file: re.sub(r".*scoring.*", "", file.read_text()) for file in files}  # A router's may be "softmax".
    assert [file.name for file, text in texts.items() if named.search(text)] == ["names.py"]


def test_the_build_types_are_google_benchmarks_and_ours(need, tmp_path):
    (tmp_path / "own.cpp").write_text(
        "#include <benchmark/benchmark.h>\n"
        "void nothing(benchmark::State& state) { while (state.KeepRunning()) {} }\n"
        "BENCHMARK(nothing)->Iterations(1);\nBENCHMARK_MAIN();\n"
    )
    run(need("g++"), "own.cpp", "-lbenchmark", cwd=tmp_path)
    theirs = json.loads(run(tmp_path / "a.out", "--benchmark_format=json").stdout)["context"]
    context = results(CEILINGS, "--benchmark_filter=^launch", "--device=cpu")["context"]
    assert context["library_build_type"] == theirs["library_build_type"]
    assert context["kernelmark_build_type"] in ("release", "debug")


def test_the_context_says_which_code_runs(device):
    context = results(CEILINGS, "--benchmark_filter=^launch", device)["context"]
    assert re.fullmatch("none" if device == "--device=cpu" else r"sm_\d+a?", context["kernel_architecture"])
