"""FetchContent from a git URL gives the examples the targets that find_package does."""

import os
import re
import shutil

import pytest

from consumer import BENCHMARK_DEPENDENCIES, EXAMPLES, build, cmake, copy_example, without
from programs import ROOT, names, results, run

PARTS = ("CMakeLists.txt", "baselines", "bench", "cmake", "configs", "kernels")


@pytest.fixture(scope="module")
def url(need, tmp_path_factory):
    """Of a repository that holds the tree as it is now, committed or not."""
    repository = tmp_path_factory.mktemp("repository")
    for part in PARTS:
        (shutil.copytree if (ROOT / part).is_dir() else shutil.copy)(ROOT / part, repository / part)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init", "--initial-branch=main"], ["add", "."], [*identity, "commit", "--message=All"]):
        run(need("git"), *arguments, cwd=repository)
    return repository.as_uri()


def project(folder, url, languages, examples):
    for name in examples:
        copy_example(name, folder)
    lines = [
        "cmake_minimum_required(VERSION 3.25)",
        f"project(consumer LANGUAGES {languages})",
        "include(FetchContent)",
        f"FetchContent_Declare(kernelmark GIT_REPOSITORY {url} GIT_TAG main OVERRIDE_FIND_PACKAGE)",
        "FetchContent_MakeAvailable(kernelmark)",
        *(f"add_subdirectory({name})" for name in examples),
    ]
    (folder / "CMakeLists.txt").write_text("\n".join(lines) + "\n")
    return folder


def test_the_kernels_need_neither_the_benchmarks_libraries_nor_cuda_as_a_language(url, tmp_path):
    source, folder = project(tmp_path, url, "CXX", ["use_kernels"]), tmp_path / "build"
    shown = cmake("-S", source, "-B", folder, "-G", "Ninja", *without(*BENCHMARK_DEPENDENCIES)).stdout
    assert "Only kernelmark::kernels is available" in shown
    commands = run("ninja", "-C", folder, "-t", "commands").stdout
    assert "libkernelmark_kernels.a" in commands
    assert "harness" not in commands


@pytest.mark.parametrize(("theirs", "ours"), [("75;86", "86"), ("90", "90a-real;90-virtual")])
def test_it_builds_for_those_of_the_projects_gpus_that_it_can_serve(theirs, ours, url, tmp_path):
    source = project(tmp_path, url, "CXX CUDA", [])
    shown = cmake("-S", source, "-B", tmp_path / "build", f"-DCMAKE_CUDA_ARCHITECTURES={theirs}").stdout
    assert f"building for CUDA architectures {ours}\n" in shown
    assert re.search(f"^CMAKE_CUDA_ARCHITECTURES:.*={theirs}$", (tmp_path / "build/CMakeCache.txt").read_text(), re.M)


@pytest.mark.skipif(
    os.environ.get("KERNELMARK_SLOW_TESTS") != "1", reason="KERNELMARK_SLOW_TESTS=1 builds it all again"
)
def test_every_example_builds_and_runs(url, tmp_path):
    folder = build(project(tmp_path, url, "CXX CUDA", EXAMPLES), "-DCMAKE_CUDA_ARCHITECTURES=80")
    case = "--case=rows:9/cols:264"
    assert "rmsnorm/custom/case/bf16/rows:9/cols:264/mine" in names(folder / "custom_kernel/bench_mine", case)
    for program in ("custom_kernel/bench_mine", "custom_family/bench_layernorm"):
        assert results(folder / program, case, "--device=cpu")["benchmarks"][0]["real_time"] > 0
    assert (folder / "use_kernels/use_kernels").is_file()
    assert not list(folder.glob("**/bench_gemm*.o"))
