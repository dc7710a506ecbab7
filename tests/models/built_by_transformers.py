"""Usage: built_by_transformers.py FOLDER. Builds every model_type of ours that transformers has, on the meta device.

For each it writes a config to FOLDER, and prints what the model has. "small" models are saved whole, with sizes that
all differ. "default" ones are nested, and say nothing but their type.
"""

import importlib
import json
import re
import sys
from collections import Counter
from pathlib import Path

import torch
import transformers
import yaml
from transformers.models.auto.configuration_auto import CONFIG_MAPPING

TYPES = yaml.safe_load((Path(__file__).parents[2] / "configs/model_types.yaml").read_text())

SIZES = {
    "num_hidden_layers": 12,
    "hidden_size": 192,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "intermediate_size": 280,
    "intermediate_size_mlp": 296,
    "vocab_size": 448,
    "max_position_embeddings": 999,
    "sliding_window": 17,
    "attention_chunk_size": 19,
    "q_lora_rank": 56,
    "kv_lora_rank": 72,
    "qk_nope_head_dim": 24,
    "qk_rope_head_dim": 8,
    "v_head_dim": 40,
    "index_n_heads": 5,
    "index_head_dim": 16,
    "num_experts": 16,
    "n_routed_experts": 16,
    "num_experts_per_tok": 3,
    "moe_intermediate_size": 88,
    "shared_expert_intermediate_size": 104,
    "shared_intermediate_size": 104,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 20,
    "linear_value_head_dim": 28,
    "hidden_size_per_layer_input": 0,
}
ALL_ATTENTION = {"layer_types": ["full_attention"] * 12}
GEMMA_EXPERTS = {"enable_moe_block": True, "top_k_experts": 3, "attention_k_eq_v": True}
# Of the types whose keys switch between structures: each is a model of its own.
VARIANTS = {
    "cohere": [{}, {"use_qk_norm": True}],
    "deepseek_v2": [{"first_k_dense_replace": 2}, {"q_lora_rank": None}],
    "falcon": [
        {},
        {"new_decoder_architecture": True, "num_kv_heads": 3},
        {"parallel_attn": False, "multi_query": False, "alibi": True},
    ],
    "gemma4": [
        GEMMA_EXPERTS | {"global_head_dim": 64, "num_global_key_value_heads": 1},
        {"hidden_size_per_layer_input": 24, "num_kv_shared_layers": 6, "use_double_wide_mlp": True},
    ],
    "glm4_moe": [{}, {"use_qk_norm": True}],
    "glm_moe_dsa": [{}, {"index_topk_freq": 3}],
    "granitemoehybrid": [
        ALL_ATTENTION,
        ALL_ATTENTION | {"num_local_experts": 0, "position_embedding_type": "rope"},
    ],
    "llama4": [{}, {"interleave_moe_layer_step": 2, "use_qk_norm": False}],
    "mistral": [{}, {"sliding_window": None}],
    "mllama": [{"cross_attention_layers": [3, 8]}],
    "phi": [{}, {"qk_layernorm": True}],
    "qwen2": [{}, {"use_sliding_window": True, "max_window_layers": 5}],
    "qwen3_moe": [{}, {"decoder_sparse_step": 2, "mlp_only_layers": [3], "use_sliding_window": True}],
}
# Their defaults lack a size, do not divide, or make Mamba layers.
NO_USABLE_DEFAULTS = {"deepseek_v2", "glm4_moe", "glm4v_moe", "granitemoehybrid", "ministral", "qwen3_omni_moe"}

# The first pattern that a weight's name has gives our role.
ROLES = {
    r"per_layer_model_projection": "per_layer_input",
    r"per_layer_input_gate": "per_layer_gate",
    r"per_layer_projection": "per_layer_out",
    r"indexer\.wq_b": "index_q",
    r"indexer\.wk": "index_k",
    r"indexer\.weights_proj": "index_weights",
    r"in_proj_(qkv|z)": "delta_qkvz",
    r"in_proj_": "delta_ba",
    r"linear_attn\.out_proj": "delta_o",
    r"q_b_proj": "q_b",
    r"kv_b_proj": "kv_b",
    r"(attn|attention)\.(o_proj|dense|c_proj)": "o",
    r"attn|attention": "qkv",
    r"shared_expert_gate": "shared_gate",
    r"router|\.gate\.": "router",
    r"shared.*(down_proj|output_linear)": "shared_down",
    r"shared": "shared_gate_up",
    r"experts.*down_proj|output_linear": "expert_down",
    r"experts|input_linear": "expert_gate_up",
    r"down_proj|c_proj|fc2|4h_to_h": "down",
    r"": "gate_up",
}


def is_refused(name):
    return "refused" in TYPES[name] or ("like" in TYPES[name] and is_refused(TYPES[name]["like"]))


def text_config_class(name):
    found = next((each for each in (f"{name}_text_model", f"{name}_text", name) if each in CONFIG_MAPPING), None)
    return None if found is None or CONFIG_MAPPING[found].sub_configs else CONFIG_MAPPING[found]


def build(config):
    module = importlib.import_module(type(config).__module__.replace("configuration_", "modeling_"))
    stem = type(config).__name__.removesuffix("Config")
    names = (f"{stem}Model", f"{stem.removesuffix('Text')}ThinkerTextModel")
    with torch.device("meta"):
        return next(getattr(module, name) for name in names if hasattr(module, name))(config)


def text_modules(model):
    crossing = tuple(f"layers.{i}." for i in getattr(model.config, "cross_attention_layers", ()))
    return [(name, module) for name, module in model.named_modules() if not f"{name}.".startswith(crossing)]


def matrices(model):
    """By role and k, the rows of all its matrices together, so that fused projections compare."""
    rows = Counter()
    for prefix, module in text_modules(model):
        for own_name, weight in module.named_parameters(recurse=False):
            if weight.ndim < 2 or isinstance(module, torch.nn.Embedding | torch.nn.Conv1d) or "bias" in own_name:
                continue
            if "norm" in prefix:
                continue
            role = next(role for pattern, role in ROLES.items() if re.search(pattern, f"{prefix}.{own_name}"))
            transposed = type(module).__name__ in ("Conv1D", "GptOssExperts", "Llama4TextExperts")
            n, k = weight.shape[-2:][:: -1 if transposed else 1]
            rows[f"{role} {k}"] += n
    return rows


def norms(model):
    """By type and width, which one without weights does not show."""
    found = Counter()
    for name, module in text_modules(model):
        if re.search("Norm(Gated)?$", kind := type(module).__name__):
            weight = getattr(module, "weight", None)
            calls = 2 if name.endswith(".qk_norm") else 1
            found[
                f"{'LayerNorm' if 'LayerNorm' in kind else 'RMSNorm'} {0 if weight is None else weight.shape[-1]}"
            ] += calls
    return found


def windows(config):
    types = getattr(config, "layer_types", None) or ["sliding_attention"] * config.num_hidden_layers
    keys = {"sliding_attention": "sliding_window", "chunked_attention": "attention_chunk_size"}
    return [getattr(config, keys.get(each, ""), 0) or 0 for each in types][
        len(getattr(config, "cross_attention_layers", ())) :
    ]


def facts(config):
    model = build(config)
    frequencies = [buffer for name, buffer in model.named_buffers() if name.endswith("inv_freq")]
    return {
        "matrices": matrices(model),
        "norms": norms(model),
        "rotary": [] if getattr(config, "alibi", False) else sorted({2 * each.numel() for each in frequencies}),
        "windows": windows(config),
        "vocab": config.vocab_size,
        "context": config.max_position_embeddings,
    }


def small_config(config_class, variant):
    default = config_class()
    known = default.to_dict().keys() | default.attribute_map.keys()
    sizes = {key: size for key, size in SIZES.items() if key in known}
    if "kv_lora_rank" in sizes:
        sizes = {key: size for key, size in sizes.items() if key != "head_dim"} | {"num_key_value_heads": 6}
    if config_class.model_type in ("falcon", "gpt_bigcode"):
        del sizes["num_key_value_heads"]
    if config_class.model_type == "qwen3_vl_moe_text":
        del sizes["sliding_window"]
    if "yarn" in str(getattr(default, "rope_parameters", "")):
        del sizes["max_position_embeddings"]
    return config_class(**sizes | {"pad_token_id": None} | variant)


def main(folder):
    transformers.logging.set_verbosity_error()
    built = {}
    for name in TYPES:
        config_class = text_config_class(name)
        if config_class is None or is_refused(name):
            continue
        for number, variant in enumerate(VARIANTS.get(name, [{}])):
            config = small_config(config_class, variant)
            config.to_json_file(folder / f"{name}.small{number}.json")
            built[f"{name}.small{number}"] = facts(config)
        if name not in NO_USABLE_DEFAULTS:
            nested = {"text_config": {"model_type": config_class.model_type}}
            (folder / f"{name}.default.json").write_text(json.dumps(nested))
            built[f"{name}.default"] = facts(config_class())
    print(json.dumps(built))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
