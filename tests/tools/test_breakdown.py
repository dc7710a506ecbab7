"""tools/breakdown: on plans, on results, and running."""

import json
import shutil

import pytest

from command import kernelmark
from kernelmark import reader
from kernelmark.report.forward_pass import forward_passes
from model_files import DEEPSEEK, config_file
from programs import JSON, QUICK, run, strict_json
from result_files import BREAKDOWN, HOSTILE, document, failed, made_up_run, row, save

STEP = ("llama3_8b", "--batch=16", "--context=8192")
TINY = "hidden_size: 64\nnum_hidden_layers: 2\nnum_attention_heads: 1\nintermediate_size: 64\nvocab_size: 64\n"
QKV = "gemm/llama3_8b/qkv/bf16/tokens:16/m:16/n:6144/k:4096"


def step_of(*arguments, **options):
    (step,) = strict_json(run(BREAKDOWN, *arguments, JSON, **options).stdout)["steps"]
    return step | {"roles": {role["role"]: role for role in step["roles"]}}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return made_up_run(tmp_path_factory.mktemp("step"), f"--model={STEP[0]}", *STEP[1:])


@pytest.fixture
def results(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "results")


def add_later(results, *rows):
    save(results / "later.json", document(*rows, date="2026-02-01T00:00:00+00:00"))


def test_a_plan_ranks_the_roles_of_one_step_and_sums_to_the_models_weights_and_cache():
    step = step_of(*STEP, "--plan")
    roles = step["roles"]
    assert step["title"] == "llama3_8b bf16 tokens:16 context:8192"
    assert list(roles)[:3] == ["attention/attention", "gemm/gate_up", "gemm/down"]
    assert roles["gemm/qkv"]["flops"] == 32 * 2 * 16 * 6144 * 4096
    assert step["sum"]["bytes"] == pytest.approx(2 * 7.505e9 + 16 * 8192 * 131072, rel=0.01)
    assert sum(role["share"] for role in roles.values()) == pytest.approx(1)
    assert step["not_covered"] == {}


def test_a_prefill_is_ranked_by_its_flops():
    roles = step_of("llama3_8b", "--tokens=65536", "--plan")["roles"]
    assert next(iter(roles)) == "attention/attention"
    assert roles["attention/attention"]["bytes"] < roles["gemm/gate_up"]["bytes"]


def test_a_model_runs_as_it_is_stored_and_what_no_op_does_is_named():
    roles = step_of("deepseek_v3", "--tp=8", "--kv=fp8", "--plan")["roles"]
    assert {"gemm_fp8/o", "quantize/o", "gemm/router", "gemm/lm_head", "batched_gemm/q_absorb"} <= roles.keys()
    assert not {"gemm/o", "gemm_fp8/expert_down", "gemm_fp8/kv_b"} & roles.keys()
    assert "weights:fp8" in roles["moe/experts"]["case"]
    assert roles["attention/attention"]["case"].startswith("mla_decode/")
    assert "/kv:fp8/" in roles["attention/attention"]["case"]

    stored = step_of("gpt_oss_20b", "--plan")
    assert "/weights:mxfp4/" in stored["roles"]["moe/experts"]["case"]
    assert stored["not_covered"] == {}
    assert "weights:" not in step_of("gpt_oss_20b", "--weights=plain", "--plan")["roles"]["moe/experts"]["case"]
    assert "/weights:awq" in step_of("llama3_8b", "--weights=awq", "--plan")["roles"]["gemm_w4a16/o"]["case"]
    assert step_of("gemma3_27b", "--plan")["not_covered"] == {"geglu/mlp": "no op does this"}


def test_experts_that_are_timed_one_at_a_time_are_called_an_estimate(tmp_path):
    by_tensor = {"quant_method": "fp8", "activation_scheme": "static"}
    roles = step_of(config_file(tmp_path, DEEPSEEK | {"quantization_config": by_tensor}), "--plan")["roles"]
    assert "gemm_fp8/expert_down (estimate)" in roles
    assert "moe/experts" not in roles


def test_results_give_times_and_the_largest_saving_first(results):
    add_later(results, row(f"{QKV}/kernelmark/manual_time", 116, sol=16 / 116, speedup=0.5))
    step = step_of(*STEP, f"--results={results}")
    first, *_ = roles = list(step["roles"].values())
    assert [first[key] for key in ("role", "calls", "time_us", "floor_us", "saving_us")] == pytest.approx(
        ["gemm/qkv", 32, 3712, 512, 3200]
    )
    assert [role["saving_us"] for role in roles] == sorted((role["saving_us"] for role in roles), reverse=True)
    assert step["sum"]["time_us"] == pytest.approx(sum(role["time_us"] for role in roles))
    assert first["share"] == pytest.approx(3712 / step["sum"]["time_us"])


def test_a_users_kernel_takes_a_role_only_where_it_is_faster_and_right(results):
    def add(name, time):
        return row(f"{QKV}/{name}/manual_time", time, sol=10 / time, origin="ours" if name == "kernelmark" else "user")

    add_later(results, add("kernelmark", 20), add("slow", 21), failed(f"{QKV}/wrong/manual_time"))
    assert step_of(*STEP, f"--results={results}")["roles"]["gemm/qkv"]["implementation"] == "kernelmark"
    add_later(results, add("kernelmark", 20), add("fast", 15))
    qkv = step_of(*STEP, f"--results={results}")["roles"]["gemm/qkv"]
    assert (qkv["implementation"], qkv["time_us"], qkv["saved_us"]) == ("fast", 480, 160)
    assert "fast, which saves 160.0 us" in run(BREAKDOWN, *STEP, f"--results={results}").stdout


def test_a_role_that_failed_or_did_not_run_is_named_and_no_baseline_takes_it(results):
    (results / "bench_rope.json").unlink()
    add_later(results, failed(f"{QKV}/kernelmark/manual_time", HOSTILE))
    step = step_of(*STEP, f"--results={results}", code=1)
    assert step["missing"] == {"gemm/qkv": f"failed: {HOSTILE}", "rope/qk": "not run"}
    assert not step["missing"].keys() & step["roles"].keys()
    assert all(map(str.isprintable, run(BREAKDOWN, *STEP, f"--results={results}", code=1).stdout.splitlines()))


def test_no_16_bit_row_stands_in_when_an_fp8_run_is_cut_short(results):
    cut = json.loads((results / "bench_fp8.json").read_text())
    cut["benchmarks"] = [each for each in cut["benchmarks"] if not each["name"].startswith("gemm_fp8/llama3_8b/down/")]
    save(results / "bench_fp8.json", cut)
    step = step_of(*STEP, "--weights=fp8", f"--results={results}", code=1)
    assert step["missing"] == {"gemm_fp8/down": "not run"}
    assert [role for role in step["roles"] if role.startswith("gemm/")] == ["gemm/lm_head"]

    (by_row,) = (each for each in forward_passes(reader.read(results)) if each.title.endswith("scaling:row"))
    assert by_row.not_covered == ["gemm/down (FP8 scaling:row)"]
    assert "gemm/down" not in {part.name for part in by_row.parts}


def test_results_of_other_settings_serve_if_they_are_the_only_ones(tmp_path):
    def add(setting):
        save(tmp_path / f"{setting[:3]}.json", document(row(f"{QKV}/{setting}/kernelmark/manual_time", 5, sol=0.5)))

    add("cache:warm")
    step = step_of(*STEP, f"--results={tmp_path}", code=1)
    assert (step["title"].endswith("cache:warm on H100"), list(step["roles"])) == (True, ["gemm/qkv"])
    add("pdl:on")
    assert "timed in several ways" in run(BREAKDOWN, *STEP, f"--results={tmp_path}", code=2).stderr
    assert "/pdl:on" in step_of(*STEP, "--pdl", f"--results={tmp_path}", code=1)["roles"]["gemm/qkv"]["case"]


def test_it_runs_just_the_steps_cases_and_keeps_results_that_give_the_same_table(device, tmp_path):
    (tmp_path / "tiny.yaml").write_text(TINY)
    flags = ("tiny.yaml", "--batch=2", "--context=8", device)
    step = step_of(*flags, QUICK, "--save=kept", cwd=tmp_path)
    assert len(step["roles"]) == 10
    assert all(role["time_us"] > 0 and role["floor_us"] > 0 for role in step["roles"].values())
    ran = {each.title.rpartition("/")[0] for each in reader.read(tmp_path / "kept").rows.values()}
    (whole,) = ran - {role["case"] for role in step["roles"].values()}
    assert whole.startswith("decode_step/tiny/step/bf16/tokens:2/batch:2/context:8")
    assert len(ran) == 11
    assert step_of(*flags, "--results=kept", cwd=tmp_path) == step


def test_a_workloads_own_cases_make_a_step_and_a_python_kernel_joins_it(pytorch, tmp_path):
    (tmp_path / "shapes.csv").write_text("op,label,m,n,k,calls\ngemm,up,64,256,256,3\n")
    (tmp_path / "mine.py").write_text("def gemm(x, w):\n    return (x.float() @ w.float().T).to(x.dtype)\n")
    flags = ("--trace=shapes.csv", "--impl=mine=mine.py:gemm", "--device=cpu", "--save=kept", QUICK, JSON)
    (step,) = strict_json(kernelmark("breakdown", *flags, cwd=tmp_path).stdout)["steps"]
    times = {each.case.implementation: each.time for each in reader.read(tmp_path / "kept").rows.values()}
    (role,) = step["roles"]
    assert (role["role"], times.keys()) == ("gemm/up/bf16/m:64/n:256/k:256/device:cpu", {"loop", "mine"})
    assert (role["implementation"], role["time_us"]) == (
        min(times, key=times.get),
        pytest.approx(3 * min(times.values())),
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "one of the arguments"),
        ("llama3_9b --plan", "llama3_8b"),
        ("llama3_8b --tp=3 --plan", "cannot run at tp 3"),
        ("llama3_8b --tokens=512 --batch=2 --plan", "tokens cannot stand beside batch"),
        ("llama3_8b --tokens=128 --plan", "use --batch"),
        ("llama3_8b --contxt=8 --plan", "--context"),
        ("llama3_8b --benchmark_filter=gemm", "cannot be passed on"),
        ("llama3_8b --weights=plain,fp8", "takes one value"),
        ("llama3_8b --plan --save=x", "are for a run"),
        ("llama3_8b --results=nowhere.json", "cannot be read"),
        ("--suite=headline --plan", "no case of it that has calls"),
    ],
)
def test_bad_input_gets_one_message(arguments, message, tmp_path):
    done = run(BREAKDOWN, *arguments.split(), cwd=tmp_path, code=2)
    assert (message in done.stderr, "Traceback" in done.stderr, done.stdout) == (True, False, "")


def test_saved_results_never_replace_the_model(tmp_path):
    model = save(
        tmp_path / "bench_gemm.json", {key: int(size) for key, size in (line.split(": ") for line in TINY.splitlines())}
    )
    before = model.read_text()
    assert "would be overwritten" in run(BREAKDOWN, model, f"--save={tmp_path}", "--device=cpu", code=2).stderr
    assert model.read_text() == before


def test_without_a_gpu_it_says_what_works():
    assert "use --plan or --results" in run(BREAKDOWN, "llama3_8b", "--device=63", code=3).stderr
