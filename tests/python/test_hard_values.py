"""The passes on hard values catch the faults of planted_values.py, in every op that each can touch."""

import re
from pathlib import Path

import pytest

from command import document_of

pytestmark = pytest.mark.usefixtures("pytorch")

PLANTED = Path(__file__).with_name("planted_values.py")

# The pass that must catch each fault. None stands for any, the one on the timed values included.
EDGES = {"drops_first": "edges", "drops_last": "edges"}
COLUMNS = {"drops_first": "first column", "drops_last": "last column"}
RANGE = {"through_fp16": "beyond fp16"}
MAX = {"no_max": "shifted up", "clamps": "shifted up", "max_of_a_part": "spikes"}
MAX |= {"max_from_0": "shifted down", "pads_with_0": "shifted down"}
SOFTMAX = MAX | RANGE | {"max_from_minus_5e4": "shifted down"}
NORM = RANGE | {"loses_the_sign": "signed weights", "drops_eps": "tiny rows", "fixes_eps": "tiny rows"}
UNUSED = dict.fromkeys(["reads_k_past_the_length", "reads_v_past_the_length"], "unused slots")
ANY_EDGE = dict.fromkeys(EDGES)
ROUTED = dict.fromkeys(["wrong_expert", "drops_a_row", "misses_a_weight"])
ROUTING = {"ranks_groups_by_their_best": None, "weighs_the_bias": None, "masks_with_0": None, "overflows": "shifted up"}

ROW, LONG_ROW = "rows:1/cols:264", "rows:1/cols:32000"
ATTENTION = "batch:1/context:150/q_heads:2/kv_heads:1/dim:64/page:16"
OPS = {
    "softmax": (LONG_ROW, SOFTMAX | EDGES | {"nan_on_minus_inf": "masked"}),
    "softmax_full": (LONG_ROW, SOFTMAX | EDGES | {"nan_on_minus_inf": "masked"}),
    "softmax_bwd": (ROW, EDGES | RANGE),
    "attention_decode": (ATTENTION, SOFTMAX | ANY_EDGE | UNUSED),
    "attention_prefill": (ATTENTION, SOFTMAX | ANY_EDGE | UNUSED),
    "rmsnorm": (ROW, NORM | EDGES | {"drops_eps": None, "fixes_eps": None}),
    "add_rmsnorm": (ROW, NORM | EDGES | {"drops_eps": None, "fixes_eps": None}),
    "rmsnorm_bwd": (ROW, NORM | EDGES | {"drops_eps": None, "fixes_eps": None}),
    "swiglu": (ROW, RANGE | {"overflows": "shifted up"}),
    "gemm": ("m:1/n:32/k:264", EDGES | RANGE),
    "sparse_gemv": ("n:32/k:264/sparsity:50", EDGES | RANGE),
    "gemm_fp8": ("m:1/n:32/k:4096/scaling:row", ANY_EDGE | RANGE),
    "gemm_w4a16": (
        "m:1/n:32/k:288/weights:mxfp4",
        EDGES | RANGE | {"swaps_nibbles": None, "wrong_group": None, "caps_scales": "large scales"},
    ),
    "quantize": (f"{ROW}/scaling:row", COLUMNS | RANGE),
    "rope": ("tokens:1/q_heads:2/kv_heads:1/dim:8/style:neox", RANGE),
    "moe": ("tokens:3/experts:8/top:8/hidden:64/inter:32", EDGES | RANGE | ROUTED),
    "grouped_gemm": (
        "tokens:4/experts:8/top:2/n:16/k:64",
        EDGES | RANGE | {"wrong_expert": None, "has_a_capacity": "hot experts"},
    ),
    "moe_route": ("tokens:64/experts:64/top:4/scoring:sigmoid/groups:8/keep:2", ROUTING),
    "own_softmax": (LONG_ROW, MAX | COLUMNS | {"nan_on_minus_inf": "masked"}),
    "own_norm": (ROW, NORM | ANY_EDGE),
    "own_bounded": (ROW, {}),
}


def errors(op, case, faults, *flags):
    impls = [f"--impl={fault}={PLANTED}:{op}__{fault}" for fault in faults]
    what = PLANTED if op.startswith("own_") else op
    picked = f"--benchmark_filter=^{op}/.*/({'|'.join(faults)})/"
    document = document_of(what, f"--case={case}", "--once", picked, *impls, *flags, code=int(faults != ["right"]))
    return {row["run_name"].split("/")[-2]: row.get("error_message", "") for row in document["benchmarks"]}


def pass_of(error):
    return found[1] if (found := re.match(r"in the pass '([^']+)' \(.+\): \w", error)) else error


@pytest.mark.parametrize("op", OPS)
def test_each_fault_fails_its_pass(op, device):
    case, passes = OPS[op]
    found = errors(op, case, ["right", *passes], device)
    assert found.pop("right") == ""
    assert all(found.values()), found
    assert {fault: passes[fault] and pass_of(error) for fault, error in found.items()} == passes


def test_an_exception_names_its_pass():
    error = errors("own_softmax", ROW, ["raises"], "--device=cpu")["raises"]
    assert pass_of(error) == "masked"
    assert "ValueError: x is not finite" in error


def test_one_wrong_slot_fails_even_in_fp8(device):
    case = "tokens:2/experts:8/top:8/hidden:128/inter:128/weights:fp8"
    found = errors("moe", case, ["right", *ROUTED], device)
    assert [fault for fault, error in found.items() if error.startswith("y[1, ")] == list(ROUTED)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_wrong_eps_fails_one_row_whatever_the_seed(seed):
    assert all(errors("rmsnorm", ROW, ["drops_eps", "fixes_eps"], "--device=cpu", f"--seed={seed}").values())
