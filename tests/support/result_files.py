"""Result files for the tools' tests: recorded on an H100, or made up to hit an edge."""

import gzip
import json
import zlib
from pathlib import Path

from programs import JSON, PROGRAMS, ROOT, run

BREAKDOWN = ROOT / "tools" / "breakdown"
COMPARE = ROOT / "tools" / "compare.py"
REPORT = ROOT / "tools" / "report.py"
NIGHTLY = ROOT / "tools" / "nightly"

HOSTILE = '=cmd|"<img src=x onerror=alert(1)></script></td>&amp;]]>`*[a](http:b)*@all $\\frac$ \x1b[31m\x00\ud800\n_'


def recorded(night, program="bench_rmsnorm"):
    return json.loads(gzip.decompress((ROOT / "tests" / "data" / night / f"{program}.json.gz").read_bytes()))


def recorded_night(night, folder):
    for program in ("bench_ceilings", "bench_rmsnorm"):
        save(folder / night / f"{program}.json", recorded(night, program))
    return folder / night


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content))
    return path


def name(rows=1, implementation="kernelmark", op="rmsnorm"):
    return f"{op}/custom/case/bf16/rows:{rows}/cols:8/{implementation}/manual_time"


def row(row_name, *microseconds, **fields):
    """An entry for each repetition."""
    common = {"name": row_name, "run_name": row_name, "run_type": "iteration", "time_unit": "ns"}
    return [common | {"real_time": 1e3 * time, "cpu_time": 1e3 * time} | fields for time in microseconds]


def failed(row_name, message="wrong"):
    return row(row_name, 0, error_occurred=True, error_message=message)


def document(*rows, **context):
    defaults = {"gpu_name": "H100", "date": "2026-01-01T00:00:00+00:00", "git_commit": "a" * 40}
    return {"context": defaults | context, "benchmarks": [entry for entries in rows for entry in entries]}


def made_up_run(folder, *flags):
    """What the programs would write on a GPU, with times that follow from each case's bytes and FLOPs."""
    for program in PROGRAMS:
        planned = json.loads(run(program, *flags, "--plan", JSON).stdout)
        rows = [_made_up_row(case) for case in planned["cases"]]
        save(folder / f"{program.name}.json", document(*rows, **planned["context"], pin_bytes_per_second=3.35e12))
    return folder


def _made_up_row(case):
    floor = 1.3 + max(case["bytes"] / 3.2e6, case["flops"] / 8e8)
    time = floor * (1.01 + zlib.crc32(case["name"].encode()) % 1000 / 5000) * (1 if case["origin"] == "ours" else 1.3)
    counters = {"GB/s": case["bytes"] / time / 1e3, "TFLOPs": case["flops"] / time / 1e6, "sol": floor / time}
    counters |= {"p20_us": 0.99 * time, "p80_us": 1.01 * time, "memory_MB": case["memory_bytes"] / 1e6}
    counters |= {"speedup": 1.4 * floor / time, "rel_err": 1.7e-3, "calls": case["calls"], "origin": case["origin"]}
    return row(f"{case['name']}/manual_time", time, **counters)
