"""kernelmark import."""

import gzip
import json

import pytest

from command import without_torch
from programs import JSON, run
from torch_baseline import PYTHON

TABLE = "op,label,dtype,m,n,k,calls\ngemm,up,fp16,1,14336,4096,30\ngemm,up,fp16,1,14336,4096,2\ngemm,,,16,128000,64,1\n"
TABLE_CASES = {"gemm/up/fp16/m:1/n:14336/k:4096": 32, "gemm/case/bf16/m:16/n:128000/k:64": 1}

RECORD = """
import torch
from torch.nn import functional as F
new = lambda *shape, dtype=torch.bfloat16: torch.ones(shape).to(dtype)
q, k, one = new(2, 4, 8, 64), new(2, 2, 8, 64), torch.ones(())
x8, w8 = new(16, 32, dtype=torch.float8_e4m3fn), new(48, 32, dtype=torch.float8_e4m3fn)
with torch.profiler.profile(record_shapes=True) as profiler:
    with torch.profiler.record_function("mlp up"):
        for _ in range(3):
            F.linear(new(2, 3, 32), new(48, 32), new(48))
    torch.mm(new(5, 6, dtype=torch.half), new(6, 7, dtype=torch.half))
    torch.addmm(new(9), new(5, 6), new(6, 9))
    new(2, 5, 6) @ new(6, 9)
    torch._scaled_mm(x8, w8.T, one, one, out_dtype=torch.half)
    F.rms_norm(new(2, 3, 4, 8), (4, 8), new(4, 8))
    new(2, 3, 11, dtype=torch.float).softmax(-1)
    F.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True)
    F.scaled_dot_product_attention(q[:, :, :1], k, k, enable_gqa=True)
    F.scaled_dot_product_attention(q, q, q)
    new(3, 11).softmax(0)
    torch.bmm(new(2, 3, 4), new(2, 4, 5))
    F.layer_norm(new(3, 8), (8,))
    torch.mm(new(2, 2, dtype=torch.double), new(2, 2, dtype=torch.double))
    new(3).cumsum(0)
profiler.export_chrome_trace("trace.json.gz")
"""


def imported(source, *flags):
    """The calls of each case that a run would make of it, and what the import said."""
    suite = source.with_name("suite.yaml")
    said = without_torch("import", source, "-o", suite, *flags).stderr
    cases = json.loads(without_torch("run", "all", f"--suite={suite}", "--plan", JSON).stdout)["cases"]
    return {case["name"].rpartition("/")[0].replace("/custom/", "/"): case["calls"] for case in cases}, said


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def event(name, start, duration, dims=None, thread=1, category="cpu_op"):
    args = {"Input Dims": dims, "Input type": ["c10::Half"] * len(dims)} if dims else {}
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 1,
        "tid": thread,
        "ts": start,
        "dur": duration,
        "args": args,
    }


MM = [[2, 8], [8, 4]]
TRACE = json.dumps({"traceEvents": [event("aten::mm", start, 1, MM) for start in range(400)]})


@pytest.mark.usefixtures("pytorch")
def test_a_real_trace_keeps_dtypes_and_labels_and_lists_what_it_drops(tmp_path):
    run(PYTHON, "-c", RECORD, cwd=tmp_path)
    cases, said = imported(tmp_path / "trace.json.gz")
    assert cases == {
        "gemm/mlp_up/bf16/m:6/n:48/k:32": 3,
        "gemm/case/fp16/m:5/n:7/k:6": 1,
        "gemm/case/bf16/m:5/n:9/k:6": 1,
        "gemm/case/bf16/m:10/n:9/k:6": 1,
        "gemm_fp8/case/fp16/m:16/n:48/k:32/scaling:tensor": 1,
        "rmsnorm/case/bf16/rows:6/cols:32": 1,
        "softmax/case/fp32/rows:6/cols:11": 1,
        "attention_prefill/case/bf16/batch:2/context:8/q_heads:4/kv_heads:2/dim:64": 1,
        "attention_decode/case/bf16/batch:2/context:8/q_heads:4/kv_heads:2/dim:64": 1,
    }
    for message in (
        "aten::scaled_dot_product_attention: it is neither a decode step",
        "aten::softmax: it is not over the last dimension",
        "aten::bmm: there is no op for a batch",
        "aten::layer_norm: there is no op for LayerNorm",
        "aten::mm: no op takes double",
        "aten::cumsum",
        "the label 'mlp up' is written as mlp_up",
    ):
        assert message in said
    assert "aten::matmul" not in said


def test_nesting_is_by_thread_and_time_whatever_the_order_of_events(tmp_path):
    late = 1_700_000_000_000_000
    events = [
        event("aten::mm", late + 2, 3, MM),
        event("aten::mm", late + 2, 3, MM, thread=2),
        event("aten::mm", late + 6, 1, MM),
        event("aten::linear", late + 2, 4, [[2, 8], [4, 8]]),
        event("注意", late + 1, 6, category="user_annotation"),
        event("aten::mm", late + 9, 1, MM),
        event("前馈", late + 8, 3, category="user_annotation"),
        event("ProfilerStep#3", late, 20, thread=2, category="user_annotation"),
    ]
    trace = saved(tmp_path, "t.json", "\ufeff" + json.dumps(events))
    shape = "fp16/m:2/n:4/k:8"
    assert imported(trace)[0] == {f"gemm/unnamed/{shape}": 2, f"gemm/unnamed.2/{shape}": 1, f"gemm/case/{shape}": 1}
    assert imported(trace, "--no_labels")[0] == {f"gemm/case/{shape}": 4}


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n") + ",,,,,,\r\n",
        "sep=;\n" + TABLE.replace(",", ";").replace("14336", "14.336").replace("4096", "4096,00"),
        TABLE.replace(",", "\t").replace("14336", "14\u202f336"),
        "Shapes that we serve,,\n\n" + TABLE.replace("14336", '"14,336"').replace("128000", '"128,000"'),
        TABLE.replace("op,label,dtype,m,n,k", " Op, Name, DType, M, N, K").replace("fp16", "torch.float16"),
        TABLE.replace("14336", "1.433600E+04").replace(",1,", ",1E+00,"),
        TABLE.replace(",16,", ",16.000,").replace("\n", "\r"),
    ],
)
def test_a_table_as_a_spreadsheet_saves_it_reads_like_a_clean_one(text, tmp_path):
    assert imported(saved(tmp_path, "shapes.csv", text))[0] == TABLE_CASES


def test_a_table_may_mix_ops_and_says_what_it_leaves_out(tmp_path):
    text = "op,rows,cols,m,n,k,scaling,owner\n,3,8,,,,,a\ngemm_fp8,,,1,16,32,Row\nconv,3,8\ngemm,3,8\n,0,8\nTotal\n"
    cases, said = imported(saved(tmp_path, "shapes.csv", text), "--op=softmax")
    assert cases == {"softmax/case/bf16/rows:3/cols:8": 1, "gemm_fp8/case/bf16/m:1/n:16/k:32/scaling:row": 1}
    for message in ("column 'owner'", "line 4: there is no such op", "gemm takes m, n, k", "line 6: rows", "line 7"):
        assert message in said


def test_a_label_stays_text(tmp_path):
    cases, _ = imported(saved(tmp_path, 'a": {b.csv', 'label,rows,cols\n"x]}, {ä: *b #/n:2",3,8\n'), "--op=softmax")
    assert cases == {"softmax/x_a_b_n_2/bf16/rows:3/cols:8": 1}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", TRACE[: len(TRACE) // 2], "is cut off"),
        ("t.json.gz", gzip.compress(TRACE.encode(), mtime=0)[:-200], "is cut off"),
        ("t.json", "", "is cut off"),
        ("t.json", '{"benchmarks": []}', "holds no operators"),
        ("t.json", json.dumps([event("aten::mm", 0, 1)]), "record_shapes=True"),
        ("t.json", "[3]", "event 1 is damaged"),
        ("t.xlsx", "", "expected a trace"),
        ("t.csv", "a,b\n1,2\n", "no header names the axes"),
        ("t.csv", "m,n,k\n", "holds no shape"),
        ("t.csv", "m,n,k,M\n", "line 1: two columns give the m"),
        ("t.csv", "m,n,k\n1,14,336,4096\n", "line 2: it has more cells than the header"),
        ("t.csv", "m;n;k\n1;128.000;8\n", "line 2: n is 128.000, which may be 128 or 128000"),
        ("t.csv", "m,n,k\n1,1.52E+05,8\n", "line 2: n is '1.52E+05', and must be a whole number"),
        ("t.csv", "m,n,k\n1,2.5,8\n", "line 2: n is '2.5'"),
        ("t.csv", TABLE.encode("utf-16"), "save it as CSV UTF-8"),
        ("t.csv", "m,n,k\n" + "".join(f"{m + 1},8,8\n" for m in range(20000)), "over a suite's limit"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_bad_input_gets_one_message_and_spares_the_old_suite(name, content, message, tmp_path):
    old = saved(tmp_path, "suite.yaml", "kept")
    stderr = without_torch("import", saved(tmp_path, name, content), "-o", old, code=2).stderr
    assert message in stderr
    assert "Traceback" not in stderr
    assert old.read_text() == "kept"


def test_the_input_is_never_the_output(tmp_path):
    table = saved(tmp_path, "shapes.csv", TABLE)
    assert "would be overwritten" in without_torch("import", table, "-o", table, code=2).stderr
    assert table.read_text() == TABLE
