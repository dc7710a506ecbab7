"""The scripts under .ci/ miss no finding, and pick the right checks for a change."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest

from programs import BUILD, ROOT, run

touched = runpy.run_path(str(ROOT / ".ci/touched.py"))


@pytest.mark.parametrize("compiled", [("a.cpp", "b.cpp"), ("unity_0_cxx.cxx",)])
def test_a_joined_unit_gives_each_finding_at_its_own_line(compiled, need, tmp_path):
    need("clang-tidy-22")
    sources = {
        "a.cpp": "#include <cstddef>\nnamespace unused = std;\n",
        "b.cpp": "#include <cstddef>\n\ninline int read() {\n  const int* none = nullptr;\n  return *none;\n}\n",
    }
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    paths = [tmp_path / name for name in sources]
    (tmp_path / "unity_0_cxx.cxx").write_text("".join(f'#include "{path}"\n' for path in paths))
    commands = [{"file": str(tmp_path / n), "command": f"c++ -std=c++20 -o one.dir/{n}.o -c {n}"} for n in compiled]
    (tmp_path / "compile_commands.json").write_text(json.dumps(commands))

    tidy = (sys.executable, ROOT / ".ci/tidy.py", tmp_path)
    findings = [line for line in run(*tidy, *paths, code=1).stdout.splitlines() if ": error: " in line]
    assert [(line.split(":")[:2], line.partition("[")[2].partition(",")[0]) for line in findings] == [
        ([str(paths[0]), "2"], "misc-unused-alias-decls"),
        ([str(paths[1]), "5"], "clang-analyzer-core.NullDereference"),
    ]
    assert "c.cpp" in run(*tidy, tmp_path / "c.cpp", code=1).stderr


@pytest.mark.parametrize(
    ("file", "tests"),
    [
        ("docs/compare.md", []),
        ("kernels/gemm/gemm.cpp", []),
        ("bench/harness/plan/plan.cpp", ["tests/programs", "tests/released"]),
        ("bench/CMakeLists.txt", ["tests/package"]),
        ("tools/kernelmark/peers/torch/rope.py", ["tests/baselines", "tests/python/test_run.py"]),
        (
            "tools/kernelmark/report/page.py",
            ["tests/tools/test_report.py", "tests/tools/test_report_page.py", "tests/tools/test_breakdown.py"],
        ),
        ("tests/tools/test_slurm.py", ["tests/tools/test_slurm.py"]),
        ("tests/tools/test_deleted.py", []),
    ],
)
def test_a_change_picks_its_tests(file, tests):
    assert touched["tests_for"](file) == tests


def test_a_header_is_linted_through_its_own_source_or_else_one_that_includes_it():
    small, large = ROOT / "bench/harness/case.cpp", ROOT / "bench/harness/program.cpp"
    includes = [[source, ROOT / "bench/harness/program.h", ROOT / "bench/harness/op.h"] for source in (small, large)]
    assert touched["sources_for"]("bench/harness/program.h", includes) == ["bench/harness/program.cpp"]
    assert touched["sources_for"]("bench/harness/op.h", includes) == ["bench/harness/case.cpp"]
    assert touched["sources_for"]("kernels/common/ptx.cuh", includes) == []


def test_in_a_unity_build_a_header_belongs_to_the_source_that_first_read_it():
    files = [ROOT / name for name in ("build/unity_0_cxx.cxx", "stdc-predef.h", "a.cpp", "a.h", "b.cpp", "b.h", "c.h")]
    assert touched["by_source"](files) == [files[2:4], files[4:]]


def test_no_source_hides_a_constant_of_a_header():
    """In a unity build, the sources after it would silently get its value."""

    def constants(suffix):
        folders = ("kernels", "baselines", "bench", "tests/support", "tests/kernels", "tests/bench", "tests/baselines")
        paths = [path for folder in folders for path in (ROOT / folder).rglob(f"*{suffix}")]
        definition = re.compile(r"^(?:inline )?const(?:expr)? [^=({\n]*?\b(k[A-Z]\w*)", re.MULTILINE)
        return [(name, path.relative_to(ROOT)) for path in paths for name in definition.findall(path.read_text())]

    shared = {name for name, _ in constants(".h")}
    assert "kDTypes" in shared
    assert [f"{path}: {name}" for name, path in constants(".cpp") if name in shared] == []


def test_every_target_finds_cudas_headers_in_the_toolkit(need):
    """Where the compiler's own path has links to them, a target that lacks the toolkit builds all the same."""
    if not (BUILD / "build.ninja").exists():
        pytest.skip("not built with Ninja")
    lines = run(need("ninja"), "-C", BUILD, "-t", "deps").stdout.split()
    headers = {Path(line) for line in lines if line.endswith("/cuda_runtime_api.h")}
    assert headers
    assert [header for header in headers if header.is_symlink()] == []
