"""The tools go by what a row and its file say, and by names only where they say nothing."""

import pytest

from kernelmark import reader
from kernelmark.report.forward_pass import forward_passes
from kernelmark.report.summary import summarise
from programs import run
from result_files import COMPARE, HOSTILE, document, name, row, save


@pytest.fixture
def read(tmp_path):
    return lambda *rows, **context: reader.read(save(tmp_path / "a.json", document(*rows, **context)), ())


@pytest.mark.parametrize(
    ("op", "implementation", "fields", "origin"),
    [
        ("rmsnorm", "gather", {"origin": "user"}, "user"),
        ("rmsnorm", "flashinfer", {"origin": "baseline"}, "baseline"),
        ("copy", "mine", {"origin": "user"}, "user"),
        ("rmsnorm", "gather", {}, "baseline"),
        ("rmsnorm", "flashinfer", {}, "user"),
        ("rmsnorm", "tuned", {}, "ours"),
        ("copy", "kernelmark", {}, "ceiling"),
        ("rmsnorm", "kernelmark", {"origin": [HOSTILE]}, "ours"),
    ],
)
def test_a_rows_own_word_comes_before_its_name(op, implementation, fields, origin, read):
    (only,) = read(row(name(1, implementation, op), 5, **fields)).rows.values()
    assert only.origin == origin


def test_a_users_kernel_meets_a_baseline_whatever_their_names(read):
    results = read(row(name(1, "cub"), 5, origin="user"), row(name(1, "flashinfer"), 10, origin="baseline"))
    assert [(win.row.name, win.rival) for win in summarise(results).wins] == [(name(1, "cub"), "flashinfer")]


def test_ops_that_the_report_has_never_heard_of_make_passes(tmp_path):
    def part(op, axes, time):
        return row(f"{op}/m/wheel/bf16/tokens:4/{axes}/kernelmark", time, calls=2)

    membership = {
        "spin_slowly": {"counts_as": "spin"},
        "roll4": {"variant": "4 bits", "variant_axis": "weights", "replaces": "roll", "not_with": ["odd"]},
        "roll": HOSTILE,
    }
    rows = part("spin_slowly", "n:1", 1), part("roll", "n:1", 20), part("roll4", "weights:awq", 5)
    content = document(*rows, part("roll4", "weights:awq/odd:1", 9), pass_membership=membership)
    passes = forward_passes(reader.read(save(tmp_path / "a.json", content)))
    assert [(each.title, [part.name for part in each.parts], each.total("ours")) for each in passes] == [
        ("m bf16 tokens:4", ["roll/wheel", "spin/wheel"], 42),
        ("m bf16 tokens:4 4 bits weights:awq", ["roll4/wheel", "spin/wheel"], 12),
    ]


def test_filters_may_end_where_the_console_ends_a_name(tmp_path):
    file = save(tmp_path / "a.json", document(row(name(1, "cub"), 5), row(name(1), 10), row(name(1, "cub2"), 1)))
    assert "SLOWER" in run(COMPARE, "filters", file, "cub$", "kernelmark$", code=1).stdout
    assert "1 same" in run(COMPARE, "benchmarks", file, file, "--benchmark_filter=cub$").stdout
    assert "2 same" in run(COMPARE, "benchmarks", file, file, "--benchmark_filter=-cub$").stdout
