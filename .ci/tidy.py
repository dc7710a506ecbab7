#!/usr/bin/env python3
"""Runs clang-tidy on C++ sources, those of one CMake target together.

Most of clang-tidy's time goes into the headers, which a target's files share. So they are joined into one translation
unit. They are pasted and not included, because the analyzer and some checks look only at the main file. Two files of a
target must therefore not define the same private name.
"""

import argparse
import bisect
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Older releases also search the system's headers, which doubles the time.
_CLANG_TIDY = "clang-tidy-22"

# GCC's own flags, __COUNTER__, and what libstdc++ 12 itself uses in std::stable_sort.
_FALSE_ALARMS = ("-Wno-unknown-warning-option", "-Wno-c2y-extensions", "-Wno-deprecated-declarations")

# How many states the analyzer explores in one function. The second is its own default, and takes five times as long.
_USUAL_NODES, _DEEP_NODES = 30_000, 225_000
_TEST_NODES = 10_000  # Every assertion forks the path, so a test spends whatever it is given.


@dataclass(frozen=True)
class Unit:
    path: Path
    sources: list[Path]
    flags: tuple[str, ...]

    @property
    def usual_nodes(self) -> int:
        return _TEST_NODES if self.sources[0].is_relative_to(ROOT / "tests") else _USUAL_NODES

    def lint(self, analyzer_nodes: int) -> str:
        """The findings, at their places in the sources. Empty if there are none."""
        starts = self._write()
        command = [_CLANG_TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(self.path), "--", *self.flags]
        command += [*_FALSE_ALARMS, "-Xclang", "-analyzer-config", "-Xclang", f"max-nodes={analyzer_nodes}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)

        def place(match: re.Match[str]) -> str:
            index = bisect.bisect_left(starts, int(match[1])) - 1
            return f"{self.sources[index]}:{int(match[1]) - starts[index]}"

        if done.returncode == 0:
            return ""
        findings = re.sub(rf"{re.escape(str(self.path))}:(\d+)", place, done.stdout)
        return findings or f"clang-tidy failed on {self.path}:\n{done.stderr}"

    def _write(self) -> list[int]:
        """Returns how many lines precede each source."""
        lines: list[str] = []
        starts = []
        for source in self.sources:
            starts.append(len(lines))
            included = {line for line in lines if line.startswith("#include")}
            lines += ["" if line in included else line for line in source.read_text().splitlines()]
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_text("\n".join(lines) + "\n")
        return starts


def members_of(compiled: Path) -> list[Path]:
    """CMake's unity sources end in .cxx, and only include others."""
    if compiled.suffix != ".cxx":
        return [compiled]
    return [Path(name) for name in re.findall(r'^#include "(.+)"', compiled.read_text(), re.MULTILINE)]


def units(build: Path, sources: set[Path]) -> list[Unit]:
    """The largest first, so that the cores finish together."""
    groups: dict[tuple[str, tuple[str, ...]], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for source in sources.intersection(members_of(Path(entry["file"]))):
            _compiler, *flags, _o, output, _c, _source = shlex.split(entry["command"])
            target = next(part for part in Path(output).parts if part.endswith(".dir")).removesuffix(".dir")
            groups[target, tuple(flags)].append(source)
    if unbuilt := sources.difference(*groups.values()):
        sys.exit(f"no target in {build} compiles {', '.join(map(str, sorted(unbuilt)))}")
    found = [
        Unit(build / "tidy" / f"{target}.{number}.cpp", sorted(files), flags)
        for number, ((target, flags), files) in enumerate(groups.items())
    ]
    return sorted(found, key=lambda unit: -sum(source.stat().st_size for source in unit.sources))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder that was configured with the tests")
    parser.add_argument("sources", type=Path, nargs="*")
    parser.add_argument("--deep", action="store_true", help="give the analyzer its full budget")
    options = parser.parse_args()
    chosen = units(options.build.resolve(), {source.resolve() for source in options.sources})
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        findings = "".join(pool.map(lambda unit: unit.lint(_DEEP_NODES if options.deep else unit.usual_nodes), chosen))
    sys.stdout.write(findings)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
