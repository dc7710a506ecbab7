"""The command, and `kernelmark run` on built-in ops."""

import importlib.util
import json

import pytest

from command import IMPORTABLE, document_of, kernelmark, rows_of, without_torch
from kernelmark import VERSION
from kernelmark.run import winners
from programs import COUNTERS, JSON, PROGRAMS, QUICK, RMSNORM, by_implementation, names, results, run
from torch_baseline import PYTHON

CASE = "--case=rows:9/cols:264"
COMMANDS = ("run", "compare", "report", "nightly", "import")
NORM = """
import torch
print("Importing prints.")
def f(x, weight, eps):
    print("So does a launch.")
    return (x.float() * (x.float().square().mean(-1, keepdim=True) + eps).rsqrt() * {}).to(x.dtype)
"""


@pytest.mark.parametrize("command", [(), *((name,) for name in COMMANDS)])
def test_help_and_version_need_no_pytorch(command):
    assert without_torch(*command, "--version").stdout == f"kernelmark {VERSION}\n"
    assert without_torch(*command, "--help").stdout.startswith(" ".join(("usage: kernelmark", *command)))


def test_the_help_of_run_has_the_programs_flags():
    shown = without_torch("run", "gemm", "--impl=a=absent.py:f", "--help").stdout
    assert all(flag in shown for flag in ("--impl", "--peer", "--model", "--benchmark_filter", "cublaslt"))


def test_all_is_every_program():
    listed = json.loads(without_torch("run", "all", "--suite=smoke", "--plan", JSON).stdout)["cases"]
    assert sorted(case["name"] for case in listed) == sorted(
        name for program in PROGRAMS for name in names(program, "--suite=smoke")
    )


def test_without_pytorch_it_gives_a_programs_rows_from_the_same_operands():
    flags = (CASE, "--device=cpu", "--seed=7")
    ours, theirs = json.loads(without_torch("run", "rmsnorm", *flags, QUICK, JSON).stdout), results(RMSNORM, *flags)
    assert ours["context"].keys() == theirs["context"].keys()
    for one, other in zip(ours["benchmarks"], theirs["benchmarks"], strict=True):
        assert (one["name"], one["rel_err"], one.keys()) == (other["name"], other["rel_err"], other.keys())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["walk"], "invalid choice: 'walk'"),
        (["run", "--model=llama3_8b"], "say first what to run"),
        (["run", "rmsnrom"], "no family or op is called 'rmsnrom'; valid: all, "),
        (["run", "rmsnorm", "--modle=a"], "unknown flag '--modle'"),
        (["run", "rmsnorm", "--peer=vllm"], "unknown peer 'vllm'; valid: torch, liger, flashinfer"),
        (["run", "rmsnorm", "--impl=a=a.py:f"], "needs PyTorch: run `pip install torch`"),
    ],
)
def test_bad_input_gets_one_message(arguments, message):
    stderr = without_torch(*arguments, code=2).stderr
    assert message in stderr
    assert "Traceback" not in stderr


@pytest.mark.usefixtures("pytorch")
def test_two_files_of_one_name_stand_in_one_table_with_each_shapes_winner(device, tmp_path):
    for folder, factor in {"v1": "weight", "v2": "weight * 2"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "kernel.py").write_text(NORM.format(factor))
    flags = ("--impl=v1=v1/kernel.py:f", "--impl=v2=v2/kernel.py:f", "--benchmark_filter=^rmsnorm/", QUICK, device)
    flags += ("--case=rows:9,10/cols:264", "--benchmark_out=out.json", "--benchmark_repetitions=3")
    table, won = kernelmark("run", "rmsnorm", *flags, code=1, cwd=tmp_path).stdout.split("\n\n")
    assert "prints" not in table
    assert all("ERROR" in line for line in table.splitlines() if "/v2" in line)

    document = json.loads((tmp_path / "out.json").read_text())
    medians = [row for row in document["benchmarks"] if row.get("aggregate_name") == "median"]
    assert len(won.splitlines()) == 3
    for line in won.splitlines()[1:]:
        case, winner, time = line.split()[:3]
        rows = by_implementation(row for row in medians if row["name"].startswith(f"{case}/"))
        assert winner == min(rows, key=lambda name: rows[name]["real_time"])
        assert float(time) == pytest.approx(rows[winner]["real_time"] / 1e3, abs=1e-3)
        assert rows["v1"].keys() >= COUNTERS | {"compile_s", "peak_MB"}
        assert (rows["v1"]["origin"], rows["v1"]["speedup"] > 0, rows["v1"]["sol"] > 0) == ("user", True, True)
    assert "torch_version" in document["context"]


def test_a_winner_within_the_noise_is_a_tie():
    seconds = {"a/x": 100e-6, "a/y": 100.9e-6, "b/x": 1.04e-6, "b/y": 1e-6, "c/x": 3e-6, "c/y": 2e-6, "lone/x": 1e-6}
    assert [" ".join(line.split()) for line in winners.table(seconds).splitlines()[2:]] == [
        "a x 100.000 y, a tie",
        "b y 1.000 x, a tie",
        "c y 2.000 x, 1.50 times as long",
    ]


@pytest.mark.usefixtures("pytorch")
@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--impl=cub=kernel.py:f", "the name 'cub' is taken"),
        ("--impl=a=kernel.py:torch", "TypeError"),
        ("--impl=a=kernelmark.ops:gemm", "fit no op of the plan; name them as in rmsnorm(x, weight, eps)"),
        ("--benchmark_out=kernel.py", "overwr"),
    ],
)
def test_a_bad_function_gets_one_message_and_its_file_is_spared(flag, message, tmp_path):
    (tmp_path / "kernel.py").write_text(NORM.format("weight"))
    done = kernelmark("run", "rmsnorm", CASE, "--device=cpu", "--impl=mine=kernel.py:f", flag, code=2, cwd=tmp_path)
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert (tmp_path / "kernel.py").read_text() == NORM.format("weight")


@pytest.mark.usefixtures("pytorch")
def test_a_declared_precision_replaces_the_usual_one(tmp_path):
    (tmp_path / "kernel.py").write_text("""
import kernelmark
def usual(x, weight, eps):
    return (x * (x.float().square().mean(-1, keepdim=True) + eps).rsqrt()).to(x.dtype) * weight
@kernelmark.precision(roundings=1)
def strict(x, weight, eps):
    return usual(x, weight, eps)
""")
    flags = ("--impl=usual=kernel:usual", "--impl=strict=kernel:strict", "--device=cpu")
    rows = rows_of("rmsnorm", CASE, *flags, code=1, cwd=tmp_path)
    assert rows["usual"]["real_time"] > 0
    assert rows["strict"]["error_message"].startswith("y[")


def test_a_peer_that_is_not_installed_is_a_named_skip():
    flags = (CASE, "--device=cpu", "--peer=liger,flashinfer", QUICK, JSON)
    skipped = json.loads(without_torch("run", "swiglu", *flags).stdout)["context"]["skipped"]
    for skip, (peer, module) in zip(
        skipped, {"liger": "liger_kernel", "flashinfer": "flashinfer"}.items(), strict=True
    ):
        missing = "torch" if importlib.util.find_spec(module) else module
        assert (skip["name"].rpartition("/")[2], skip["reason"]) == (peer, f"{missing} is not installed")


@pytest.mark.usefixtures("pytorch", "gpu")
@pytest.mark.parametrize(
    ("peer", "module", "ops"),
    [
        ("liger", "liger_kernel", {"rmsnorm", "add_rmsnorm", "softmax", "swiglu"}),
        ("flashinfer", "flashinfer", {"rmsnorm", "add_rmsnorm", "rope", "swiglu"}),
    ],
)
def test_an_installed_peer_is_right(peer, module, ops):
    probe = f"import importlib.util as u; print(bool(u.find_spec('{module}')))"
    if run(PYTHON, "-c", probe, env=IMPORTABLE).stdout != "True\n":
        pytest.skip(f"no {module}")
    rope = "--case=tokens:9/q_heads:4/kv_heads:2/dim:128/style:neox,interleaved"
    cases = (CASE, "--case=rows:9/cols:769", rope, f"{rope}/rotary:64/inplace:1")
    rows = document_of("all", *cases, f"--peer={peer}", f"--benchmark_filter=/{peer}/", timeout=1200)["benchmarks"]
    assert {row["name"].split("/")[0] for row in rows} == ops
    assert all(row["origin"] == "baseline" and row["speedup"] > 0 for row in rows)


@pytest.mark.usefixtures("pytorch", "gpu")
@pytest.mark.compares_times
def test_our_kernel_takes_as_long_from_python_as_from_cpp():
    flags = ("--case=rows:1,512,4096/cols:4096", "--impl=ops=kernelmark.ops:rmsnorm", "--benchmark_repetitions=3")
    rows = document_of("rmsnorm", *flags, "--benchmark_filter=^rmsnorm/.*/(kernelmark|ops)/")["benchmarks"]
    times = [row["real_time"] for row in rows if row.get("aggregate_name") == "median"]
    assert len(times) == 6
    assert times[1::2] == pytest.approx(times[::2], rel=0.01, abs=50)
