"""What was written against release 0.1, or stored by it, works as it did."""

import gzip
import json
import re
import shutil
import tarfile

import pytest

from kernelmark import reader
from kernelmark.report.forward_pass import forward_passes
from programs import BUILD, CEILINGS, PROGRAMS, QUICK, RELEASED, ROOT, TUNE_REPLAY, names, plan, results, run
from result_files import NIGHTLY, REPORT
from torch_baseline import PYTHON

NAMES = json.loads(gzip.decompress((RELEASED / "names.json.gz").read_bytes()))
FLAGS = json.loads((RELEASED / "interface.json").read_text())["flags"]
TUNED = {
    "bench_rmsnorm": "rows:7/cols:769 rows:512/cols:4096",
    "bench_softmax": "rows:7/cols:769 rows:512/cols:4096",
    "bench_gemm": "m:16/n:896/k:4096 m:128/n:264/k:361 m:256/n:512/k:1024",
    "bench_fp8": "m:16/n:896/k:4096/scaling:block m:256/n:512/k:1024/scaling:row",
    "bench_sparse_gemv": "n:1024/k:1536/sparsity:50",
}


@pytest.fixture
def night(tmp_path):
    with tarfile.open(RELEASED / "history.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    return (tmp_path / "history/cpu/suite/latest").resolve()


@pytest.fixture
def trials(tmp_path):
    (tmp_path / "trials.csv").write_bytes(gzip.decompress((RELEASED / "trials.csv.gz").read_bytes()))
    return tmp_path / "trials.csv"


def tuned_cases(program):
    return [BUILD / program, *(f"--case={shape}" for shape in TUNED[program].split()), "--benchmark_filter=/tuned$"]


@pytest.mark.parametrize("flags", NAMES)
def test_every_row_keeps_its_name(flags):
    listed = (run(program, *flags.split(), "--benchmark_list_tests", cwd=RELEASED).stdout for program in PROGRAMS)
    assert set(NAMES[flags]) <= {name for text in listed for name in text.split()}


@pytest.mark.parametrize("tool", FLAGS)
def test_every_flag_is_still_there(tool, request):
    commands = [[each] for each in PROGRAMS] if tool.startswith("bench_") else [[ROOT / tool]]
    if tool == "tune_replay":
        commands = [[TUNE_REPLAY]]
    elif tool.startswith("baselines/"):
        request.getfixturevalue("pytorch")
        commands = [[PYTHON, ROOT / tool]]
    for command in commands:
        assert set(FLAGS[tool].split()) <= set(re.findall(r"--[\w-]+", run(*command, "--help").stdout))


def test_its_family_gets_the_same_values_counters_and_columns():
    program, flags = BUILD / "tests/released_family", ("--case=k:200", "--sparsity=37", "--device=cpu")
    rows = results(program, *flags)["benchmarks"]
    assert [(row["origin"], row["format_err"]) for row in rows] == [("baseline", 0.25), ("user", 0.25)]
    assert run(program, *flags, QUICK).stdout.splitlines()[0].split()[-2:] == ["error", "format"]
    assert [operand["values"] for operand in plan(program, *flags)[0]["operands"][:2]] == [
        {"kind": "split", "low": 0.5, "high": 1.5, "small": 37},
        {"kind": "angles", "theta": 1e4},
    ]


def test_its_results_give_the_same_report(night, tmp_path):
    stored = reader.read(night)
    assert len(stored.rows) == 48
    assert {row.origin for row in stored.rows.values()} == {"baseline", "ceiling"}
    plain, fp8, *_ = forward_passes(stored)
    assert (plain.title, len(plain.parts), plain.not_covered) == ("tiny bf16 cache:warm device:cpu tokens:2", 12, [])
    assert (fp8.title, len(fp8.parts), fp8.not_covered) == (f"{plain.title} FP8 scaling:row", 17, [])
    run(REPORT, night, "--max-charts=1", f"--output={tmp_path}/report.html")
    assert fp8.title in (tmp_path / "report.html").read_text()


def test_its_history_goes_on_with_the_same_rows_keys_and_results(night, tmp_path):
    run(NIGHTLY, f"--accept={night}")
    flags = (f"--history={tmp_path}/history", f"--suite={RELEASED}/suite.yaml", "--device=cpu", "--repetitions=1")
    shown = run(NIGHTLY, f"--programs={BUILD}", *flags, "--", QUICK).stdout
    assert "build type" not in shown
    before, after = reader.read(night), reader.read(night.with_name("latest"))
    assert night.with_name("latest").resolve() != night
    for name, row in before.rows.items():
        assert row.entries[0].keys() <= after.rows[name].entries[0].keys()
        assert row.run.context.keys() <= after.rows[name].run.context.keys()
        for counter in ("rel_err", "memory_MB"):  # The error shows that the operands have the same values.
            assert after.rows[name].counter(counter) == pytest.approx(row.counter(counter)), name
        stays_in_16_bits = re.match("(gemm_fp8|quantize)/tiny/lm_head/", name)  # Which that release got wrong.
        assert after.rows[name].counter("calls") == (0 if stays_in_16_bits else row.counter("calls")), name


@pytest.mark.parametrize("program", TUNED)
def test_its_tuning_file_is_read(program):
    stored = names(*tuned_cases(program), f"--tuning={RELEASED}/tuning.yaml")
    assert stored == names(*tuned_cases(program), "--tune=random")
    assert stored


def test_its_trial_table_is_read(trials):
    replayed = json.loads(run(TUNE_REPLAY, trials, "--test=^rmsnorm/rows:512/", "--episodes=2", "--json").stdout)
    assert len(replayed["surrogate"]["regret"]) == len(replayed["random"]["regret"]) > 0


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("program", TUNED)
def test_on_hopper_every_config_that_it_tried_is_still_listed_and_right(program, trials, tmp_path):
    context = results(CEILINGS, "--benchmark_filter=^launch", "--once")["context"]
    if (context["kernel_architecture"], context["sm_count"]) != ("sm_90a", 132):
        pytest.skip("the configs that are listed depend on the card")
    store = shutil.copy(RELEASED / "tuning.yaml", tmp_path)
    flags = ("--tune=exhaustive", f"--tune_log={tmp_path}/now.csv", f"--tuning={store}", "--once")
    assert "out of the search" not in run(*tuned_cases(program), *flags).stderr

    def configs(path):
        return {tuple(line.split(",")[:3]) for line in path.read_text().splitlines()[1:]}

    now = configs(tmp_path / "now.csv")
    ops = {op for op, _, _ in now}
    assert {each for each in configs(trials) if each[0] in ops} <= now
    assert ops
