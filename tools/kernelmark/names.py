"""Case names: <op>/<model>/<role>/<dtype>/<axis:value>.../<impl>."""

import re
from dataclasses import dataclass

MANUAL_TIME = "/manual_time"
OURS = "kernelmark"
CUSTOM_MODEL = "custom"

# These change what a time means, and follow the axes in a name.
SETTINGS = ("cache", "timer", "power", "pdl", "device")

# In order of preference, for a case where no row has a speedup of exactly 1.
REFERENCES = ("cublaslt", "cub", "thrust", "loop")

# Any other implementation is the project's or its user's own.
_BASELINES = re.compile(r"cub|thrust|loop|cublaslt(_\w+)?|torch(_\w+)?")
_CEILINGS = ("launch", "read", "write", "copy", "matmul")

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class CaseName:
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


def parse(name: str) -> CaseName | None:
    """None for the name of some other Google Benchmark program."""
    parts = name.removesuffix(MANUAL_TIME).split("/")
    if len(parts) < 5 or ":" in parts[3] or not all(":" in part for part in parts[4:-1]):
        return None
    pairs = [(key, value) for key, _, value in (part.partition(":") for part in parts[4:-1])]
    return CaseName(
        op=parts[0],
        model=parts[1],
        role=parts[2],
        dtype=parts[3],
        axes=tuple(pair for pair in pairs if pair[0] not in SETTINGS),
        settings=tuple(pair for pair in pairs if pair[0] in SETTINGS),
        implementation=parts[-1],
    )


def case_of(name: str) -> str:
    """The name without its implementation, which the rows of one case share."""
    return name.removesuffix(MANUAL_TIME).rpartition("/")[0]


def spell(pairs: Pairs) -> str:
    return " ".join(f"{key}:{value}" for key, value in pairs)
