"""How CMake configures the project: alone, and through FetchContent from a git URL."""

import os
import re
import shutil

import pytest

from consumer import BENCHMARK_DEPENDENCIES, EXAMPLES, PATIENCE, build, cmake, copy_example, without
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


@pytest.mark.parametrize(
    ("asked", "built"),
    [("90", "90a-real;90-virtual"), ("80;90-real", "80;90a-real"), ("86", "86")],
)
def test_alone_it_gives_hopper_wgmma_too(asked, built, tmp_path):
    shown = cmake("-S", ROOT, "-B", tmp_path, "-DKERNELMARK_KERNELS_ONLY=ON", f"-DCMAKE_CUDA_ARCHITECTURES={asked}")
    assert f"building for CUDA architectures {built}\n" in shown.stdout


def test_an_older_cuda_is_refused_by_name(tmp_path):
    flags = ("-S", ROOT, "-B", tmp_path / "build", "-DKERNELMARK_KERNELS_ONLY=ON")
    cmake(*flags)
    (found,) = tmp_path.glob("build/CMakeFiles/*/CMakeCUDACompiler.cmake")
    found.write_text(found.read_text() + "set(CMAKE_CUDA_COMPILER_VERSION 12.2.140)\n")
    assert "needs CUDA 12.4 or later" in cmake(*flags, code=1).stderr


def test_native_builds_what_no_choice_would(tmp_path):
    def chosen(folder, *flags):
        shown = cmake("-S", ROOT, "-B", tmp_path / folder, "-DKERNELMARK_KERNELS_ONLY=ON", *flags).stdout
        return re.search("building for CUDA architectures (.*)", shown)[1]

    assert chosen("native", "-DCMAKE_CUDA_ARCHITECTURES=native") == chosen("default")


def test_the_examples_own_sources_compile_and_would_link_only_their_family(url, tmp_path):
    source, folder = project(tmp_path, url, "CXX CUDA", EXAMPLES), tmp_path / "build"
    cmake("-S", source, "-B", folder, "-G", "Ninja", "-DCMAKE_CUDA_ARCHITECTURES=80")
    commands = run("ninja", "-C", folder, "-t", "commands").stdout
    assert "ops/rmsnorm.cu" in commands
    assert "ops/gemm.cpp" not in commands
    own = re.findall(rf"-o ((?:{'|'.join(EXAMPLES)})/\S+\.o)", commands)
    assert len(own) == len(EXAMPLES)
    run("ninja", "-C", folder, *own, timeout=PATIENCE)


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
    assert not list(folder.glob("**/ops/gemm*.o"))
