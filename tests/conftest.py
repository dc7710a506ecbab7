import functools
import os
import subprocess

import pytest

from programs import CEILINGS


@functools.cache
def has_gpu():
    probe = subprocess.run([CEILINGS, "--benchmark_filter=^launch", "--once"], capture_output=True, check=False)
    return probe.returncode != 3


@pytest.fixture
def gpu():
    if not has_gpu():
        assert os.environ.get("KERNELMARK_REQUIRE_GPU") != "1", "no GPU, and KERNELMARK_REQUIRE_GPU=1"
        pytest.skip("no GPU")


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    """The flag that picks each kind of device in turn."""
    if request.param == "gpu":
        request.getfixturevalue("gpu")
    return "--device=cpu" if request.param == "cpu" else "--device=0"
