"""Small configs, and the cases that the programs make of them."""

import json

from programs import plan

SMALL = {
    "num_hidden_layers": 4,
    "hidden_size": 256,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 384,
    "vocab_size": 640,
}
LATENT = {"q_lora_rank": 128, "kv_lora_rank": 128, "qk_nope_head_dim": 64, "qk_rope_head_dim": 64, "v_head_dim": 64}
EXPERTS = {"n_routed_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 128, "n_shared_experts": 1}
DEEPSEEK = SMALL | LATENT | EXPERTS | {"model_type": "deepseek_v3", "first_k_dense_replace": 1, "n_group": 1}


def config_file(folder, config, suffix=".json"):
    """JSON is YAML too, so the suffix picks the rules."""
    (path := folder / f"m{suffix}").write_text(json.dumps(config, indent=1))
    return path


def cases(program, model, *flags, op=None):
    """At one token unless the flags say otherwise. By role: the axes but the first, and then the calls."""
    planned = plan(program, f"--model={model}", "--tokens=1", *flags)
    return {
        case["role"]: (*[value for axis, value in case["axes"].items() if axis != "tokens"][1:], case["calls"])
        for case in planned
        if op in (None, case["op"])
    }
