import fcntl
import functools
import os
import shutil
import subprocess

import pytest

from programs import CEILINGS
from torch_baseline import PYTHON


@functools.cache
def has_gpu():
    probe = subprocess.run([CEILINGS, "--benchmark_filter=^launch", "--once"], capture_output=True, check=False)
    return probe.returncode != 3


@pytest.fixture
def gpu(request):
    """Tests in several processes share the card, except those that compare times."""
    if not has_gpu():
        assert os.environ.get("KERNELMARK_REQUIRE_GPU") != "1", "no GPU, and KERNELMARK_REQUIRE_GPU=1"
        pytest.skip("no GPU")
    with CEILINGS.open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("compares_times") else fcntl.LOCK_SH)
        yield


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    """The flag that picks each kind of device in turn."""
    if request.param == "gpu":
        request.getfixturevalue("gpu")
    return "--device=cpu" if request.param == "cpu" else "--device=0"


@pytest.fixture(scope="session")
def need():
    """Finds a program that only some tests use. CI has them all."""

    def find(program):
        path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
        if path is None:
            assert os.environ.get("KERNELMARK_REQUIRE_TOOLS") != "1", f"no {program}, and KERNELMARK_REQUIRE_TOOLS=1"
            pytest.skip(f"no {program}")
        return path

    return find


def need_module(name):
    probe = f"import importlib.util as u; raise SystemExit(u.find_spec('{name}') is None)"
    if subprocess.run([PYTHON, "-c", probe], check=False).returncode != 0:
        assert os.environ.get("KERNELMARK_REQUIRE_TOOLS") != "1", f"no {name}, and KERNELMARK_REQUIRE_TOOLS=1"
        pytest.skip(f"no {name}")


@pytest.fixture(scope="session")
def pytorch():
    need_module("torch")


@pytest.fixture(scope="session")
def transformers(pytorch):
    need_module("transformers")
