"""Runs the built programs as a user would."""

import json
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KERNELMARK_BUILD_DIR", ROOT / "build")).resolve()
os.environ["KERNELMARK_BUILD_DIR"] = str(BUILD)  # For the package, in whatever folder a test runs it.
RMSNORM = BUILD / "bench_rmsnorm"
GEMM = BUILD / "bench_gemm"
SOFTMAX = BUILD / "bench_softmax"
ROPE = BUILD / "bench_rope"
SWIGLU = BUILD / "bench_swiglu"
SPARSE_GEMV = BUILD / "bench_sparse_gemv"
FP8 = BUILD / "bench_fp8"
ATTENTION = BUILD / "bench_attention"
MOE = BUILD / "bench_moe"
W4A16 = BUILD / "bench_w4a16"
DELTA_NET = BUILD / "bench_delta_net"
LOGITS = BUILD / "bench_logits"
FUSED = BUILD / "bench_fused"
STEP = BUILD / "bench_step"
CEILINGS = BUILD / "bench_ceilings"
TUNE_REPLAY = BUILD / "tune_replay"
FAULTY = BUILD / "tests" / "bench_faulty"
FAULTY_FP8 = BUILD / "tests" / "faulty_fp8"
FAULTY_W4A16 = BUILD / "tests" / "faulty_w4a16"
FAULTY_ATTENTION = BUILD / "tests" / "faulty_attention"
RELEASED = ROOT / "tests" / "released" / "0.1"
PROGRAMS = sorted(BUILD.glob("bench_*"))

# Of the smoke suite, the rows whose reference does not round so.
ROUNDS_TO_E4M3 = re.compile("^moe/.*weights:fp8|^rope_cache/.*kv:fp8|^add_rmsnorm_quantize/")

QUICK = "--benchmark_min_time=0"
JSON = "--benchmark_format=json"
COUNTERS = {"GB/s", "TFLOPs", "speedup", "sol", "p20_us", "p50_us", "p80_us", "p90_us"}
COUNTERS |= {"max_abs_err", "rel_err", "cosine", "memory_MB", "sm_mhz", "calls", "unsteady", "bytes_per_second"}


def run(program, *arguments, code=0, env=None, timeout=300, **options):
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run(
        [program, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        timeout=timeout,
        env=os.environ | (env or {}),
        check=False,
        **options,
    )
    assert result.returncode == code, result.stderr or result.stdout
    return result


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def results(program, *arguments, code=0):
    return strict_json(run(program, *arguments, QUICK, JSON, code=code).stdout)


def by_implementation(rows):
    return {row["run_name"].split("/")[-2]: row for row in rows}


def plan(program, *arguments, **options):
    return strict_json(run(program, *arguments, "--plan", JSON, **options).stdout)["cases"]


def names(program, *arguments, **options):
    return [case["name"] for case in plan(program, *arguments, **options)]


def describe(model, *arguments, **options):
    (described,) = strict_json(run(GEMM, f"--model={model}", *arguments, "--describe", JSON, **options).stdout)[
        "models"
    ]
    return described
