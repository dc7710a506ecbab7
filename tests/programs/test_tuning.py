"""--tune and --tuning. The implementation `knobs` (faulty_rmsnorm.cpp) is best at repeats:1, and wrong at repeats:0."""

import csv
import re
import signal
import subprocess

import pytest

from programs import (
    FAULTY,
    GEMM,
    JSON,
    QUICK,
    RMSNORM,
    SOFTMAX,
    SPARSE_GEMV,
    SWIGLU,
    by_implementation,
    names,
    results,
    run,
    strict_json,
)

CASE = "--case=rows:9/cols:264"
KNOBS = "--benchmark_filter=/knobs"
CPU = "--device=cpu"
BEST = "repeats:1/idle:1"


def trials(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def tuning_file(path, config, gpu="cpu"):
    shape = f'{{"rows:9/cols:264": {{config: "{config}"}}}}'
    path.write_text(f"version: 1\ngpus:\n  {gpu}:\n    rmsnorm.knobs:\n      bf16: {shape}\n")
    return f"--tuning={path}"


@pytest.mark.compares_times
def test_the_fastest_right_config_wins_and_is_read_back(device, tmp_path):
    store, log = tmp_path / "tuning.yaml", tmp_path / "trials.csv"
    done = run(FAULTY, CASE, KNOBS, device, QUICK, JSON, "--tune=exhaustive", f"--tuning={store}", f"--tune_log={log}")
    assert "with repeats:0/idle:1 is out of the search: y is all NaN" in done.stderr
    assert "7 of 7 configs tried" in done.stderr
    assert [int(re.search(r"\d+", trial["config"])[0]) for trial in trials(log)] == [8, 16, 1, 4, 12, 6]
    assert list(trials(log)[0]) == ["op", "shape", "config", "time_us"]
    assert trials(log)[0]["shape"].startswith("rows:9/cols:264/dtype:bf16")

    for document in (strict_json(done.stdout), results(FAULTY, CASE, KNOBS, device, f"--tuning={store}")):
        rows = by_implementation(document["benchmarks"])
        assert rows["knobs_tuned"]["label"] == BEST
        assert rows["knobs_tuned"]["p20_us"] < rows["knobs"]["p20_us"] / 2


@pytest.mark.parametrize("method", ["random", "surrogate"])
def test_a_search_keeps_its_budget_and_starts_from_the_built_in_choice(method, tmp_path):
    log = tmp_path / "trials.csv"
    cases = [CASE, "--case=twin/rows:9/cols:264", "--case=rows:4/cols:64"]
    done = run(FAULTY, *cases, KNOBS, CPU, "--once", f"--tune={method}", "--tune_budget=3", f"--tune_log={log}")
    assert done.stderr.count("3 of 7 configs tried") == 2
    firsts = {trial["shape"]: trial["config"] for trial in reversed(trials(log))}
    assert list(firsts.values()) == ["repeats:8/idle:1"] * 2


def test_the_surrogate_learns_from_other_shapes(tmp_path):
    earlier = tmp_path / "earlier.csv"
    lines = [
        f"rmsnorm.knobs,rows:{n}/cols:64,repeats:{r}/idle:1,{n * r}" for n in (2, 8, 32) for r in (1, 4, 6, 8, 12, 16)
    ]
    lines += [f"rmsnorm.knobs,rows:{n}/cols:64,repeats:0/idle:1,{n * 8}" for n in (2, 8, 32)]
    earlier.write_text("\n".join(["op,shape,config,time_us", *lines]))
    flags = ("--tune=surrogate", "--tune_budget=2", f"--tune_from={earlier}")
    assert results(FAULTY, CASE, KNOBS, CPU, *flags)["benchmarks"][1]["label"] == BEST


def test_a_short_search_keeps_an_earlier_winner_and_all_other_entries(tmp_path):
    store = tmp_path / "tuning.yaml"
    flag = tuning_file(store, BEST)
    store.write_text(store.read_text() + '  Another card: {later_op: {fp16: {"n:1": {config: "a:1", time_us: 2.5}}}}\n')
    run(FAULTY, CASE, "--case=rows:4/cols:64", KNOBS, CPU, "--once", "--tune=random", "--tune_budget=1", flag)
    text = store.read_text()
    assert f'"rows:9/cols:264": {{config: "{BEST}", time_us: ' in text
    assert '"rows:4/cols:64": {config: "repeats:8/idle:1"' in text
    assert '"n:1": {config: "a:1", time_us: 2.5}' in text
    assert [path.name for path in tmp_path.iterdir()] == [store.name]


@pytest.mark.parametrize(
    ("gpu", "config", "message"),
    [
        ("Another card", BEST, "tuning.yaml is for Another card, not for cpu, and is left unused"),
        ("cpu", "repeats:3/idle:1", "tuning.yaml:5: the config repeats:3/idle:1 no longer exists"),
    ],
)
def test_what_does_not_fit_is_named_and_left_unused(gpu, config, message, tmp_path):
    done = run(FAULTY, CASE, KNOBS, CPU, QUICK, JSON, tuning_file(tmp_path / "tuning.yaml", config, gpu))
    assert message in done.stderr
    assert list(by_implementation(strict_json(done.stdout)["benchmarks"])) == ["knobs"]


def test_a_stored_config_is_checked_like_any_other(tmp_path):
    flag = tuning_file(tmp_path / "tuning.yaml", "idle:1/repeats:0")
    rows = by_implementation(results(FAULTY, CASE, KNOBS, CPU, flag, code=1)["benchmarks"])
    assert "all NaN" in rows["knobs_tuned"]["error_message"]


def test_a_plan_lists_the_tuned_rows_and_writes_nothing(tmp_path):
    flag = tuning_file(tmp_path / "tuning.yaml", BEST)
    listed = names(FAULTY, CASE, "--case=rows:4/cols:64", "--benchmark_filter=tuned", flag)
    assert listed == ["rmsnorm/custom/case/bf16/rows:9/cols:264/knobs_tuned"]
    listed = names(RMSNORM, CASE, "--benchmark_filter=/tuned/", "--tune=random", f"--tuning={tmp_path / 'new.yaml'}")
    assert [name.split("/")[0] for name in listed] == ["rmsnorm", "add_rmsnorm"]
    assert not (tmp_path / "new.yaml").exists()


def test_having_nothing_to_tune_is_said_and_is_no_failure():
    assert "no selected implementation has configs" in run(SWIGLU, CASE, CPU, "--once", "--tune=random").stderr
    assert "lists no configs" in run(FAULTY, "--case=rows:1/cols:8", KNOBS, CPU, "--once", "--tune=random").stderr


def test_bad_input_is_refused_before_any_trial_and_no_file_changes(tmp_path):
    files = {"later.yaml": "version: 2\n", "model.yaml": "hidden_size: 8\n", "other.csv": "a,b\n1,2\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for flags, code, message in [
        ("--tune=best", 2, "valid: exhaustive, random, surrogate"),
        ("--tune=random --tune_budget=0", 2, "--tune_budget: "),
        ("--tune_budget=3", 2, "requires --tune"),
        ("--tuning=missing.yaml", 2, "missing.yaml: cannot be read"),
        ("--tune=random --tune_from=missing.csv", 2, "missing.csv: cannot be read"),
        ("--tune=random --tuning=later.yaml", 2, "reads version 1 only"),
        ("--tune=random --tuning=model.yaml", 2, "model.yaml:1: unknown key"),
        ("--tune=random --tune_log=other.csv", 2, "other.csv:1: expected the header"),
        ("--tuning=later.yaml --benchmark_out=./later.yaml", 2, "name the same file"),
        ("--tune=random --tuning=no/folder.yaml", 1, "cannot write no/folder.yaml"),
        ("--tune=random --tune_log=no/folder.csv", 1, "cannot write no/folder.csv"),
    ]:
        stderr = run(FAULTY, CASE, KNOBS, CPU, *flags.split(), code=code, cwd=tmp_path).stderr
        assert message in stderr
        assert "configs tried" not in stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_an_interrupted_search_has_stored_the_cases_that_it_finished(tmp_path):
    store = tmp_path / "tuning.yaml"
    cases = [f"--case=rows:{rows}/cols:264" for rows in range(9, 99)]
    command = [FAULTY, *cases, KNOBS, CPU, "--tune=exhaustive", f"--tuning={store}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "configs tried" in line)
        process.send_signal(signal.SIGTERM)
        assert "not run: interrupted" in process.stderr.read()
    assert process.returncode == -signal.SIGTERM
    assert 1 <= len(names(FAULTY, *cases, "--benchmark_filter=tuned", f"--tuning={store}")) < 10


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(
    ("program", "shapes"),
    [
        (RMSNORM, "rows:7/cols:769 rows:9001/cols:520 rows:3/cols:9000"),
        (SOFTMAX, "rows:7/cols:769 rows:9001/cols:520 rows:3/cols:30008"),
        (GEMM, "m:3/n:1003/k:1032 m:70/n:264/k:361 m:200/n:520/k:264"),
        (SPARSE_GEMV, "n:1000/k:1500/sparsity:50 n:769/k:513/sparsity:25"),
    ],
)
def test_every_config_that_the_library_lists_is_right(program, shapes):
    cases = [f"--case={shape}" for shape in shapes.split()]
    done = run(program, *cases, "--benchmark_filter=/tuned/", "--tune=exhaustive", "--cache=warm", "--once")
    assert "out of the search" not in done.stderr
    assert done.stderr.count("configs tried") >= len(cases)
