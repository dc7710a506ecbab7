"""Our step of each model_type against the model that transformers builds from the same config."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from programs import ROOT, describe, run
from torch_baseline import PYTHON

# Their code is in their own repositories, or they only wrap another type. test_types.py has them.
NOT_IN_TRANSFORMERS = {"default", "llava", "internlm2", "qwen", "deepseek", "deepseek_inference", "kimi_k2", "chatglm"}
NOT_IN_TRANSFORMERS |= {
    "phi3_v",
    "phi4mm",
    "phi4_multimodal",
    "kimi_vl",
    "bailing_moe",
    "refinedweb",
    "refinedwebmodel",
}
ENTRIES = re.findall(r"^([\w-]+):(.*)", (ROOT / "configs/model_types.yaml").read_text(), re.MULTILINE)
REFUSED = {name for name, rest in ENTRIES if "refused" in rest}
REFUSED |= {name for name, rest in ENTRIES if rest.strip(" {}").removeprefix("like: ") in REFUSED}
TYPES = [name for name, _ in ENTRIES if name not in REFUSED | NOT_IN_TRANSFORMERS]

FUSED = {"q": "qkv", "qkv_a": "qkv", "kv_a": "qkv", "up": "gate_up"}


@pytest.fixture(scope="module")
def built(transformers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("configs")
    facts = json.loads(run(PYTHON, Path(__file__).with_name("built_by_transformers.py"), folder, timeout=900).stdout)
    return {folder / f"{name}.json": theirs for name, theirs in facts.items()}


@pytest.mark.parametrize("model_type", TYPES)
def test_it_has_the_matrices_norms_and_windows_that_transformers_builds(model_type, built):
    configs = {path: theirs for path, theirs in built.items() if path.name.startswith(f"{model_type}.")}
    assert configs
    for path, theirs in configs.items():
        ours = describe(path)
        matrices = Counter()
        for matrix in ours["matrices"][:-1]:  # The last is lm_head.
            role = matrix["role"].partition(".")[0]
            matrices[f"{FUSED.get(role, role)} {matrix['k']}"] += matrix["n"] * matrix["layers"]
        if not any(key.startswith("router") for key in theirs["matrices"]):  # Granite calls a lone MLP shared.
            theirs["matrices"] = {key.removeprefix("shared_"): rows for key, rows in theirs["matrices"].items()}
        assert matrices == theirs["matrices"], path.name

        norms = Counter()
        for norm in ours["norms"]:
            norms[f"{norm['type']} {norm['cols']}"] += norm["calls"]
        weighted = Counter({key: calls for key, calls in theirs["norms"].items() if not key.endswith(" 0")})
        assert weighted <= norms, path.name
        assert norms.total() == sum(theirs["norms"].values()), path.name
        assert {key.split()[0] for key in norms} == {key.split()[0] for key in theirs["norms"]}, path.name

        windows = {number: layer["window"] for layer in ours["layers"] for number in layer["numbers"]}
        assert [windows[number] for number in sorted(windows)] == theirs["windows"], path.name
        assert sorted({layer["rotary"] for layer in ours["layers"]} - {0}) == theirs["rotary"], path.name
        assert (ours["vocab"], ours["context"]) == (theirs["vocab"], theirs["context"]), path.name
