"""The checks of bench_logits pass every right function of planted_logits.py, and fail each wrong one."""

from pathlib import Path

import pytest

from command import document_of, impls

pytestmark = pytest.mark.usefixtures("transformers")

PLANTED = Path(__file__).with_name("planted_logits.py")
FILTERS = "top_k:900/top_p:90/min_p:1"
MISFIT = "do not fit the distribution"


def errors(op, case, functions, *flags, code=1):
    picked = f"--benchmark_filter=/({'|'.join(functions)})/"
    flags = (f"--case={case}", "--once", "--cache=warm", picked, *impls(PLANTED, *functions), *flags)
    rows = document_of(op, *flags, code=code)["benchmarks"]
    return {row["run_name"].split("/")[-2]: row.get("error_message", "") for row in rows}


def assert_each_says(found, expected):
    assert {
        name: part if part in found[name] and bool(part) == bool(found[name]) else found[name]
        for name, part in expected.items()
    } == expected


def test_samplers_with_other_ties_orders_and_random_numbers_pass():
    functions = ["in_id_order", "own_random_numbers", "logits_warpers"]
    found = errors("sample", f"rows:64/cols:1000/{FILTERS}", functions, "--device=cpu", code=0)
    assert found == dict.fromkeys(functions, "")


def test_each_wrong_sampler_fails_even_on_one_row(device):
    expected = {
        "in_id_order": "",
        "always_greedy": MISFIT,
        "ignores_temperature": "'distribution'",
        "never_greedy": "'greedy'",
        "ignores_top_k": "the filters keep only",
        "ignores_top_p": "of rank 10, but the filters keep only 9",
        "ignores_min_p": "min_p",
        "has_64_candidates": "'long tail'",
        "one_too_many": "of rank 5, but the filters keep only 4",
        "one_too_few": "'top_k'",
        "drops_the_crossing_token": MISFIT,
        "evenly_among_the_kept": MISFIT,
        "draws_a_masked_token_at_0": "'least draw'",
        "overruns_near_1": "outside the vocabulary",
    }
    assert_each_says(errors("sample", f"rows:1/cols:1000/{FILTERS}", expected, "--dtype=fp32", device), expected)


def test_each_row_has_its_own_filters_and_they_apply_in_turn(device):
    expected = {"takes_the_first_rows_filters": "'mixed rows'", "filters_jointly": "'top_k, then top_p'"}
    assert_each_says(errors("sample", "rows:5/cols:1000/top_k:1000/top_p:90/min_p:1", expected, device), expected)


@pytest.mark.parametrize(
    ("axes", "expected"),
    [
        ("", {"has_no_max": "'shifted up'", "misses_the_last_target": "'edge targets'"}),
        (
            "/smoothing:10/softcap:30",
            {
                "trains_on_ignored_rows": "'ignored rows'",
                "lacks_the_softcaps_slope": "logits[0, ",
                "smooths_only_the_loss": "logits[0, ",
            },
        ),
    ],
)
def test_each_wrong_cross_entropy_fails(axes, expected, device):
    expected = expected | {"by_the_formula": ""}
    assert_each_says(errors("cross_entropy", f"rows:1/cols:5000{axes}", expected, device), expected)
