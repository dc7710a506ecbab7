"""CPack's archive, unpacked and then moved, is all that a user needs."""

import filecmp
import json
import os
import re
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from consumer import BENCHMARK_DEPENDENCIES, EXAMPLES, PATIENCE, build, cmake, copy_example, without
from programs import BUILD, JSON, PROGRAMS, QUICK, RELEASED, RMSNORM, ROOT, by_implementation, names, results, run
from torch_baseline import PYTHON, plan_of

CASE = "--case=rows:9/cols:264"
TOOLS = ("breakdown", "compare", "report", "nightly")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, timeout=PATIENCE)
    (archive,) = folder.glob("kernelmark-*.tar.gz")
    with tarfile.open(archive) as contents:
        contents.extraction_filter = getattr(tarfile, "data_filter", None)
        contents.extractall(folder / "unpacked")
    (unpacked,) = (folder / "unpacked").iterdir()
    return unpacked.rename(tmp_path_factory.mktemp("elsewhere") / "moved prefix")


@pytest.fixture(scope="module")
def built(prefix, tmp_path_factory):
    """By each example's name, its build folder. `wrong` is custom_kernel with each row's last element left unscaled."""
    folder = tmp_path_factory.mktemp("examples")
    sources = {name: copy_example(name, folder, prefix / "share/kernelmark/examples") for name in EXAMPLES}
    sources["wrong"] = copy_example("custom_kernel", folder / "wrong")
    kernel = sources["wrong"] / "my_rmsnorm.cu"
    kernel.write_text(kernel.read_text().replace("x(col) * scale", "x(col) * (col == a.cols - 1 ? 1 : scale)"))

    def build_one(name):
        hidden = BENCHMARK_DEPENDENCIES if name == "use_kernels" else ("CLI11", "Eigen3", "nlohmann_json")
        return build(sources[name], f"-DCMAKE_PREFIX_PATH={prefix}", *without(*hidden))

    with ThreadPoolExecutor() as pool:
        return dict(zip(sources, pool.map(build_one, sources), strict=True))


def test_it_holds_every_program_and_config_and_no_path_of_this_machine(prefix):
    assert {program.name for program in PROGRAMS} | {"tune_replay"} <= {path.name for path in prefix.glob("bin/*")}
    for config in ROOT.glob("configs/**/*.yaml"):
        assert (prefix / "share/kernelmark" / config.relative_to(ROOT)).read_text() == config.read_text()
    assert "Apache License" in (prefix / "share/kernelmark/LICENSE").read_text()
    assert not list(prefix.glob("**/__pycache__"))
    for script in prefix.glob("lib*/**/*.cmake"):
        assert str(ROOT) not in script.read_text()
        assert str(BUILD) not in script.read_text()


def test_the_programs_and_tools_work_away_from_the_checkout(prefix, tmp_path):
    def installed(name, *arguments):
        python = [sys.executable] if name.startswith("kernelmark-") else []
        environment = {key: value for key, value in os.environ.items() if key != "KERNELMARK_BUILD_DIR"}
        return run(
            "env", "-i", *map("=".join, environment.items()), *python, prefix / "bin" / name, *arguments, cwd=tmp_path
        )

    installed("bench_rmsnorm", "--device=cpu", "--suite=smoke", QUICK, "--benchmark_out=a.json")
    assert "rmsnorm" in installed("kernelmark-compare", "benchmarks", "a.json", "a.json").stdout
    installed("kernelmark-report", "a.json")
    assert "add_rmsnorm" in (tmp_path / "report.html").read_text()
    installed("kernelmark-nightly", "--device=cpu", "--repetitions=1", "--suite=smoke", "--", QUICK)
    assert list(tmp_path.glob("history/**/bench_rmsnorm*.json"))

    version = installed("bench_rmsnorm", "--version").stdout.partition(" (")[0]
    assert re.fullmatch(r"kernelmark \d+\.\d+\.\d+", version)
    assert [installed(f"kernelmark-{tool}", "--version").stdout.strip() for tool in TOOLS] == [version] * len(TOOLS)


@pytest.mark.usefixtures("pytorch")
def test_so_does_the_pytorch_baseline(prefix, tmp_path):
    plan = plan_of(prefix / "bin/bench_swiglu", CASE, "--device=cpu")
    done = run(
        PYTHON, prefix / "bin/kernelmark-pytorch", "-", JSON, "--benchmark_filter=/torch/", input=plan, cwd=tmp_path
    )
    assert json.loads(done.stdout)["benchmarks"][0]["real_time"] > 0


def test_a_custom_kernel_gets_every_flag_and_case(built):
    mine = built["custom_kernel"] / "bench_mine"
    assert set(re.findall(r"--\w+", run(mine, "--help").stdout)) == set(
        re.findall(r"--\w+", run(RMSNORM, "--help").stdout)
    )
    ours = names(RMSNORM, "--benchmark_filter=^rmsnorm/.*/kernelmark/")
    assert names(mine, "--benchmark_filter=/mine/") == [name.replace("/kernelmark", "/mine") for name in ours]
    assert results(mine, CASE, "--device=cpu")["benchmarks"][0]["real_time"] > 0


@pytest.mark.usefixtures("gpu")
def test_a_custom_kernel_stands_beside_the_others_and_a_wrong_one_is_told_where(built):
    flags = (CASE, "--dtype=fp16,bf16,fp32", "--benchmark_filter=^rmsnorm/")
    rows = by_implementation(results(built["custom_kernel"] / "bench_mine", *flags)["benchmarks"])
    assert list(rows) == ["kernelmark", "cub", "thrust", "mine"]
    assert rows["mine"]["speedup"] > 0
    wrong = by_implementation(results(built["wrong"] / "bench_mine", *flags, code=1)["benchmarks"])["mine"]
    actual, expected = re.match(r"y\[0, 263\] is (\S+), expected (\S+) ", wrong["error_message"]).groups()
    assert abs(float(actual)) < abs(float(expected))
    assert wrong["real_time"] == 0


def test_a_custom_family_runs_the_models_shapes_and_reaches_the_tools(built, device, tmp_path):
    out = tmp_path / "layernorm.json"
    flags = (
        "--model=qwen2.5_0.5b",
        "--tokens=1,16",
        "--dtype=fp16,bf16,fp32",
        device,
        QUICK,
        JSON,
        f"--benchmark_out={out}",
    )
    rows = json.loads(run(built["custom_family"] / "bench_layernorm", *flags).stdout)["benchmarks"]
    assert len(rows) == 6
    assert rows[0]["name"].startswith("layernorm/qwen2.5_0.5b/hidden/fp16/tokens:1/rows:1/cols:896/")
    assert all(0 < row["rel_err"] < 4e-3 and row["sol"] > 0 for row in rows)
    run(sys.executable, ROOT / "tools/report.py", out, "--output", tmp_path / "report.html")
    assert "layernorm" in (tmp_path / "report.html").read_text()


def test_the_kernels_link_nothing_but_the_cuda_runtime(built):
    libraries = run("ldd", built["use_kernels"] / "use_kernels").stdout
    assert "libstdc++" in libraries
    assert not re.search("benchmark|fmt|yaml|cublas|libcuda", libraries)


@pytest.mark.usefixtures("gpu")
def test_an_ordinary_program_calls_the_kernels_with_or_without_a_config(built):
    program = built["use_kernels"] / "use_kernels"
    config = "kernel:0/tile_m:4/tile_n:8/tile_k:128/warps:{}/split:1/cluster_m:1/cluster_n:1/band:0"
    assert run(program).stdout == run(program, config.format(2)).stdout
    assert "gemm: invalid configuration" in run(program, config.format(99), code=1).stderr


def test_it_holds_all_that_release_0_1_installed(prefix):
    released = json.loads((RELEASED / "interface.json").read_text())
    assert [file for file in released["files"] if not (prefix / file).exists()] == []
    scripts = "".join(script.read_text() for script in prefix.glob("lib*/cmake/kernelmark/*.cmake"))
    assert set(released["targets"]) <= set(re.findall(r"add_library\((kernelmark::\w+)", scripts))


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_of_release_0_1_build_and_run(name, prefix, built, tmp_path):
    """One that has not changed since is built already."""
    source = copy_example(name, tmp_path, RELEASED / "examples")
    files = [file.name for file in source.iterdir()]
    unchanged = filecmp.cmpfiles(source, built[name].parent, files, shallow=False)[0] == files
    folder = built[name] if unchanged else build(source, f"-DCMAKE_PREFIX_PATH={prefix}")
    (program,) = (file for file in folder.iterdir() if file.is_file() and os.access(file, os.X_OK))
    if program.name.startswith("bench_"):
        assert results(program, "--suite=smoke", CASE, "--device=cpu")["benchmarks"][0]["real_time"] > 0


def test_a_missing_dependency_is_named(prefix, tmp_path):
    source = copy_example("custom_kernel", tmp_path)
    done = cmake("-S", source, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}", *without("fmt"), code=1)
    assert "kernelmark's benchmarks need these packages: fmt" in done.stderr
