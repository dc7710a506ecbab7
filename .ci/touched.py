#!/usr/bin/env python3
"""Prints what `.ci/run --quick` checks after a change: .cpp files to lint, and pytest files and folders to run."""

import argparse
import fnmatch
import itertools
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The first pattern that a changed file matches gives its tests. The GoogleTests always run, and cover kernels/.
TESTS = {
    "*.md": [],
    "*CMake*": ["tests/package"],
    "cmake/*": ["tests/package"],
    "examples/*.py": ["tests/python/test_examples.py"],
    "examples/*": ["tests/package/test_install.py"],
    "baselines/*.py": ["tests/baselines"],
    "baselines/*": ["tests/programs"],
    "bench/python/*": ["tests/python", "tests/baselines"],
    "bench/*model*": ["tests/models", "tests/programs", "tests/released"],
    "bench/*": ["tests/programs", "tests/released"],
    "configs/*": ["tests/models", "tests/programs", "tests/released"],
    "tools/kernelmark/ops/*": ["tests/python/test_ops.py"],
    "tools/kernelmark/peers/*": ["tests/baselines", "tests/python/test_run.py"],
    "tools/kernelmark/pytorch/*": ["tests/baselines", "tests/python"],
    "tools/kernelmark/run/*": ["tests/baselines", "tests/python"],
    "tools/kernelmark/workload/*": ["tests/python/test_import.py"],
    "tools/*compare*": ["tests/tools/test_compare*.py", "tests/tools/test_nightly.py"],
    "tools/*breakdown*": ["tests/tools/test_breakdown.py", "tests/tools/test_report*.py"],
    "tools/*report*": ["tests/tools/test_report*.py", "tests/tools/test_breakdown.py"],
    "tools/*nightly*": ["tests/tools/test_nightly.py", "tests/tools/test_slurm.py"],
    "tools/*.py": ["tests/tools", "tests/released", "tests/python"],
    ".ci/*": ["tests/ci"],
    "tests/data/*": ["tests/tools"],
    "tests/released/*": ["tests/released"],
    "tests/models/*": ["tests/models"],
    "tests/programs/*.cpp": ["tests/programs"],
    "tests/baselines/*.py": ["tests/baselines"],
    "tests/python/*.py": ["tests/python"],
    "tests/*.py": ["tests/programs", "tests/tools/test_compare*.py"],
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def changed_files(since: str | None) -> list[str]:
    """Deleted ones too."""
    listed = output_of("git", "diff", "--name-only", "-z", since or "HEAD", "--")
    listed += output_of("git", "ls-files", "-z", "--others", "--exclude-standard")
    if not listed and since is None:
        listed = output_of("git", "show", "--name-only", "--format=", "-z")
    return [name for name in listed.split("\0") if name]


def tests_for(file: str) -> list[str]:
    is_test = fnmatch.fnmatch(file, "tests/*/test_*.py")
    patterns = [file] if is_test else next((tests for key, tests in TESTS.items() if fnmatch.fnmatch(file, key)), [])
    return [str(path.relative_to(ROOT)) for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def sources_for(file: str, includes: list[list[Path]]) -> list[str]:
    """A header is linted through one source that includes it, its own if it has one."""
    path = ROOT / file
    if path.suffix not in (".cpp", ".h", ".cuh"):
        return []
    users = [files[0] for files in includes if path in files or path.with_suffix(".cpp") == files[0]]
    chosen = min(users, key=lambda source: (source.stem != path.stem, source.stat().st_size), default=None)
    return [str(chosen.relative_to(ROOT))] if chosen else []


def by_source(files: list[Path]) -> list[list[Path]]:
    """Cuts what one compiler read, in its order, before each .cpp file. A unity build has several."""
    starts = [index for index, file in enumerate(files) if file.suffix == ".cpp"]
    return [files[start:end] for start, end in itertools.pairwise([*starts, len(files)])]


def includes_in(build: Path) -> list[list[Path]]:
    """For each .cpp file of the tree that Ninja has compiled: itself, then the headers that it was first to read."""
    records = output_of("ninja", "-C", build, "-t", "deps").split("\n\n")
    lists = [[Path(line.strip()) for line in record.strip().splitlines()[1:]] for record in records]
    own = [files for read in lists for files in by_source(read) if files[0].is_relative_to(ROOT)]
    return [files for files in own if not files[0].is_relative_to(build) and files[0].exists()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("since", nargs="?", help="default: the uncommitted changes, or else the last commit")
    options = parser.parse_args()
    includes = includes_in(options.build.resolve())
    found = {each for file in changed_files(options.since) for each in sources_for(file, includes) + tests_for(file)}
    print(*sorted(each for each in found if each.endswith(".cpp") or str(Path(each).parent) not in found), sep="\n")


if __name__ == "__main__":
    main()
