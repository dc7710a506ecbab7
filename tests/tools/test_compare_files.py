"""What the gate reads, refuses and writes."""

import json
import os
from xml.etree import ElementTree

import pytest

from programs import run, strict_json
from result_files import COMPARE, HOSTILE, document, failed, name, recorded, row, save

GOOD = document(row(name(), 5))


@pytest.fixture
def good(tmp_path):
    return save(tmp_path / "good.json", GOOD)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("\n", "is empty"),
        (json.dumps(recorded("first"))[:5000], "is cut off"),
        ("name,iterations\n", "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        ('{"cases": []}', 'lacks the list "benchmarks"'),
        (document(), "holds no timed case"),
        (document(row(name(), 5, run_type="check")), "holds no timed case"),
        (document([{"real_time": 1}]), "benchmarks[0] has no name"),
        (document(row(name(), float("nan"))), "real_time is nan"),
        (document(row(name(), 5, real_time="5")), "real_time is '5'"),
        (document(row(name(), -5)), "which is no time"),
        (document(row(name(), 5, time_unit="min")), "unknown time_unit 'min'"),
        (document(row(name(), 5), kernelmark_schema=2), "kernelmark_schema 2"),
        (document(row(name(2), 5)), "no case in common"),
        (document(row(name(), 5), gpu_name="A100"), "different GPUs: H100 and A100"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_compared_exits_2_with_the_cause(tmp_path, good, content, cause):
    if content is not None:
        (tmp_path / "bad.json").write_text(content if isinstance(content, str) else json.dumps(content))
    result = run(COMPARE, "benchmarks", good, tmp_path / "bad.json", code=2)
    assert cause in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--treshold=0.5"], "unknown option --treshold"),
        (["--threshold=nan"], "expected a number"),
        (["--alpha=1"], "between 0 and 1"),
        (["--benchmark_filter=("], "no regular expression"),
        (["--benchmark_filter=none"], "matches no case"),
        (["--markdown", "--junit"], "a file of their own"),
        (["third.json"], "benchmarks takes BASELINE CONTENDER"),
    ],
)
def test_bad_options_exit_2(good, options, cause):
    assert cause in run(COMPARE, "benchmarks", good, good, *options, code=2).stderr


def test_a_filter_must_not_fold_two_cases_into_one(tmp_path):
    file = save(tmp_path / "a.json", recorded("first"))
    assert "narrow it" in run(COMPARE, "filters", file, "cub|thrust", "kernelmark", code=2).stderr


def test_another_gpu_can_be_allowed_and_another_card_is_only_noted(tmp_path):
    first = save(tmp_path / "a.json", document(row(name(), 5), gpu_uuid="GPU-1"))
    card = save(tmp_path / "b.json", document(row(name(), 5), gpu_uuid="GPU-2"))
    model = save(tmp_path / "c.json", document(row(name(), 5), gpu_name="A100"))
    assert "card changed: GPU-1 -> GPU-2" in run(COMPARE, "benchmarks", first, card).stdout
    assert "GPU changed: H100 -> A100" in run(COMPARE, "--allow-different-gpu", "benchmarks", first, model).stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_what_windows_saves(tmp_path, good, encoding):
    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps(GOOD, indent=1), encoding, newline="\r\n")
    saved.chmod(0o777)
    assert run(COMPARE, "benchmarks", good, saved).stdout.endswith("GREEN: 1 same\n")


def test_a_folder_is_one_run_and_pools_repeated_cases(tmp_path):
    for index in range(5):
        save(tmp_path / "a" / f"{index}.json", document(row(name(), 5 + index / 100)))
        save(tmp_path / "b" / f"{index}.json", document(row(name(), 6 + index / 100)))
    save(tmp_path / "b" / "empty-shard.json", document())
    output = run(COMPARE, "benchmarks", tmp_path / "a", tmp_path / "b", code=1).stdout
    assert "5.020        6.020  0.008" in output
    assert "name the folder of one run" in run(COMPARE, "benchmarks", tmp_path, tmp_path, code=2).stderr


def test_an_output_never_replaces_an_input(good):
    assert "would be overwritten" in run(COMPARE, "-d", good, "benchmarks", good, good, code=2).stderr
    assert json.loads(good.read_text()) == GOOD


def test_lost_output_is_no_verdict_but_a_closed_pipe_keeps_it(good):
    assert "cannot write" in run(COMPARE, "--junit=/dev/full", "benchmarks", good, good, code=2).stderr
    read_end, write_end = os.pipe()
    os.close(read_end)
    assert run(COMPARE, "benchmarks", good, good, stdout=write_end).stderr == ""
    os.close(write_end)


def test_the_dump_has_googles_keys(tmp_path):
    files = [save(tmp_path / f"{t}.json", document(row(name(), *[t + i / 100 for i in range(9)]))) for t in (4, 8)]
    entry, mean = strict_json(run(COMPARE, "-d", "-", "benchmarks", *files, code=1).stdout)
    assert entry["measurements"][0]["real_time_other"] == pytest.approx(8.04)
    assert entry["measurements"][0]["time"] == pytest.approx(8.04 / 4.04 - 1)
    assert entry["utest"]["time_pvalue"] == pytest.approx(2 / 48620)  # Two of the C(18, 9) orders are as extreme.
    assert mean["name"] == "OVERALL_GEOMEAN"


def test_junit_fails_where_the_gate_does(tmp_path):
    before = save(tmp_path / "a.json", document(*(row(name(rows), 5) for rows in (1, 2, 3, 4))))
    after = save(tmp_path / "b.json", document(row(name(1), 5), row(name(2), 6), failed(name(3), "NaN at [0, 1]")))
    run(COMPARE, "benchmarks", before, after, "--allow-missing", "--junit", tmp_path / "out" / "j.xml", code=1)
    suite = ElementTree.parse(tmp_path / "out" / "j.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["4", "2", "1"]
    messages = [failure.get("message") for failure in suite.iter("failure")]
    assert messages == ["failed: 5.000 -> - us; NaN at [0, 1]", "slower: 5.000 -> 6.000 us (+20.0%)"]


def test_markdown_fits_a_comment(tmp_path):
    files = [save(tmp_path / f"{t}.json", document(*(row(name(i), t) for i in range(3000)))) for t in (5, 6)]
    output = run(COMPARE, "--markdown", "benchmarks", *files, code=1).stdout
    assert output.startswith("### kernelmark is RED: 3000 SLOWER\n")
    assert "| SLOWER | rmsnorm/custom/case/bf16/rows:0/cols:8/kernelmark | +20.0% | 5.000 | 6.000 |" in output
    assert len(output) < 65536


def test_names_and_messages_stay_text(tmp_path):
    before = save(tmp_path / "a.json", document(row(HOSTILE, 5), driver_version="1"))
    after = save(tmp_path / "b.json", document(failed(HOSTILE, HOSTILE), driver_version=HOSTILE))
    outputs = f"--markdown={tmp_path}/m.md", f"--junit={tmp_path}/j.xml"
    console = run(COMPARE, *outputs, "benchmarks", before, after, code=1).stdout
    assert "\x1b" not in console

    markdown = (tmp_path / "m.md").read_text()
    for syntax in ("<img", "[a](", "@all", "\x00"):
        assert syntax not in markdown
    assert {line.count("|") for line in markdown.splitlines() if line.startswith("|")} == {7}
    assert "<img src=x onerror=alert(1)>" in ElementTree.parse(tmp_path / "j.xml").find(".//testcase").get("name")
