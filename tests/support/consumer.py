"""Builds the examples outside the tree, as a user's own project would."""

import os
import shutil

from programs import ROOT, run

EXAMPLES = ("custom_kernel", "custom_family", "use_kernels")
PATIENCE = 3000


def cmake(*arguments, code=0):
    return run("cmake", *map(str, arguments), code=code, timeout=PATIENCE)


def build(source, *flags):
    """Returns the build folder."""
    folder = source / "build"
    cmake("-S", source, "-B", folder, "-G", "Ninja", *flags)
    cmake("--build", folder, "--parallel", os.cpu_count())
    return folder


def copy_example(name, folder, examples=ROOT / "examples"):
    return shutil.copytree(examples / name, folder / name)


def without(*packages):
    """Flags that hide them from find_package."""
    return [f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON" for package in packages]


BENCHMARK_DEPENDENCIES = ("benchmark", "CLI11", "Eigen3", "fmt", "nlohmann_json", "yaml-cpp")
