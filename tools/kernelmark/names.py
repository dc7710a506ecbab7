"""Case names: <op>/<model>/<role>/<dtype>/<axis:value>.../<impl>."""

import functools
import re
from typing import NamedTuple

MANUAL_TIME = "/manual_time"
OURS = "kernelmark"
CUSTOM_MODEL = "custom"

# These change what a time means, and follow the axes in a name.
SETTINGS = ("cache", "timer", "power", "pdl", "device")

# In order of preference, for a case where no row has a speedup of exactly 1.
REFERENCES = ("cublaslt", "cub", "thrust", "loop")

# Any other implementation is the project's or its user's own.
_BASELINES = re.compile(r"cub|thrust|loop(_sparse|_bf16)?|splitk_atomic|gather|cublaslt(_\w+)?|torch(_\w+)?")
_CEILINGS = ("launch", "read", "write", "copy", "matmul")

Pairs = tuple[tuple[str, str], ...]


class CaseName(NamedTuple):
    op: str
    model: str
    role: str
    dtype: str
    axes: Pairs
    settings: Pairs
    implementation: str

    @property
    def is_ceiling(self) -> bool:
        """It measures the card, not a kernel."""
        return self.op in _CEILINGS

    @property
    def is_ours(self) -> bool:
        return not self.is_ceiling and not _BASELINES.fullmatch(self.implementation)


@functools.cache
def parse(name: str) -> CaseName | None:
    """None for the name of some other Google Benchmark program."""
    parts = name.removesuffix(MANUAL_TIME).split("/")
    if len(parts) < 5 or ":" in parts[3]:
        return None
    axes: list[tuple[str, str]] = []
    settings: list[tuple[str, str]] = []
    for part in parts[4:-1]:
        key, colon, value = part.partition(":")
        if not colon:
            return None
        (settings if key in SETTINGS else axes).append((key, value))
    return CaseName(parts[0], parts[1], parts[2], parts[3], tuple(axes), tuple(settings), parts[-1])


def case_of(name: str) -> str:
    """The name without its implementation, which the rows of one case share."""
    return name.removesuffix(MANUAL_TIME).rpartition("/")[0]


def spell(pairs: Pairs) -> str:
    return " ".join(f"{key}:{value}" for key, value in pairs)
