"""Where a model comes from, files as people save them, and what --describe says."""

import json
import re

import pytest

from model_files import DEEPSEEK, SMALL, config_file
from programs import GEMM, RMSNORM, ROOT, describe, plan, run

NO_CACHE = dict.fromkeys(("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME"), "")


def download(cache, revision, hidden):
    snapshot = cache / "models--Org--My-Model" / "snapshots" / revision
    snapshot.mkdir(parents=True)
    blob = snapshot.parents[1] / f"blob{hidden}"
    blob.write_text(json.dumps(SMALL | {"model_type": "llama", "hidden_size": hidden}))
    (snapshot / "config.json").symlink_to(f"../../{blob.name}")
    return snapshot.parents[1]


@pytest.mark.parametrize(
    ("variable", "below"),
    [
        ("HF_HUB_CACHE", ""),
        ("HF_HOME", "hub"),
        ("XDG_CACHE_HOME", "huggingface/hub"),
        ("HOME", ".cache/huggingface/hub"),
    ],
)
def test_a_repository_is_found_in_the_hugging_face_cache(variable, below, tmp_path):
    download(tmp_path / below, "abc", 128)
    found = describe("Org/My-Model", env=NO_CACHE | {variable: str(tmp_path)})
    assert (found["name"], found["hidden"]) == ("My-Model", 128)


def test_of_several_revisions_it_is_mains(tmp_path):
    env = {"HF_HUB_CACHE": str(tmp_path)}
    assert "`hf download Org/My-Model config.json`" in run(GEMM, "--model=Org/My-Model", code=2, env=env).stderr
    download(tmp_path, "abc", 128)
    repository = download(tmp_path, "def", 512)
    assert "2 revisions of Org/My-Model, and none is main" in run(GEMM, "--model=Org/My-Model", code=2, env=env).stderr
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("def\n")
    assert describe("Org/My-Model", env=env)["hidden"] == 512


def quoted(value):
    if isinstance(value, dict):
        return {key: quoted(each) for key, each in value.items()}
    return [quoted(each) for each in value] if isinstance(value, list) else str(value)


def test_a_config_as_people_save_it_reads_like_a_clean_one(tmp_path):
    text_model = DEEPSEEK | {"moe_layer_freq": [0, 1, 1, 1], "rope_scaling": {"type": "yarn", "factor": 2.0}}
    config = {
        "text_config": text_model,
        "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]},
    }
    clean = describe(path := config_file(tmp_path, config))
    nulls = dict.fromkeys(("head_dim", "layer_types", "rope_theta", "sliding_window", "hidden_act", "torch_dtype"))
    untidy = {"llm_config": None} | quoted(config) | {"text_config": quoted(text_model) | nulls}
    path.write_bytes(b"\xef\xbb\xbf" + json.dumps(untidy, indent="\t").replace("\n", "\r\n").encode())
    assert describe(path) == clean


def test_null_turns_off_a_default_that_a_missing_key_would_get(tmp_path):
    def window(keys):
        return describe(config_file(tmp_path, SMALL | {"model_type": "mistral"} | keys))["layers"][0]["window"]

    assert (window({}), window({"sliding_window": None})) == (4096, 0)


def test_describe_can_be_held_against_a_model_card():
    shown = run(RMSNORM, "--describe", "--model=deepseek_v3,gpt_oss_120b,qwen3_next_80b_a3b").stdout
    deepseek, gpt_oss, qwen = (" ".join(text.split()) for text in shown.split("\n\n"))
    for said in ("58 of 61: 3-60", "671.03 B in all", "36.62 B active", "70272 bytes a token", "bits router, lm_head"):
        assert said in deepseek
    for said in ("18 of 36: 0, 2, ..., 34 sliding window of 128", "116.79 B in all", "5.13 B active", "mxfp4"):
        assert said in gpt_oss
    for said in ("36 of 48", "24576 bytes a token", "partial_rotary_factor 0.25", "gated_delta_prefill/delta"):
        assert said in qwen


def test_describe_lists_defaults_and_what_it_leaves_out(tmp_path):
    config = {"vision_config": {"hidden_size": 7}, "text_config": {"model_type": "llama", "vocab_size": 64}}
    config["text_config"] |= {"num_nextn_predict_layers": 0.0, "hidden_act": ""}
    described = describe(config_file(tmp_path, config), "--tp=2")
    assert described["defaults"].items() >= {"hidden_size": "4096", "num_key_value_heads": "32"}.items()
    assert "vocab_size" not in described["defaults"]
    assert (described["left_out"], described["not_covered"]) == (["the vision encoder"], {})
    assert described["kv_bytes_per_token"] == 32 * 2 * 2048 * 2


@pytest.mark.parametrize("flag", ["--plan", "--case=rows:1/cols:8", "--benchmark_format=csv"])
def test_describe_refuses_what_it_cannot_do(flag):
    assert "--describe" in run(RMSNORM, "--describe", flag, code=2).stderr


def test_a_bare_run_has_the_brief_models_at_one_token_until_flags_name_them():
    def tokens(*flags):
        planned = plan(RMSNORM, "--benchmark_filter=^rmsnorm/(kimi_k2|llama7b)/hidden/.*thrust", *flags)
        return [case["axes"]["tokens"] for case in planned]

    usual = [1, 16, 128, 1024, 4096]
    assert (tokens(), tokens("--model=all"), tokens("--model=kimi_k2")) == ([1, *usual], usual * 2, usual)
    assert tokens("--tokens=7") == [7, 7]


def test_the_manual_has_every_key():
    manual = (ROOT / "docs/models.md").read_text()
    keys = (ROOT / "configs/model_keys.yaml").read_text().partition("\nread:\n")[2].partition("\n\n")[0]
    assert not [key for key in re.findall(r"^  (\w+):", keys, re.MULTILINE) if f"`{key}`" not in manual]
