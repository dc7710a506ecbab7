"""Flags, models and suites: what they select, and how mistakes are refused. None of it needs a GPU."""

import json
import re
import shutil
import time

import pytest

from programs import CEILINGS, FP8, GEMM, JSON, PROGRAMS, RMSNORM, ROOT, names, plan, results, run

TINY = {
    "model_type": "qwen3",
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "intermediate_size": 96,
    "vocab_size": 100,
}
TINY_YAML = "".join(f"{key}: {value}\n" for key, value in TINY.items())
SUITES = sorted(path.stem for path in ROOT.glob("configs/suites/*.yaml"))
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_listing_needs_no_gpu_and_running_says_so(program):
    assert "--suite" in run(program, "--help", env=NO_GPU).stdout
    listed = run(program, "--benchmark_list_tests", env=NO_GPU).stdout.split()
    assert listed == [name + "/manual_time" for name in names(program, env=NO_GPU)]
    assert len(set(listed)) == len(listed) > 0
    refused = run(program, code=3, env=NO_GPU)
    assert refused.stdout == ""
    assert "no usable GPU" in refused.stderr
    assert "--device=cpu" in refused.stderr


def test_plan_gives_bytes_flops_and_calls():
    ours = {case["name"]: case for case in plan(RMSNORM, "--benchmark_filter=llama7b.*tokens:4096/.*kernelmark")}
    norm = ours.pop("rmsnorm/llama7b/hidden/fp16/tokens:4096/rows:4096/cols:4096/kernelmark")
    fused = ours.pop("add_rmsnorm/llama7b/hidden/fp16/tokens:4096/rows:4096/cols:4096/kernelmark")
    matrix = 4096 * 4096 * 2
    backward = ours.pop("rmsnorm_bwd/llama7b/hidden/fp16/tokens:4096/rows:4096/cols:4096/kernelmark")
    assert (backward["bytes"], backward["calls"]) == ((3 * 4096 + 2) * 4096 * 2, 0)
    assert not ours
    assert (norm["bytes"], norm["memory_bytes"], norm["flops"]) == (2 * matrix + 8192, 2 * matrix + 8192, 2 * matrix)
    assert (fused["bytes"], fused["memory_bytes"]) == (4 * matrix + 8192, 2 * matrix + 8192)
    assert norm["calls"] + fused["calls"] == 2 * 32 + 1


def test_a_case_replaces_the_models_unless_one_is_named():
    case = "--case=odd/cols:769/rows:7"
    only = "--benchmark_filter=^rmsnorm.*cub"
    assert names(RMSNORM, case, only) == ["rmsnorm/custom/odd/bf16/rows:7/cols:769/cub"]
    assert names(RMSNORM, case, only, "--model=llama7b", "--tokens=3,3", "--tp=2", "--dtype=FP32", "--pdl") == [
        "rmsnorm/llama7b/hidden/fp32/tokens:3/rows:3/cols:4096/tp:2/pdl:on/cub",
        "rmsnorm/custom/odd/fp32/rows:7/cols:769/pdl:on/cub",
    ]


def test_flags_override_a_suite_whose_paths_start_from_its_folder(tmp_path):
    (tmp_path / "tiny.yaml").write_text(TINY_YAML)
    suite = tmp_path / "suite.yaml"
    suite.write_text("models: [tiny.yaml]\ntokens: [2]\nroles: k_norm\ncache: warm\npdl: true\n")
    common = (RMSNORM, f"--suite={suite}", "--benchmark_filter=cub")
    assert names(*common) == ["rmsnorm/tiny/k_norm/bf16/tokens:2/rows:4/cols:32/cache:warm/pdl:on/cub"]
    assert names(*common, "--tokens=5", "--cache=cold", "--pdl=false") == [
        "rmsnorm/tiny/k_norm/bf16/tokens:5/rows:10/cols:32/cub"
    ]
    assert results(CEILINGS, f"--suite={suite}", "--device=cpu")["benchmarks"] == []


def test_a_hugging_face_config_is_named_for_its_folder(tmp_path):
    folder = tmp_path / "models--org--My-Model" / "snapshots" / "abc123"
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(TINY | {"bos_token_id": 1}, indent="\t"))
    shutil.copytree(folder, tmp_path / 'a "b" c')
    for path, name in [(folder, "My-Model"), ('~/a "b" c/config.json', "a_b_c"), ('~/a "b" c/', "a_b_c")]:
        assert {case["model"] for case in plan(RMSNORM, f"--model={path}", env={"HOME": str(tmp_path)})} == {name}


def test_untidy_files_read_as_clean_ones(tmp_path):
    (tmp_path / "clean.yaml").write_text("name: org/my model\nrms_norm_eps: 0.00001\ndtype: fp16\n" + TINY_YAML)
    untidy = "name: 'org/my model'\nrms_norm_eps: 1e-05\ndtype: torch.float16\n" + re.sub(
        r": (\d+)", r': "\1"', TINY_YAML
    )
    (tmp_path / "untidy.yaml").write_bytes(untidy.replace("\n", "\r\n").encode("utf-8-sig"))
    clean = plan(RMSNORM, f"--model={tmp_path}/clean.yaml")
    assert clean[0]["name"].startswith("rmsnorm/org_my_model/hidden/fp16/")
    assert plan(RMSNORM, f"--model={tmp_path}/untidy.yaml") == clean


def test_two_models_may_not_share_a_name(tmp_path):
    (tmp_path / "llama7b.yaml").write_text(TINY_YAML)
    assert "both called 'llama7b'" in run(RMSNORM, "--model=llama7b", f"--model={tmp_path}/llama7b.yaml", code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--modle=x", "unknown flag '--modle' (did you mean --model?); valid: "),
        ("stray", "unknown flag 'stray'"),
        ("--benchmark_fliter=x", "did you mean --benchmark_filter?"),
        ("--benchmark_filter llama", "--benchmark_filter needs a value"),
        ("--benchmark_filter=nothing", "matches no case"),
        ("--benchmark_filter=[", "not a valid regular expression"),
        ("--benchmark_format=xml", "valid: console, json, csv"),
        ("--benchmark_out_format=xml", "valid: console, json, csv"),
        ("--benchmark_time_unit=h", "valid: ns, us, ms, s"),
        ("--benchmark_repetitions=0", "at least 1"),
        ("--benchmark_min_time=soon", "--benchmark_min_time: 'soon'"),
        ("--model=llama", "valid: deepseek_v2_lite"),
        ("--model= --plan", "needs a value"),
        ("--suite=nighly", "did you mean nightly?"),
        ("--tokens=0", "--tokens: must be at least 1"),
        ("--tokens=1.5", "not a whole number"),
        ("--tokens=1..50000", "limit of 1000000 cases"),
        ("--tp=-2", "--tp: must be at least 1"),
        ("--model=qwen2.5_0.5b --tp=4", "--tp: qwen2.5_0.5b cannot run at tp 4"),
        ("--dtype=int4", "valid: fp16, bf16, fp32"),
        ("--dtype=fp8", "bench_fp8"),
        ("--dtype=torch.float8_e4m3fn", "bench_fp8"),
        ("--sparsity=101", "the limit is 100"),
        ("--scaling=column", "valid: tensor, row, block"),
        ("--case=n:2/k:3", "it is a shape for bench_sparse_gemv"),
        ("--case=m:1/n:2/k:3", "unknown axis 'm'; valid: rows:N/cols:N"),
        ("--case=rows:0/cols:8", "rows: must be at least 1"),
        ("--case=rows:4294967296/cols:4294967296", "overflows"),
        ("--timer=fast", "valid: batch, single, stream"),
        ("--device=tpu", "--device: expected a GPU's number or 'cpu'"),
        ("--seed=x", "--seed"),
    ],
)
def test_bad_input_gets_one_message_at_once_and_spares_old_results(arguments, message, tmp_path):
    old = tmp_path / "old.json"
    old.write_text("last night")
    start = time.monotonic()
    refused = run(RMSNORM, f"--benchmark_out={old}", *arguments.split(), code=2)
    assert time.monotonic() - start < 5
    assert message in refused.stderr
    assert len(refused.stderr.splitlines()) == 1
    assert refused.stdout == ""
    assert old.read_text() == "last night"


def test_a_bad_file_is_named_with_line_and_key(tmp_path):
    model = tmp_path / "m.yaml"
    model.write_text(TINY_YAML.replace("head_dim: 32\n", "").replace("64", "66").replace("qwen3", "llama"))
    assert f"{model}:4: num_attention_heads: 4 heads do not divide" in run(RMSNORM, f"--model={model}", code=2).stderr
    assert "config.json: cannot be read" in run(RMSNORM, f"--model={tmp_path}", code=2).stderr
    assert "limit of 1 MB" in run(RMSNORM, "--suite=/dev/zero", code=2).stderr


def test_google_benchmarks_variables_count_as_flags():
    variables = {"BENCHMARK_FILTER": "^launch", "BENCHMARK_LIST_TESTS": "1"}
    assert run(CEILINGS, env=variables).stdout == "launch/custom/case/bf16/kernelmark/manual_time\n"


@pytest.mark.parametrize("suite", SUITES)
def test_every_program_plans_every_built_in_suite_without_a_warning(suite):
    done = [run(program, f"--suite={suite}", "--plan", "--benchmark_format=csv") for program in PROGRAMS]
    assert not [each.stderr for each in done if "warning" in each.stderr]
    assert any(len(each.stdout.splitlines()) > 1 for each in done)


def test_a_sweep_up_to_the_context_runs_at_each_value_of_a_swept_axis():
    cases = plan(FP8, "--suite=token_sweep", "--benchmark_filter=^gemm_fp8/.*/o/.*/kernelmark")
    assert [(case["axes"]["m"], case["axes"]["scaling"]) for case in cases] == [
        (1024 << i, scaling) for i in range(8) for scaling in ("tensor", "row", "block")
    ]


def test_an_entry_of_a_suite_that_gives_this_program_nothing_is_named(tmp_path):
    suite = tmp_path / "s.yaml"
    suite.write_text("cases:\n- m:1/n:512/k:256\n- n:512/k:256\n- {ops: rmsnorm, shapes: rows:1/cols:8}\n")
    (warning,) = run(GEMM, f"--suite={suite}", "--plan").stderr.splitlines()
    assert warning.endswith(":3: cases: no op of this program takes 'n:512/k:256'; it is a shape for bench_sparse_gemv")
    suite.write_text("sweeps: [{ops: rmsnorm, roles: qkv}, {ops: rmsnorm}, {roles: qkv}]")
    (warning,) = run(RMSNORM, f"--suite={suite}", "--plan").stderr.splitlines()
    assert warning.endswith("has an empty sweep: no role of rmsnorm is among qkv")


@pytest.mark.parametrize("end", ["kernelmark$", "kernelmark/manual_time$"])
def test_a_filter_sees_a_name_with_and_without_its_suffix(end):
    case = "--case=m:1/n:8/k:8"
    ours, *baselines = names(GEMM, case)
    assert names(GEMM, case, f"--benchmark_filter={end}") == [ours]
    assert names(GEMM, case, f"--benchmark_filter=-{end}") == baselines


def test_a_list_of_tests_has_the_chosen_format():
    flags = ("--case=rows:1/cols:8", "--benchmark_list_tests")
    listed = run(RMSNORM, *flags).stdout.split()
    assert json.loads(run(RMSNORM, *flags, JSON).stdout) == {"benchmarks": [{"name": name} for name in listed]}
    assert run(RMSNORM, *flags, "--benchmark_format=csv").stdout.split() == ["name", *(f'"{name}"' for name in listed)]


def test_the_nightly_suite_has_every_op_with_a_kernel_and_no_shape_twice():
    cases = [case for program in PROGRAMS for case in plan(program, "--suite=nightly")]
    shapes = [(case["op"], case["dtype"], case["implementation"], str(case["operands"])) for case in cases]
    assert len(set(shapes)) == len(shapes)
    ours = {case["op"] for program in PROGRAMS for case in plan(program) if case["implementation"] == "kernelmark"}
    assert {case["op"] for case in cases} == ours | {"matmul"}


def test_a_copied_program_needs_nothing_beside_it(tmp_path):
    copy = shutil.copy(RMSNORM, tmp_path)
    assert (
        run(copy, "--suite=smoke", "--plan", JSON, cwd=tmp_path).stdout
        == run(RMSNORM, "--suite=smoke", "--plan", JSON).stdout
    )
    assert bytes(ROOT / "configs") not in RMSNORM.read_bytes()


@pytest.mark.parametrize("flags", [[], ["--benchmark_filter=qwen.*(cub|thrust)"], ["--suite=smoke"]])
def test_shards_split_the_cases_evenly_and_keep_implementations_together(flags):
    shards = [names(RMSNORM, *flags, f"--shard={number}/9") for number in range(1, 10)]
    assert sorted(name for shard in shards for name in shard) == sorted(names(RMSNORM, *flags))
    cases = [{name.rpartition("/")[0] for name in shard} for shard in shards]
    assert sum(map(len, cases)) == len(set().union(*cases))
    assert max(map(len, cases)) - min(map(len, cases)) <= 1


def test_a_bad_shard_is_refused():
    assert "--shard: shards count from 1 to 4" in run(RMSNORM, "--shard=0/4", code=2).stderr
