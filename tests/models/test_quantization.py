"""How a checkpoint stores its weights, and which ops its forward pass then has."""

import json

import pytest

from kernelmark import reader
from kernelmark.report.forward_pass import forward_passes
from model_files import DEEPSEEK, SMALL, cases, config_file
from programs import FP8, GEMM, JSON, MOE, W4A16, describe, names, results, run
from result_files import save

BLOCKS = {"quant_method": "fp8", "weight_block_size": [128, 128]}
INT4 = {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 32}
E4M3 = {"num_bits": 8, "type": "float", "strategy": "channel"}


def scheme(weights, targets=("Linear",), **more):
    group = {"weights": weights, "targets": targets} | more
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": group}}


def stored(folder, quantization, config=DEEPSEEK):
    return config_file(folder, config | {"quantization_config": quantization})


def parts(path, *flags):
    return json.loads(run(GEMM, f"--model={path}", "--plan", JSON, *flags).stdout)["context"]["forward_pass"]["m"]


def passes(path, programs, *flags):
    for program in programs:
        measured = results(
            program, f"--model={path}", "--tokens=1", "--device=cpu", "--scaling=block", "--cache=warm", *flags
        )
        save(path.parent / "results" / f"{program.name}.json", measured)
    return forward_passes(reader.read(path.parent / "results"))


@pytest.mark.parametrize(
    ("quantization", "name"),
    [
        (BLOCKS, "FP8 scaling:block"),
        ({"quant_method": "fp8", "activation_scheme": "static"}, "FP8 scaling:tensor"),
        ({"quant_method": "modelopt", "quant_algo": "FP8"}, "FP8 scaling:tensor"),
        ({"quant_method": "fbgemm_fp8"}, "FP8 scaling:row"),
        (scheme(E4M3, input_activations=E4M3), "FP8 scaling:row"),
        (scheme(E4M3), "float8 weights"),
        (scheme(INT4, input_activations=None), "int4 group:32"),
        (BLOCKS | {"weight_block_size": [64, 64]}, "fp8 in blocks of 64"),
        ({"quant_method": "AWQ", "bits": 4, "group_size": 128}, "awq group:128"),
        ({"quant_method": "gptq", "bits": 8, "group_size": -1}, "gptq in 8 bits"),
        ({"quant_method": "mxfp4"}, "mxfp4 group:32"),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, "bitsandbytes"),
        ({}, "bf16"),
    ],
)
def test_each_format_is_named(quantization, name, tmp_path):
    described = describe(stored(tmp_path, quantization))
    assert described["weights"] == name
    assert (name in described["not_covered"]) == (not name.startswith(("FP8", "bf16", "int4", "awq", "mxfp4")))


@pytest.mark.parametrize(
    ("quantization", "quantized"),
    [
        (BLOCKS | {"modules_to_not_convert": ["gate", "model.layers.1.mlp.gate"]}, (4, 1, 3, 3, 0)),
        (BLOCKS | {"modules_to_not_convert": ["model.layers.*.self_attn"]}, (0, 1, 3, 3, 0)),
        (BLOCKS | {"ignored_layers": ["model.language_model.layers.2."]}, (3, 1, 2, 2, 0)),
        (scheme(INT4) | {"ignore": ["re:.*shared_experts.*", r"re:.*mlp\.(gate|up|down)_proj.*"]}, (4, 0, 3, 0, 0)),
        (scheme(INT4, [r"re:.*\.experts\..*", "lm_head"]), (0, 0, 3, 0, 1)),
        ({"quant_method": "gptq", "lm_head": True, "dynamic": {"-:.*attn.*": {}}}, (0, 1, 3, 3, 1)),
    ],
)
def test_the_modules_that_a_checkpoint_exempts_stay_in_16_bits(quantization, quantized, tmp_path):
    layers = {each["role"]: each["quantized_layers"] for each in describe(stored(tmp_path, quantization))["matrices"]}
    assert tuple(layers[role] for role in ("o", "down", "expert_down", "shared_down", "lm_head")) == quantized
    assert layers["router"] == 0


def test_a_pattern_that_cannot_be_read_is_named(tmp_path):
    path = stored(tmp_path, BLOCKS | {"ignore": ["re:(mlp"]})
    assert "ignore: cannot read the pattern 're:(mlp'" in run(GEMM, f"--model={path}", "--plan", code=2).stderr


def test_a_wrappers_quantization_is_its_text_models(tmp_path):
    assert describe(stored(tmp_path, BLOCKS, {"text_config": DEEPSEEK}))["weights"] == "FP8 scaling:block"


def test_the_pass_follows_the_checkpoint_unless_weights_overrides_it(tmp_path):
    plain, plain_cases = parts(config_file(tmp_path, DEEPSEEK)), cases(GEMM, tmp_path / "m.json")
    forced = parts(tmp_path / "m.json", "--weights=fp8")
    path = stored(tmp_path, BLOCKS)
    assert parts(path) == parts(path, "--weights=plain,fp8") == forced != plain == parts(path, "--weights=plain")
    assert [part for part in forced if part.startswith("gemm/")] == ["gemm/router", "gemm/lm_head"]
    assert {"gemm_fp8/o", "quantize/o"} <= set(forced)
    assert not {"gemm_fp8/router", "quantize/lm_head"} & set(forced)
    assert cases(GEMM, path) == plain_cases


@pytest.mark.parametrize("op", ["gemm_fp8", "quantize"])
def test_the_router_and_lm_head_keep_their_fp8_cases_without_calls(op, tmp_path):
    calls = {role: case[-1] for role, case in cases(FP8, config_file(tmp_path, DEEPSEEK), op=op).items()}
    assert (calls["o"], calls["router"], calls["lm_head"]) == (4, 0, 0)


def test_the_report_leads_with_the_stored_pass_and_counts_exempt_layers_in_16_bits(tmp_path):
    own, plain = passes(stored(tmp_path, BLOCKS | {"ignored_layers": ["layers.3"]}), [GEMM, FP8, MOE])
    assert (own.title, own.stored_as) == (f"{plain.title} FP8 scaling:block", "")
    assert plain.stored_as == "FP8 scaling:block"
    calls = {part.name: part.calls for part in own.parts}
    assert (calls["gemm_fp8/o"], calls["quantize/o"], calls["gemm/o (16 bits)"]) == (3, 3, 1)
    assert (calls["moe/experts"], calls["moe/experts (16 bits)"]) == (2, 1)
    assert (calls["gemm/router"], calls["gemm/lm_head"]) == (3, 1)
    assert not [name for name in calls if "expert_" in name]
    assert not [name for name in own.not_covered if name.startswith(("gemm", "moe"))]


def test_16_bit_rows_never_stand_in_for_quantized_weights(tmp_path):
    plain, own = passes(stored(tmp_path, {"quant_method": "awq"}, SMALL | {"model_type": "gemma"}), [GEMM])
    assert [part.name for part in own.parts] == ["gemm/lm_head"]
    assert {"gemm/qkv (W4A16 weights:awq)", "geglu/mlp"} <= set(own.not_covered)
    assert len(plain.parts) == 5


@pytest.mark.parametrize(
    ("quantization", "axes"),
    [
        ({"quant_method": "awq", "group_size": 64}, "awq/group:64"),
        ({"quant_method": "gptq", "group_size": 128, "desc_act": True, "static_groups": True}, "gptq"),
        (scheme(INT4), "gptq/group:32"),
        ({"quant_method": "mxfp4"}, "mxfp4"),
    ],
)
def test_a_4_bit_checkpoints_pass_runs_its_format_and_group(quantization, axes, tmp_path):
    path = stored(tmp_path, quantization)
    own, _ = passes(path, [GEMM, W4A16, MOE])
    assert own.title.endswith(f" W4A16 weights:{axes.split('/')[0]}")
    rows = {part.name: part.rows[0].name for part in own.parts}
    assert all(f"/weights:{axes}/" in rows[name] for name in ("gemm_w4a16/o", "moe/experts"))
    assert [name for name in sorted(rows) if name.startswith("gemm/")] == ["gemm/lm_head", "gemm/router"]
    assert not [name for name in own.not_covered if name.startswith(("gemm", "moe"))]
    assert describe(path)["not_covered"] == {}


def test_a_rows_name_keeps_its_group_whatever_its_model_has(tmp_path):
    path = stored(tmp_path, {"quant_method": "awq", "group_size": 64})
    own = names(W4A16, f"--model={path}", "--tokens=1", "--benchmark_filter=/o/.*/kernelmark")[0]
    for name in (own, own.replace("group:64", "group:32")):
        assert names(W4A16, f"--model={path}", f"--case={name}", "--benchmark_filter=/kernelmark") == [name]


@pytest.mark.parametrize(
    "quantization",
    [{"quant_method": "gptq", "group_size": 128, "desc_act": True}, scheme(INT4 | {"actorder": "group"})],
)
def test_an_activation_order_is_named_and_no_row_stands_in_for_it(quantization, tmp_path):
    path = stored(tmp_path, quantization)
    assert "an activation order" in run(W4A16, f"--model={path}", "--plan").stderr
    (own,) = [each for each in passes(path, [GEMM, W4A16]) if each.is_as_stored]
    assert own.title.endswith(" act-order")
    assert not [part for part in own.parts if "/o" in part.name]


def test_a_shard_that_cuts_a_block_gets_a_warning():
    def warning(*flags):
        return run(GEMM, "--plan", "--tokens=1", *flags).stderr

    cut = warning("--model=deepseek_v3", "--tp=32")
    assert "deepseek_v3 at tp 32 cuts FP8's blocks of 128 x 128" in cut
    assert "down (k = 576)" in cut
    assert (
        warning("--model=deepseek_v3", "--tp=8") == warning("--model=deepseek_v3", "--tp=32", "--weights=plain") == ""
    )
    assert "expert_down (k = 192)" in warning("--model=qwen3_235b_a22b", "--tp=8", "--weights=fp8")
    assert warning("--model=qwen3_235b_a22b", "--tp=8", "--weights=fp8", "--ep=8") == ""
