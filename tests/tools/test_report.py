"""What the report makes of results."""

import csv
import re

import pytest

from kernelmark import reader
from kernelmark.breakdown.savings import savings_of
from kernelmark.report import page
from kernelmark.report.cards import cards_of
from kernelmark.report.charts.canvas import colors_for
from kernelmark.report.charts.sweep import sweep_chart
from kernelmark.report.forward_pass import forward_passes
from kernelmark.report.history import traces
from kernelmark.report.summary import summarise
from kernelmark.report.sweeps import sweeps_by_op
from programs import run, strict_json
from result_files import HOSTILE, REPORT, document, failed, name, recorded_night, row, save


@pytest.fixture
def read(tmp_path):
    def read_rows(*rows, file="a.json", **context):
        return reader.read(save(tmp_path / file, document(*rows, **context)))

    return read_rows


def test_wins_and_losses_are_against_the_fastest_baseline(read):
    summary = summarise(
        read(
            row(name(1), 10, speedup=2, sol=0.9),
            row(name(1, "cub"), 20, speedup=1, sol=0.1),
            row(name(2), 10, speedup=2, sol=0.5),
            row(name(2, "cub"), 20, speedup=1),
            row(name(2, "torch_compile"), 8),
            row(name(3), 10, speedup=1.01, sol=0.7),
            failed(name(4)),
            row(name(op="copy"), 10, speedup=1, sol=0.2),
        )
    )
    assert [(win.row.name, win.rival, win.speedup) for win in summary.wins] == [(name(1), "cub", 2)]
    assert [(loss.row.name, loss.rival, loss.speedup) for loss in summary.losses] == [(name(2), "torch_compile", 0.8)]
    assert summary.ties == 1
    assert [each.name for each in summary.farthest_from_floor] == [name(2), name(3), name(1)]
    assert [each.name for each in summary.failed] == [name(4)]


def test_any_swept_axis_gets_charts_and_no_case_is_left_out(read):
    rows = [
        row(f"spin/{model}/wheel/{dtype}/tokens:{tokens}/m:{tokens}/k:{k}/skip:{skip}/kernelmark", 5)
        for model, dtype, k in (("small", "fp16", 8), ("large", "bf16", 64))
        for tokens in (1, 16)
        for skip in (0, 50)
    ]
    sweeps = sweeps_by_op(read(*rows, row("spin/custom/case/bf16/m:3/k:3/skip:1/cache:warm/kernelmark", 5)))["spin"]
    assert [sweep.axis for sweep in sweeps] == ["tokens"] * 4 + ["model"] * 4 + ["skip"] * 4 + ["case"]
    assert {sweep.title: [place for place, _ in sweep.points] for sweep in sweeps[::4]} == {
        "spin by tokens: small wheel fp16 skip:0": ["1", "16"],
        "spin by model: wheel tokens:1 skip:0": ["small fp16", "large bf16"],
        "spin by skip: small wheel fp16 tokens:1": ["0", "50"],
        "spin by case: bf16 m:3 k:3 skip:1 cache:warm": ["bf16 m:3 k:3 skip:1 cache:warm"],
    }


def test_a_chart_has_a_line_per_implementation_in_its_band(read):
    counters = {"GB/s": 100, "TFLOPs": 50, "memory_MB": 1, "p20_us": 4, "p80_us": 25}
    results = read(row(name(8), 20, sol=0.5, **counters), row(name(2), 5, sol=0.8, **counters), row(name(2, "cub"), 9))
    figure = sweep_chart(sweeps_by_op(results)["rmsnorm"][0], colors_for(results))
    assert [ax.get_ylabel() for ax in figure.axes] == ["time, us", "GB/s", "TFLOPs", "memory, MB"]
    assert {line.get_label().strip(): line.get_xydata().tolist() for line in figure.axes[0].lines} == {
        "cub": [[2, 9]],
        "kernelmark": [[2, 5], [8, 20]],
        "floor": [[2, 4], [8, 10]],
    }
    assert set(figure.axes[0].collections[1].get_paths()[0].vertices[:, 1]) == {4, 25}


def test_a_forward_pass_sums_time_by_calls_and_names_its_gaps(read):
    results = read(
        row("rmsnorm/m/hidden/bf16/tokens:4/rows:4/kernelmark", 2, calls=10, sol=0.5, speedup=1.5),
        row("gemm/m/expert_down/bf16/tokens:4/m:1/kernelmark", 10, calls=8, sol=0.9),
        row("gemm/m/expert_down/bf16/tokens:4/m:1/cublaslt", 12, calls=8, sol=0.75),
        row("rmsnorm_bwd/m/hidden/bf16/tokens:4/rows:4/kernelmark", 99, calls=0),
        row("rmsnorm/m/hidden/bf16/tokens:4/rows:4/tp:2/cub", 3, calls=10, speedup=1),
        forward_pass={"m": ["rmsnorm/hidden", "gemm/qkv", "gemm/expert_down"]},
    )
    whole, split = forward_passes(results)
    assert [(part.name, part.is_estimate) for part in whole.parts] == [
        ("gemm/expert_down", True),
        ("rmsnorm/hidden", False),
    ]
    assert [whole.total(column) for column in ("reference", "ours", "floor")] == [126, 100, 82]
    assert whole.not_covered == ["gemm/qkv"]
    assert (split.title, split.total("reference"), split.total("ours")) == ("m bf16 tp:2 tokens:4", 30, None)


def test_where_the_library_has_no_kernel_the_fastest_row_stands_in(read):
    results = read(
        row("gemm/m/o/bf16/tokens:4/m:4/kernelmark", 10, calls=2, speedup=1.2),
        row("batched_gemm/m/q_absorb/bf16/tokens:4/m:4/cublaslt", 5, calls=2, speedup=1),
        row("batched_gemm/m/q_absorb/bf16/tokens:4/m:4/mine", 4, calls=2, speedup=1.25),
        pass_membership={},
    )
    (whole,) = forward_passes(results)
    savings = savings_of(results, [(part.name, part.calls, part.rows) for part in whole.parts])
    assert [line.note for line in savings.lines] == ["", "mine"]
    assert (savings.total("reference"), savings.total("time")) == (34, 28)
    bars = re.findall(r'<span>(\w+)</span><i style="width: (.*?)%', page.render(cards_of([results])))
    assert bars == [("reference", "100.0"), ("time", "82.4")]


def test_attention_joins_a_forward_pass_and_fp8_makes_one_of_its_own(read):
    def part(op_and_role, rest, time, **counters):
        op, role = op_and_role.split("/")
        return row(f"{op}/m/{role}/bf16/tokens:4/{rest}/manual_time", time, calls=2, **counters)

    results = read(
        part("gemm/qkv", "m:4/kernelmark", 10, speedup=1.2),
        part("attention_decode/attention", "batch:4/cublaslt", 50, speedup=1),
        part("attention_decode/attention", "batch:4/torch_cudnn", 20, speedup=2.5),
        part("gemm_fp8/qkv", "m:4/scaling:row/cublaslt", 7, speedup=1),
        part("gemm_fp8/qkv", "m:4/scaling:row/cublaslt_bf16", 5, speedup=1.4),
        part("quantize/qkv", "rows:4/scaling:row/thrust", 1, speedup=1),
        part("quantize/qkv", "rows:4/scaling:row/format:e5m2/thrust", 9, speedup=1),
        forward_pass={"m": ["gemm/qkv", "attention/attention"]},
    )
    plain, fp8 = forward_passes(results)
    assert [(each.name, each.stand_in) for each in plain.parts] == [
        ("attention/attention", "torch_cudnn"),
        ("gemm/qkv", ""),
    ]
    assert (plain.total("reference"), plain.total("ours")) == (124, 60)
    assert [each.name for each in fp8.parts] == ["attention/attention", "gemm_fp8/qkv", "quantize/qkv"]
    assert (fp8.title, fp8.total("ours")) == ("m bf16 tokens:4 FP8 scaling:row", 56)
    assert plain.not_covered == fp8.not_covered == []


def test_shapes_without_tokens_do_not_break_up_a_token_sweep(read):
    shapes = ["tokens:1/batch:1", "tokens:2/batch:2", "batch:1", "batch:8", "batch:1/page:16", "batch:8/page:16"]
    results = read(*(row(f"attention_decode/m/attention/bf16/{shape}/cublaslt", 3) for shape in shapes))
    assert [(sweep.axis, sweep.fixed, len(sweep.points)) for sweep in sweeps_by_op(results)["attention_decode"]] == [
        ("tokens", "m attention bf16", 2),
        ("batch", "m attention bf16", 2),
        ("batch", "m attention bf16 page:16", 2),
    ]


def test_files_fall_into_nights_and_gpus_stay_apart(read):
    def file(path, hour, time, rows=1, **context):
        return read(row(name(rows), time), file=path, date=f"2026-01-01T{hour:02}:00:00+00:00", **context)

    a100, h100 = cards_of(
        [
            file("b/1.json", 4, 8),
            file("a/1.json", 1, 5),
            file("b/2.json", 3, 7, rows=2),
            file("c/1.json", 5, 10, git_commit="b" * 40),
            file("c/other.json", 6, 99, gpu_name="A100"),
        ]
    )
    assert [len(night.rows) for night in h100.nights] == [1, 2, 1]
    assert {each.name: each.time for each in h100.current.rows.values()} == {name(1): 10, name(2): 7}
    (trace,) = traces(h100.nights)
    assert [(point.row.run.commit[0], point.row.time) for point in trace.points] == [("a", 5), ("a", 8), ("b", 10)]
    assert (trace.change, len(a100.nights)) == (1, 1)


def test_writes_a_page_plots_and_a_flat_csv(tmp_path):
    for night in ("first", "slowed"):
        recorded_night(night, tmp_path / "history")
    output = run(REPORT, "history", "--png=plots", "--csv=rows.csv", cwd=tmp_path).stdout
    assert output == f"{tmp_path / 'report.html'}\n"
    for plot in ("rmsnorm-by-tokens-llama3_8b-hidden-bf16", "roofline", "history"):
        assert (tmp_path / "plots" / f"{plot}.png").read_bytes().startswith(b"\x89PNG")

    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    assert len(rows) == 2 * 38
    first = next(each for each in rows if each["op"] == "add_rmsnorm" and each["tokens"] == "4096")
    assert [first[key] for key in ("model", "cols", "calls", "repetitions")] == ["llama3_8b", "4096", "64", "5"]
    assert float(first["time_us"]) * float(first["GB/s"]) == pytest.approx(4 * 4096 * 4096 * 2 / 1e3, rel=1e-3)


def test_no_cell_is_a_formula_and_no_plot_leaves_its_folder(tmp_path):
    rows = [row(f"../-1/+2/@3/=x:{x}/ =4", 5, label=HOSTILE, **{"=5": 1}) for x in (1, 2)]
    file = save(tmp_path / "a.json", document(*rows, failed(HOSTILE, "\t=1"), gpu_name="=6"))
    run(REPORT, file, "--csv=out/rows.csv", "--png=out/plots", "-o", "out/r.html", cwd=tmp_path)
    cells = [cell for line in csv.reader((tmp_path / "out/rows.csv").read_text().splitlines()) for cell in line]
    assert {"'-1", "'+2", "'@3", "'=x", "' =4", "'=5", "'=6"} <= set(cells)
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert [plot.parent for plot in tmp_path.rglob("*.png")] == [tmp_path / "out/plots"]


@pytest.mark.parametrize("odd", [-1, 0, 1e-320, 1e99])
def test_counters_that_no_scale_can_hold_are_left_out_of_the_charts(odd, tmp_path):
    usual = dict.fromkeys(["GB/s", "TFLOPs", "sol", "calls", "p20_us", "memory_MB"], 2)
    rows = [row(f"spin/m/r/bf16/tokens:{x}/kernelmark", 5, **usual | {counter: odd}) for x, counter in enumerate(usual)]
    shown = run(REPORT, save(tmp_path / "a.json", document(*rows, pin_bytes_per_second=odd)), "-o", "-").stdout
    plots = [strict_json(text) for text in re.findall(r"data-plot='([^']*)'", shown)]
    assert [plot[0] for plot in plots] == ["spin by tokens: m r bf16", "Roofline"]


def test_bad_input_exits_2_and_leaves_the_old_page(tmp_path):
    (tmp_path / "report.html").write_text("old")
    (tmp_path / "cut.json").write_text('{"benchmarks": [{')
    good = save(tmp_path / "good.json", document(row(name(), 5)))
    assert "cut.json: is cut off" in run(REPORT, ".", cwd=tmp_path, code=2).stderr
    assert "would be overwritten" in run(REPORT, good, "--csv", good, cwd=tmp_path, code=2).stderr
    assert (tmp_path / "report.html").read_text() == "old"


@pytest.mark.parametrize(("dense", "line"), [(40, [(0, 40), (50, 20), (100, 0)]), (0, None)])
def test_time_against_sparsity_has_the_ideal_line_where_the_dense_time_is_known(read, dense, line):
    case = "sparse_gemv/custom/case/fp16/n:8/k:8/sparsity:{}/kernelmark/manual_time"
    results = read(*(row(case.format(s), 42 - 0.4 * s, ideal_us=dense * (1 - s / 100)) for s in (100, 0, 50)))
    (sweep,) = sweeps_by_op(results)["sparse_gemv"]
    time_panel = sweep_chart(sweep, {"kernelmark": "red"}).axes[0]
    drawn = {each.get_label(): list(zip(*each.get_data(), strict=True)) for each in time_panel.get_lines()}
    assert (sweep.axis, drawn.get("ideal")) == ("sparsity", line)
    assert time_panel.get_yscale() == "linear" or line is None
