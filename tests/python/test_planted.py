"""Every fault that is planted in a C++ kernel is caught in a Python one too."""

import re
import signal
from pathlib import Path

import pytest

from command import impls, kernelmark, rows_of
from programs import QUICK, ROOT, by_implementation, strict_json

pytestmark = pytest.mark.usefixtures("pytorch")

PLANTED = Path(__file__).with_name("planted.py")
CASE = "--case=rows:9/cols:264"
FAULTS = {
    "keeps_first_weights": "elements wrong in operand set",
    "writes_nothing": "y is all NaN",
    "returns_unwritten": "y is all NaN",
    "one_wrong": "y[8, 263] is 784, expected ",
    "one_nan": "nan, expected ",
    "past_end": "wrote past the end of y",
    "past_own_end": "wrote past the end of y, at byte 4752 of 4752",
    "before_start": "wrote 2 bytes before the start of y",
    "before_own_start": "wrote 2 bytes before the start of y",
    "past_workspace": "wrote past the end of a tensor that it allocated",
    "changes_input": "changed its input x[0, 3]",
    "overwrites_input": "changed its input x[0, 0]",
    "drops_eps": "elements wrong",
}
UNCAPTURABLE = ("synchronises", "on_own_stream", "on_default_stream")


def only(*functions):
    return [*impls(PLANTED, *functions), f"--benchmark_filter=/({'|'.join(functions)})/"]


def errors_of(rows):
    return {name: row.get("error_message", "") for name, row in rows.items()}


def test_no_fault_of_the_cpp_programs_is_missing():
    sources = "".join(path.read_text() for path in (ROOT / "tests/programs").glob("faulty_*.cpp"))
    planted = set(re.findall(r'(?:faulty|product|quantizer)\("(\w+)"', sources)) - {"knobs", "plain"}
    assert len(planted) > 20
    assert planted <= set(re.findall(r"^def (\w+)", PLANTED.read_text(), re.MULTILINE))


@pytest.mark.parametrize("setting", ["--cache=cold", "--cache=weights", "--timer=stream"])
def test_each_fault_of_rmsnorm_is_an_error_row_and_the_rest_still_run(setting, device):
    rows = rows_of("rmsnorm", CASE, device, setting, *only(*FAULTS, "right"), code=1)
    for fault, message in FAULTS.items():
        assert message in rows[fault]["error_message"], fault
        assert rows[fault]["real_time"] == 0
    assert rows["right"]["real_time"] > 0


def test_the_faults_of_fp8(device):
    gemms, quantizers = (
        ("drops_a_term", "ignores_blocks", "right_gemm"),
        ("one_step_off", "one_ulp_off", "right_quantize"),
    )
    cases = ("--case=m:3/n:264/k:400/scaling:block", f"{CASE}/scaling:block")
    errors = errors_of(rows_of("fp8", *cases, device, *only(*gemms, *quantizers), code=1))
    assert [errors[name][:1] for name in gemms] == ["y", "y", ""]
    assert [errors[name].partition(" is ")[0] for name in quantizers] == ["q[1, 2]", "scale[0, 1]", ""]


def test_the_faults_of_attention(device):
    functions = ("drops_a_page", "shares_a_table", "scales_a_little_off", "right_decode")
    case = "--case=batch:3/context:200/q_heads:4/kv_heads:2/dim:64/page:16"
    errors = errors_of(rows_of("attention_decode", case, "--dtype=fp16", device, *only(*functions), code=1))
    assert [errors[name][:1] for name in functions] == ["y", "y", "y", ""]


def test_the_faults_of_attentions_variants(device):
    faults = ("one_key_too_many", "one_key_too_few", "counts_sinks_twice", "drops_the_sinks", "drops_the_cap")
    faults += ("swaps_the_scales", "takes_values_from_the_end")
    variants = "--case=batch:1/context:200/q_heads:4/kv_heads:1/dim:64/window:128/sinks:1/softcap:50/kv:fp8"
    latent = "--case=batch:1/context:20/q_heads:4/latent:32/rope:16"
    ops = "attention_decode,mla_decode"
    errors = errors_of(rows_of(ops, variants, latent, device, *only(*faults, "right_variants"), code=1))
    assert errors.pop("right_variants") == ""
    assert [name for name, error in errors.items() if re.match(r"(in the pass .*: )?y\b", error)] == list(faults)

    refusal = kernelmark("run", "attention_decode", variants, device, *impls(PLANTED, "knows_no_window"), code=2).stderr
    assert "attention_decode(q, k, v, k_scale, v_scale, sinks, window, softcap, scale)" in refusal


def test_one_buffer_for_every_set_is_refused(device):
    error = errors_of(rows_of("rmsnorm", CASE, device, *only("returns_one_buffer"), code=1))["returns_one_buffer"]
    assert "returns one buffer as y for every operand set" in error


def test_a_function_that_hangs_ends_the_run():
    errors = errors_of(rows_of("rmsnorm", CASE, "--device=cpu", "--case_timeout=8", *only("hangs", "right"), code=1))
    assert errors["hangs"].startswith("it hung")
    assert errors["right"].startswith("not run: ")


def test_a_late_failure_voids_the_row(device):
    flags = ("--timer=stream", "--benchmark_repetitions=9", *only("fails_late"))
    row = rows_of("rmsnorm", "--case=rows:1/cols:64", device, *flags, code=1)["fails_late"]
    assert (row["error_message"], row["real_time"]) == ("RuntimeError: worn out", 0)


@pytest.mark.usefixtures("gpu")
def test_a_kernel_that_cannot_be_captured_is_pointed_to_the_stream_timer():
    errors = errors_of(rows_of("rmsnorm", CASE, *only(*UNCAPTURABLE, "right"), code=1))
    for name in UNCAPTURABLE:
        assert errors[name].startswith("cannot be captured in a CUDA graph"), name
        assert errors[name].endswith("--timer=stream")
    assert errors["right"] == ""


@pytest.mark.usefixtures("gpu")
def test_an_illegal_access_is_named_and_spares_the_rows_before_it():
    errors = errors_of(rows_of("rmsnorm", CASE, *only("right", "illegal_access", "drops_eps"), code=1))
    assert errors["right"] == ""
    assert "illegal memory access" in errors["illegal_access"]
    assert errors["drops_eps"].startswith("not run: ")


def test_even_a_crash_leaves_a_whole_file(tmp_path):
    flags = (*only("right", "illegal_access"), "--benchmark_out=out.json")
    kernelmark("run", "rmsnorm", CASE, "--device=cpu", QUICK, *flags, code=-signal.SIGSEGV, cwd=tmp_path)
    assert list(by_implementation(strict_json((tmp_path / "out.json").read_text())["benchmarks"])) == ["right"]
