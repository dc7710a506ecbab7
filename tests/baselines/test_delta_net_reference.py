"""The float64 references of a gated delta net against transformers."""

from pathlib import Path

import pytest

from command import impls, rows_of

pytestmark = pytest.mark.usefixtures("transformers")

FUNCTIONS = Path(__file__).with_name("transformers_delta_net.py")
DELTA = "--case=batch:3/k_heads:2/v_heads:6/dim:32/v_dim:24"
FLAGS = ("--dtype=fp32", "--device=cpu", "--once")


def test_the_references_are_what_transformers_computes():
    cases = (DELTA, "--case=batch:3/channels:40/width:4", "--case=tokens:3/heads:2/dim:32")
    functions = ("convolution", "recurrence", "norm")
    rows = rows_of("delta_net", *cases, *impls(FUNCTIONS, *functions), *FLAGS)
    assert max(rows[name]["rel_err"] for name in functions) < 3e-7


def test_each_fault_fails_its_pass():
    expected = {
        "softplus_overflows": "in the pass 'large gates'",
        "ignores_slots": "y[0, 0] is",
        "updates_padding": "in the pass 'padding'",
        "tiles_key_heads": "y[0, 24] is",
        "has_another_eps": "",
    }
    rows = rows_of("delta_net", DELTA, *impls(FUNCTIONS, *expected), *FLAGS, code=1)
    assert {name: rows[name]["error_message"][: len(start)] for name, start in expected.items()} == expected
