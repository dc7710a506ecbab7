"""The gate's verdicts."""

import json
import resource

import pytest

from programs import RMSNORM, run, strict_json
from result_files import COMPARE, document, failed, name, recorded, recorded_night, row, save

A, B = name(1), name(2)
NOT_RUN = "not run: interrupted"


@pytest.fixture
def gate(tmp_path):
    """Compares two documents, and returns the output and each row's verdict."""

    def compare(before, after, *options, code=0):
        files = save(tmp_path / "a.json", before), save(tmp_path / "b.json", after)
        output = run(COMPARE, *options, "-d", tmp_path / "d.json", "benchmarks", *files, code=code).stdout
        entries = strict_json((tmp_path / "d.json").read_text())
        return output, {entry["name"]: entry["verdict"] for entry in entries if "verdict" in entry}

    return compare


def test_two_recorded_nights_are_green(tmp_path):
    nights = recorded_night("first", tmp_path), recorded_night("second", tmp_path)
    assert run(COMPARE, "benchmarks", *nights).stdout.endswith("GREEN: 38 same\n")


def test_a_slowed_kernel_turns_only_its_own_larger_cases_red(gate):
    output, verdicts = gate(recorded("first"), recorded("slowed"), code=1)
    red = {row_name for row_name, verdict in verdicts.items() if verdict != "same"}
    own = {row_name for row_name in verdicts if row_name.startswith("rmsnorm/") and "/kernelmark/" in row_name}
    assert {row_name for row_name in own if "tokens:4096" in row_name} <= red <= own
    assert not any("tokens:1/" in row_name for row_name in red)
    assert output.count("reference did not move with it") == len(red)


@pytest.mark.parametrize(
    ("before", "after", "options", "verdict"),
    [
        ([10], [10.31], [], "slower"),
        ([10], [10.3], [], "same"),
        ([2], [2.1], [], "same"),
        ([2], [2.11], [], "slower"),
        ([0.01], [0.02], ["--floor-us=0"], "slower"),
        ([10], [10.4], ["--threshold=0.05"], "same"),
        ([10], [10.6], ["--threshold", "5%"], "slower"),
        ([10], [9], [], "faster"),
        ([0], [1], [], "slower"),
        ([10], [0], [], "failed"),
        ([0.002], [0.09], [], "slower"),
        ([0.002], [0.09], ["--floor-us=0.1"], "same"),
        ([1.5], [1.56], [], "same"),
        ([10, 10, 10, 10, 21], [20] * 5, [], "slower"),
        ([10, 10.1, 10, 9.9, 21], [3, 11, 11.1, 11, 11.2], [], "slower"),
        ([20] * 5, [10, 10, 10, 10, 21], [], "faster"),
        ([10, 10, 10, 20, 20], [10, 10, 20, 20, 20], [], "noisy"),
        ([10, 10, 10], [10, 10, 99], [], "same"),
        ([10, 10.1, 12], [9, 11, 11.1], [], "slower"),  # Three repetitions can never reach p < 0.05.
        ([10], [11] * 50, [], "slower"),
        ([10] * 4, [11] * 4, [], "slower"),
        ([10] * 30, [11] * 30, [], "slower"),
        ([10] * 30, [10] * 30, [], "same"),
        ([9, 10, 10, 12, 13], [9, 10, 11, 12, 13], [], "noisy"),
        ([9, 10, 10, 12, 13], [9, 10, 11, 12, 13], ["--no-utest"], "slower"),
        ([9, 9.5, 10, 10.5, 11.2], [10.2, 10.9, 11, 12, 13], [], "noisy"),
        ([9, 9.5, 10, 10.5, 11.2], [10.2, 10.9, 11, 12, 13], ["--alpha=0.2"], "slower"),
    ],
)
def test_slower_means_past_both_limits_and_the_u_test(gate, before, after, options, verdict):
    _, verdicts = gate(
        document(row(A, *before)), document(row(A, *after)), *options, code=int(verdict in ("slower", "failed"))
    )
    assert verdicts == {A: verdict}


@pytest.mark.parametrize(
    ("before", "after", "verdict", "code"),
    [
        (row(B, 5), failed(B), "failed", 1),
        (row(B, 5), row(B, 5) + failed(B), "failed", 1),
        ([], failed(B), "failed", 1),
        (row(B, 5), [], "missing", 1),
        (row(B, 5), row(B, 0, skipped=True), "missing", 1),
        (failed(B), failed(B), "still failing", 0),
        (failed(B, NOT_RUN), failed(B), "failed", 1),
        (failed(B), failed(B, NOT_RUN), "failed", 1),
        (failed(B, NOT_RUN), row(B, 5), "new", 1),
        (failed(B), row(B, 5), "fixed", 0),
        ([], row(B, 5), "new", 0),
    ],
)
def test_rows_that_come_go_and_fail(gate, before, after, verdict, code):
    output, verdicts = gate(document(row(A, 5), before), document(row(A, 5), after), code=code)
    assert verdicts == {A: "same", B: verdict}
    assert "rows:2/" in output


def test_a_baseline_that_was_not_run_gives_no_verdict(tmp_path):
    files = save(tmp_path / "a.json", document(failed(A, NOT_RUN))), save(tmp_path / "b.json", document(row(A, 5)))
    assert "the baseline has no time for any case" in run(COMPARE, "benchmarks", *files, code=2).stderr


def test_two_benchmarks_of_one_name_stay_apart(gate):
    def twins(second):
        return document(row("BM_a", *[10] * 5, family_index=0), row("BM_a", *[second] * 2, family_index=1))

    assert gate(twins(1), twins(2), code=1)[1] == {"BM_a": "same", "BM_a#2": "slower"}


def test_joined_runs_of_one_benchmark_pool_whatever_its_number(gate):
    def numbered(row_name, time, family):
        return row(row_name, time, family_index=family, per_family_instance_index=0)

    joined = document(numbered("BM_a", 5, 0), numbered("BM_b", 9, 1), numbered("BM_b", 11, 0))
    output, verdicts = gate(joined, document(row("BM_a", 5), row("BM_b", 10)))
    assert verdicts == {"BM_a": "same", "BM_b": "same"}
    assert output.count("+0.0%") >= 2


@pytest.mark.parametrize("writes", ["", f"echo '{json.dumps(document(row(A, 5)))}' > $out"])
def test_a_contender_that_fails_without_a_failed_row_gives_no_verdict(tmp_path, writes):
    stale, program = save(tmp_path / "out.json", document(row(A, 5))), tmp_path / "program"
    program.write_text(f"#!/bin/sh\nout={stale}\n{writes}\nexit 1\n")
    program.chmod(0o755)
    baseline = save(tmp_path / "a.json", document(row(A, 5)))
    assert "exited with 1" in run(COMPARE, "benchmarks", baseline, program, f"--benchmark_out={stale}", code=2).stderr


def test_a_missing_row_says_why_and_can_be_allowed(gate):
    after = document(row(A, 5), skipped=[{"name": B.removesuffix("/manual_time"), "reason": "too large"}])
    output, _ = gate(document(row(A, 5), row(B, 5)), after, "--allow-missing")
    assert "skipped: too large" in output


def test_worst_first_in_microseconds_with_means_by_op(gate):
    other = name(op="gemm")
    before = document(row(A, 5), row(B, 4000), row(other, 8))
    after = document(row(A, 5.4), row(B, 0, real_time=8, time_unit="ms"), row(other, 0, real_time=8, time_unit="us"))
    output, verdicts = gate(before, after, code=1)
    assert list(verdicts) == [B, A, other]
    lines = [line.split() for line in output.splitlines()]
    assert ["SLOWER", "+8.0%", "5.000", "5.400", "-", A.removesuffix("/manual_time")] in lines
    assert ["rmsnorm", "+47.0%", "2", "rows"] in lines  # The root of 2 x 1.08.
    assert ["gemm", "+0.0%", "1", "row"] in lines


def test_says_what_else_changed(gate):
    cub = name(implementation="cub")
    before = document(row(A, 10, sm_mhz=1980), row(cub, 20), driver_version="570", cublaslt_version="13.0")
    after = document(row(A, 12, sm_mhz=1650), row(cub, 24), driver_version="580", cublaslt_version="13.1")
    output, _ = gate(before, after, code=1)
    for cause in ("driver changed: 570 -> 580", "cuBLASLt changed: 13.0 -> 13.1", "1980 -> 1650 MHz"):
        assert cause in output
    assert "reference moved too (+20.0%)" in output


def test_the_reference_is_known_without_its_row(gate):
    output, _ = gate(document(row(A, 10, speedup=3)), document(row(A, 15, speedup=2)), code=1)
    assert "reference did not move with it (+0.0%)" in output


def test_repetitions_show_unless_only_aggregates_are_asked_for(gate):
    documents = document(row(A, 5, 5.25, 5.5)), document(row(A, 7, 7, 7))
    assert "5.000 5.250 5.500" in gate(*documents, code=1)[0]
    assert "5.500" not in gate(*documents, "-a", "--no-color", code=1)[0]


def test_reads_other_programs_with_aggregates_only_old_rows_and_nan(gate):
    def other(median):
        aggregates = {"mean": 100, "median": median, "cv": float("nan")}
        rows = [
            {"name": f"BM_a/8_{kind}", "run_type": "aggregate", "aggregate_name": kind, "real_time": 1e3 * value}
            for kind, value in aggregates.items()
        ]
        rows += [{"name": "BM_old", "real_time": 7}, {"name": "BM_old_mean", "real_time": 7}]
        return {"benchmarks": [*rows, {"name": "BM_a_BigO", "run_type": "aggregate", "aggregate_name": "BigO"}]}

    assert gate(other(5), other(6), code=1)[1] == {"BM_a/8": "slower", "BM_old": "same"}


def test_filters_pair_one_implementation_with_another(tmp_path):
    file = save(tmp_path / "a.json", recorded("first"))
    assert "/[cub vs. kernelmark]" in run(COMPARE, "filters", file, "cub", "kernelmark").stdout
    output = run(COMPARE, "benchmarksfiltered", file, "kernelmark", file, "thrust", code=1).stdout
    assert output.endswith("RED: 11 SLOWER\n")


@pytest.mark.parametrize("filters", [("triton", "triton_v2"), ("triton_v2", "triton"), ("triton", "mine")])
def test_a_filter_does_not_pick_a_name_that_it_only_begins(tmp_path, filters):
    rows = [row(name(implementation=each), 5) for each in ("triton", "triton_v2", "mine")]
    assert run(COMPARE, "filters", save(tmp_path / "a.json", document(*rows)), *filters).stdout.endswith(
        "GREEN: 1 same\n"
    )


def test_a_longer_name_with_a_partner_is_still_compared(tmp_path):
    file = save(tmp_path / "a.json", document(row("old", 5), row("old_big", 5), row("new", 5), row("new_big", 9)))
    assert run(COMPARE, "filters", file, "old", "new", code=1).stdout.endswith("RED: 1 SLOWER, 1 same\n")


@pytest.mark.parametrize(("pattern", "rows"), [("rows:[[:digit:]]{2}/", 1), ("rows:[^[:alpha:][:space:]]+/", 2)])
def test_a_filter_takes_posix_classes(gate, pattern, rows):
    both = document(row(name(1), 5), row(name(16), 5))
    assert len(gate(both, both, f"--benchmark_filter={pattern}")[1]) == rows


def test_googles_filter_narrows_files(tmp_path):
    files = save(tmp_path / "a.json", recorded("first")), save(tmp_path / "b.json", recorded("slowed"))
    assert run(COMPARE, "benchmarks", *files, "--benchmark_filter=-^rmsnorm").stdout.endswith("GREEN: 12 same\n")


def test_runs_programs_with_their_flags():
    flags = "--device=cpu", "--case=rows:1/cols:8", "--benchmark_min_time=0"
    output = run(COMPARE, "--floor-us=1e6", "benchmarks", RMSNORM, RMSNORM, *flags).stdout
    assert output.endswith("GREEN: 3 same\n")
    output = run(COMPARE, "--floor-us=1e6", "filters", RMSNORM, "^rmsnorm/", "^add_rmsnorm/", *flags).stdout
    assert output.endswith("GREEN: 1 same\n")
    assert "exited with 2" in run(COMPARE, "benchmarks", RMSNORM, RMSNORM, "--model=none", code=2).stderr


def processor_seconds():
    """Of finished programs. Unlike the wall clock, it does not grow on a busy machine."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime


def test_a_hundred_thousand_rows_take_under_ten_seconds(tmp_path):
    entry, repetitions = recorded("first")["benchmarks"][0], 5
    for file, scale in (("a.json", 1), ("b.json", 1.1)):
        rows = [entry | {"name": name(i // repetitions), "real_time": scale * (5000 + i % 7)} for i in range(100_000)]
        (tmp_path / file).write_text(json.dumps({"benchmarks": rows}))
    start = processor_seconds()
    output = run(COMPARE, "benchmarks", tmp_path / "a.json", tmp_path / "b.json", code=1).stdout
    assert processor_seconds() - start < 10
    assert output.endswith(f"RED: {100_000 // repetitions} SLOWER\n")
