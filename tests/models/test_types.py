"""Types that transformers lacks, types that nobody knows, and layers that differ."""

import pytest

from model_files import DEEPSEEK, EXPERTS, SMALL, cases, config_file
from programs import ATTENTION, GEMM, MOE, RMSNORM, ROPE, SWIGLU, describe, plan, run

LLAMA = {"qkv": (512, 256, 4), "o": (256, 256, 4), "gate_up": (768, 256, 4), "down": (256, 384, 4)}
LLAMA |= {"lm_head": (640, 256, 1)}


def refusal(path):
    return run(GEMM, f"--model={path}", "--plan", code=2).stderr


def skips(program, path, *flags):
    return run(program, f"--model={path}", "--plan", *flags).stderr


@pytest.mark.parametrize(
    "config",
    [
        SMALL | {"model_type": "internlm2"},
        SMALL | {"model_type": "phi3_v", "img_processor": {"name": "clip"}},
        SMALL | {"model_type": "qwen", "intermediate_size": 768, "kv_channels": 64},
        {"model_type": "chatglm", "num_layers": 4, "hidden_size": 256, "num_attention_heads": 4, "kv_channels": 64}
        | {"multi_query_group_num": 2, "ffn_hidden_size": 384, "vocab_size": 1, "padded_vocab_size": 640},
        {"model_type": "llava", "text_config": SMALL},
        {"model_type": "internvl_chat", "llm_config": SMALL | {"model_type": "qwen2"}, "hidden_size": 7},
        {"model_type": "multi_modality", "language_config": SMALL | {"model_type": "llama"}},
        {"model_type": "qwen2_5_omni", "thinker_config": {"text_config": SMALL}, "talker_config": {"hidden_size": 7}},
    ],
    ids=lambda config: config["model_type"],
)
def test_other_names_and_wrappers_give_the_same_llama(config, tmp_path):
    assert cases(GEMM, config_file(tmp_path, config)) == LLAMA


def test_deepseeks_own_keys_and_kimi_give_the_same_model(tmp_path):
    names = {"hidden_size": "dim", "intermediate_size": "inter_dim", "moe_intermediate_size": "moe_inter_dim"}
    names |= {"num_hidden_layers": "n_layers", "first_k_dense_replace": "n_dense_layers"}
    names |= {"num_attention_heads": "n_heads", "num_experts_per_tok": "n_activated_experts"}
    own = {names.get(key, key): value for key, value in DEEPSEEK.items() if key != "model_type"} | {"dtype": "fp8"}
    wanted = cases(GEMM, config_file(tmp_path, DEEPSEEK))
    assert (wanted["gate_up"], wanted["expert_down"]) == ((768, 256, 1), (256, 128, 3 * 2))
    assert cases(GEMM, config_file(tmp_path, DEEPSEEK | {"model_type": "kimi_k2"})) == wanted
    assert cases(GEMM, config_file(tmp_path, own)) == wanted
    assert describe(tmp_path / "m.json")["weights"] == "FP8 scaling:block"


def test_ling_has_other_names_for_shared_experts_and_the_rotated_part(tmp_path):
    config = SMALL | {"model_type": "bailing_moe", "num_experts": 8, "num_experts_per_tok": 2, "num_shared_experts": 3}
    path = config_file(tmp_path, config | {"moe_intermediate_size": 128, "rotary_dim": 16})
    assert cases(GEMM, path)["shared_down"] == (256, 384, 4)
    assert cases(ROPE, path) == {"qk": (2, 64, "neox", 16, 4)}


def test_the_first_falcons_have_one_kv_head_unless_they_count_them(tmp_path):
    config = {"n_layer": 4, "hidden_size": 256, "n_head": 4, "n_head_kv": 2, "vocab_size": 640}
    assert cases(GEMM, config_file(tmp_path, config | {"model_type": "RefinedWeb"}))["qkv"] == (512, 256, 4)
    small = cases(GEMM, config_file(tmp_path, config | {"model_type": "RefinedWebModel"}))
    assert (small["qkv"], small["up"]) == ((384, 256, 4), (1024, 256, 4))


@pytest.mark.parametrize(
    "keys",
    [
        {"moe_layer_freq": [0, 1, 0, 1]},
        {"mlp_layer_types": ["dense", "sparse", "dense", "sparse", "sparse"]},
        {"moe_layers": [1, 3]},
        {"decoder_sparse_step": 2},
        {"first_k_dense_replace": 1, "mlp_only_layers": [2]},
    ],
    ids=str,
)
def test_every_way_to_say_which_layers_have_experts(keys, tmp_path):
    layers = describe(config_file(tmp_path, SMALL | EXPERTS | keys | {"model_type": "deepseek"}))["layers"]
    assert [(layer["numbers"], "experts" in layer["text"]) for layer in layers] == [([0, 2], False), ([1, 3], True)]


def test_layers_that_differ_in_shape_get_cases_of_their_own(tmp_path):
    own = {"1": {"head_dim": 128, "num_key_value_heads": 1}, "3": {"intermediate_size": 512}}
    path = config_file(tmp_path, SMALL | {"model_type": "qwen3", "head_dim": 64, "per_layer_config": own})
    assert cases(GEMM, path, "--tp=2") == {
        "qkv": (256, 256, 3),
        "qkv.2": (512, 256, 1),
        "o": (256, 128, 3),
        "o.2": (256, 256, 1),
        "gate_up": (384, 256, 3),
        "gate_up.2": (512, 256, 1),
        "down": (256, 192, 3),
        "down.2": (256, 256, 1),
        "lm_head": (320, 256, 1),
    }
    assert cases(ATTENTION, path) == {"attention": (4096, 4, 2, 64, 3), "attention.2": (4096, 4, 1, 128, 1)}
    (tmp_path / "suite.yaml").write_text("models: m.json\nroles: k_norm\nops: rmsnorm\n")
    assert cases(RMSNORM, path, f"--suite={tmp_path}/suite.yaml") == {"k_norm": (64, 3), "k_norm.2": (128, 1)}
    (row, *_) = plan(GEMM, f"--model={path}", "--tokens=1", "--benchmark_filter=qkv.2")
    assert plan(GEMM, f"--model={path}", f"--case={row['name']}")[0] == row


def test_a_window_counts_only_where_it_hides_keys(tmp_path):
    path = config_file(tmp_path, SMALL | {"model_type": "olmo3", "sliding_window": 300})
    assert cases(ATTENTION, path, "--tokens=300") == {"attention": (300, 4, 2, 64, 4)}
    assert cases(ATTENTION, path, "--tokens=301") == {
        "attention": (301, 4, 2, 64, 1),
        "windowed": (301, 4, 2, 64, 300, 3),
    }


def test_a_softcap_is_an_axis(tmp_path):
    path = config_file(tmp_path, SMALL | {"model_type": "gemma2", "head_dim": 256})
    assert cases(ATTENTION, path) == {"attention": (4096, 4, 2, 256, 50, 4)}


def test_attention_whose_keys_an_indexer_picks_is_not_timed_as_dense(tmp_path):
    path = config_file(tmp_path, DEEPSEEK | {"model_type": "deepseek_v32"})
    assert "whose keys an indexer picks, is not covered" in skips(ATTENTION, path)
    assert {case["op"] for case in plan(ATTENTION, f"--model={path}")} == {"batched_gemm"}


@pytest.mark.parametrize(
    ("program", "keys", "reason"),
    [
        (RMSNORM, {"model_type": "starcoder2"}, "skipped rmsnorm/m/hidden: layernorm is not covered"),
        (SWIGLU, {"model_type": "starcoder2"}, "skipped swiglu/m/mlp: gelu is not covered"),
        (SWIGLU, {"model_type": "gemma"}, "skipped swiglu/m/mlp: geglu is not covered"),
        (MOE, EXPERTS | {"model_type": "mixtral", "hidden_act": "relu2"}, "moe_with_gated_relu2 is not covered"),
        (ATTENTION, {"model_type": "falcon", "alibi": True}, "ALiBi is not covered"),
    ],
)
def test_what_no_op_does_is_named_and_never_timed(program, keys, reason, tmp_path):
    path = config_file(tmp_path, SMALL | keys)
    assert reason in skips(program, path)
    assert not [case for case in plan(program, f"--model={path}") if case["calls"] and case["op"] != "moe_route"]


def test_geglu_experts_are_timed_as_such(tmp_path):
    path = config_file(tmp_path, SMALL | EXPERTS | {"model_type": "gemma4", "enable_moe_block": True})
    assert cases(MOE, path, op="moe") == {"experts": (2, 256, 128, "geglu", 4)}


def test_an_unknown_type_runs_if_its_keys_are_understood_and_says_what_is_assumed(tmp_path):
    harmless = {"bos_token_id": 1, "attention_dropout": 0.1, "mlp_bias": True, "strange": None, "hidden_act": "silu"}
    path = config_file(tmp_path, SMALL | harmless | {"model_type": "novel"})
    assert cases(GEMM, path) == LLAMA
    warning = skips(GEMM, path)
    for said in ("'novel' is not known", "gated_mlp true", "head_dim 64", "norm_type rms_norm", "use_qk_norm false"):
        assert said in warning


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"model_type": "novel", "ffn_mult": 2, "use_glu": False}, "shapes: 'ffn_mult', 'use_glu'. To run it anyway"),
        ({"layer_norm_eps": 1e-5}, "there is no model_type, and these keys may bear on its shapes: 'layer_norm_eps'"),
        ({"model_type": "novel", "hidden_act": "relu2"}, "may or may not have a gate"),
        ({"model_type": "novel", "v_head_dim": 32}, "only under latent attention"),
        ({"model_type": "novel", "layer_types": ["conv"] * 4}, "it has 'conv' layers"),
        ({"model_type": "bert"}, "it is an encoder"),
        ({"model_type": "nemotron_h"}, "it has Mamba layers"),
        ({"model_type": "granitemoehybrid"}, "all its layers are mamba"),
        ({"model_type": "granitemoehybrid", "layer_types": ["linear_attention"] * 4}, "not a gated delta net"),
        ({"model_type": "deepseek_v4"}, "its attention is compressed"),
        ({"model_type": "deepseek_v2", "use_mla": False}, "known only where this is true"),
        ({"model_type": "llama", "draft_vocab_size": 64}, "a draft head"),
        ({"model_type": "llama", "architectures": ["EagleLlamaForCausalLM"]}, "a draft head"),
        ({"model_type": "novel", "architectures": ["NovelForMaskedLM"]}, "it is an encoder"),
        ({"num_hidden_layers": 300, "per_layer_config": {i: {"head_dim": i + 1} for i in range(300)}}, "limit is 256"),
        ({"model_type": "gemma2", "layer_types": ["full_attention"]}, "has 1 items, but there are 4 layers"),
        ({"model_type": "llama", "per_layer_config": {"0": {"skip": True}}}, "unknown key 'skip'"),
        ({"model_type": "llama", "hidden_size": None}, "hidden_size: needs a value"),
        ({"model_type": "llama", "num_hidden_layers": 10001}, "10000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_could_come_out_wrong_is_refused_with_the_cause(keys, cause, tmp_path):
    assert cause in refusal(config_file(tmp_path, SMALL | keys))


def test_yaml_describes_what_a_refused_config_could_not(tmp_path):
    traits = {"gated_mlp": False, "hidden_act": "relu2", "norm_placement": "sandwich", "sliding_window": 8}
    path = config_file(tmp_path, SMALL | traits | {"layer_types": ["sliding_attention", "full_attention"]}, ".yaml")
    assert cases(GEMM, path)["up"] == (384, 256, 4)
    assert cases(RMSNORM, path, op="rmsnorm") == {"hidden": (256, 9)}
    assert [(layer["numbers"], layer["window"]) for layer in describe(path)["layers"]] == [([0, 2], 8), ([1, 3], 0)]


def test_yaml_takes_no_sizes_from_its_types_class(tmp_path):
    sizes = {key: size for key, size in SMALL.items() if key != "num_key_value_heads"} | {"model_type": "qwen3_moe"}
    described = describe(config_file(tmp_path, sizes, ".yaml"))
    assert described["context"] is None
    assert cases(GEMM, tmp_path / "m.yaml") == LLAMA | {"qkv": (768, 256, 4)}


@pytest.mark.parametrize(
    ("keys", "context"),
    [
        ({"rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}}, 131072),
        ({"rope_parameters": {"rope_type": "yarn", "factor": 4}}, 163840),
        ({"rope_scaling": {"rope_type": "linear", "factor": 2}}, 81920),
        ({"rope_scaling": {"rope_type": "llama3", "factor": 8, "original_max_position_embeddings": 8192}}, 40960),
        ({"rope_scaling": {"type": "longrope", "factor": 32}}, 40960),
        ({"rope_scaling": {"rope_type": "linear", "factor": 8}, "model_type": "gemma3_text"}, 40960),
    ],
)
def test_rope_scaling_extends_the_context_as_the_engines_do(keys, context, tmp_path):
    path = config_file(tmp_path, SMALL | {"model_type": "qwen3", "max_position_embeddings": 40960} | keys)
    assert describe(path)["context"] == context
