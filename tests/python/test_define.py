"""Ops that Python defines."""

from pathlib import Path

import pytest

from command import document_of, kernelmark, rows_of
from programs import JSON, QUICK, strict_json

pytestmark = pytest.mark.usefixtures("pytorch")

DEFINED = Path(__file__).with_name("defined.py")
HEAD = """
import kernelmark as km
def operands(n):
    return {"x": km.Input(n), "y": km.Output(n)}
"""


def test_given_shapes_get_bytes_flops_a_floor_and_a_check_that_sees_a_lost_term(device):
    rows = document_of(DEFINED, "--benchmark_filter=^biased/", "--dtype=fp16,bf16,fp32", device, code=1)["benchmarks"]
    assert rows[0]["name"].startswith("biased/custom/case/fp16/m:5/n:72/k:1000/")
    verdicts = [(row["name"].split("/")[-2], "error_message" not in row) for row in rows]
    assert verdicts == [("torch", True), ("in_fp32", True), ("drops_a_term", False), ("sums_in_16_bits", False)] * 3
    eager, own = rows[:2]
    assert (eager["origin"], own["origin"], eager["speedup"]) == ("baseline", "user", 1)
    assert own["GB/s"] * own["real_time"] == pytest.approx(2 * (5 * 1000 + 72 * 1000 + 5 * 72) + 4 * 72)
    assert own["TFLOPs"] * own["real_time"] * 1e3 == pytest.approx(2 * 5 * 72 * 1000)
    assert own["sol"] > 0


def test_a_models_shapes_with_integers_and_an_operand_that_is_updated(device):
    flags = ("--benchmark_filter=^gather_add/", "--model=llama3_8b", "--tp=2", "--tokens=3", device)
    rows = rows_of(DEFINED, *flags, code=1)
    assert rows["torch"]["name"].startswith("gather_add/llama3_8b/heads/bf16/tokens:3/heads:16/dim:128/tp:2/")
    assert rows["torch"]["real_time"] > 0
    assert rows["in_place"]["real_time"] > 0
    assert rows["one_step_off"]["error_message"].startswith("steps[0, 1] is ")


def test_a_jump_in_the_reference_does_not_loosen_the_check():
    rows = rows_of(DEFINED, "--case=rows:9/cols:264", "--device=cpu", code=1)
    assert rows["torch"]["max_abs_err"] == 0
    assert rows["rounds_up"]["error_message"].startswith("y[")


@pytest.mark.parametrize("targets", [("logits", "op.py"), ("op.py", "logits")])
def test_an_op_takes_the_place_of_a_built_in_one_of_its_name(targets, tmp_path):
    (tmp_path / "op.py").write_text(HEAD + "@km.define(operands)\ndef sample(x): return -x")
    done = kernelmark("run", *targets, "--case=n:8", "--peer=torch", "--device=cpu", QUICK, JSON, cwd=tmp_path)
    assert "'sample' takes the place of the built-in op" in done.stderr
    (row,) = strict_json(done.stdout)["benchmarks"]
    assert row["name"].startswith("sample/custom/case/bf16/n:8/device:cpu/torch/")
    assert row["max_abs_err"] == 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "defines no op"),
        ("def op(x): return x\na, b = km.define(operands)(op), km.define(operands)(op)", "already an op called 'op'"),
        ("@km.define(operands, shapes='nrom')\ndef op(x): return x", "shapes='nrom' is no built-in op"),
        ("@km.define(operands, shapes='gemm')\ndef op(z): return z", "the reference must take ['x']"),
        ("@km.define(operands, shapes='rope')\ndef op(x): return x", "its operands may take only tokens"),
        ("@km.define(operands, shapes=[{'m': 1}])\ndef op(x): return x", "for each of ['n'], not {'m': 1}"),
        ("@km.define(operands, shapes=lambda m, t: m.width)\ndef op(x): return x", "shapes of op: AttributeError"),
        ("@km.define(lambda n: {'x': km.Input(n)}, shapes='gemm')\ndef op(x): return x", "none is an Output"),
        ("@km.define(lambda n: {'y': km.Output(n, dtype='int4')}, shapes='gemm')\ndef op(): pass", "dtype 'int4'"),
        (
            "@km.define(operands, shapes='gemm')\ndef op(x): return x\n@op.implementation\ndef mine(z): pass",
            "mine: its parameters (z) fit no op of the plan; name them as in op(x)",
        ),
    ],
)
def test_a_bad_definition_gets_one_message(body, message, tmp_path):
    (tmp_path / "op.py").write_text(HEAD + body)
    stderr = kernelmark("run", "op.py", "--plan", code=2, cwd=tmp_path).stderr
    assert message in stderr
    assert "Traceback" not in stderr
