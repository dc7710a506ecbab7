"""tune_replay, on a made-up table in which the best block is the row's width."""

import math

import pytest

from programs import TUNE_REPLAY, run, strict_json


@pytest.fixture
def table(tmp_path):
    rows = [
        f"norm,m:4096/n:{2**n},block:{2**block}/warps:{2**warps},{2**n * (1 + abs(block - n) + abs(warps - 2) / 4)}"
        for n in range(6, 13)
        for block in range(6, 13)
        for warps in range(5)
    ]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["op,shape,config,time_us", *rows, "tiny,n:1,block:1,2", ""]))
    return path


def test_the_json_has_six_falling_regrets_for_each_search_and_repeats(table):
    flags = (table, "--test=^norm/.*n:(512|2048)$", "--episodes=50", "--json")
    done = run(TUNE_REPLAY, *flags)
    result = strict_json(done.stdout)
    assert "2 of 8 tasks held out" in done.stderr
    assert list(result) == ["random", "surrogate"]
    for score in result.values():
        assert list(score) == ["regret", "hit_rate"]
        assert len(score["regret"]) == 6
        assert score["regret"] == sorted(score["regret"], reverse=True)
    assert result["surrogate"]["hit_rate"] > 0.9 > 0.4 > result["random"]["hit_rate"]
    assert run(TUNE_REPLAY, *flags).stdout == done.stdout
    assert run(TUNE_REPLAY, *flags, "--seed=1").stdout != done.stdout


def test_a_task_with_fewer_configs_than_trials_and_holding_out_everything(table):
    assert run(TUNE_REPLAY, table, "--test=tiny").stdout.splitlines()[2].split() == [
        "surrogate",
        *["0.0000"] * 6,
        "1.000",
    ]
    result = strict_json(run(TUNE_REPLAY, table, "--test=.", "--episodes=3", "--json").stdout)
    assert all(map(math.isfinite, result["surrogate"]["regret"]))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("table.csv", "--test is required"),
        ("table.csv --test=(", "is no regular expression"),
        ("table.csv --test=gemm", "matches no task. They look like norm/m:4096/n:64"),
        ("table.csv --test=norm --episodes=0", "--episodes: "),
        ("absent.csv --test=norm", "absent.csv: cannot be read"),
        (". --test=norm", ".: cannot be read"),
        ("/dev/null --test=norm", "is empty"),
    ],
)
def test_bad_input_gets_one_message(flags, message, table):
    done = run(TUNE_REPLAY, *flags.split(), code=2, cwd=table.parent)
    assert message in done.stderr
    assert done.stdout == ""
