"""Case names: <op>/<model>/<role>/<dtype>/<axis:value>.../<impl>."""

import functools
import re
from enum import StrEnum
from typing import Any, NamedTuple

MANUAL_TIME = "/manual_time"
OURS = "kernelmark"
CUSTOM_MODEL = "custom"

# Up to this many tokens are a decode step. More are a prefill, unless a run asked for them with --batch.
MAX_DECODE_TOKENS = 256

# These change what a time means, and follow the axes in a name.
SETTINGS = ("cache", "timer", "power", "pdl", "device")

# In order of preference, for a case where no row has a speedup of exactly 1.
REFERENCES = ("cublaslt", "cub", "thrust", "loop")


class Origin(StrEnum):
    """Whose work a row measures."""

    OURS = "ours"
    USER = "user"
    BASELINE = "baseline"
    CEILING = "ceiling"  # It measures the card, not a kernel.

    @property
    def is_contender(self) -> bool:
        """Such rows are set against the baselines, and can fail a night."""
        return self in (Origin.OURS, Origin.USER)


# Files of release 0.1 say neither a row's origin nor how an op counts in a forward pass. These tables stand in for
# that, and so never grow.
_BASELINES = re.compile(r"cub|thrust|loop(_sparse|_bf16)?|splitk_atomic|gather|cublaslt(_\w+)?|torch(_\w+)?")
_CEILINGS = ("launch", "read", "write", "copy", "matmul")
OLDER_PASS_MEMBERSHIP: dict[str, dict[str, Any]] = {
    "attention_decode": {"counts_as": "attention"},
    "attention_prefill": {"counts_as": "attention"},
    "quantize": {"variant": "FP8", "variant_axis": "scaling", "not_with": ["format"]},
    "gemm_fp8": {"variant": "FP8", "variant_axis": "scaling", "replaces": "gemm"},
}
OLDER_PASS_OPS = ("rmsnorm", "gemm", "rope", "attention", "swiglu")
# Such a file may hold only baselines of the ops in OLDER_PASS_MEMBERSHIP. These compute something else than the op.
OLDER_BESIDE_FP8 = ("cublaslt_bf16", "loop_bf16")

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
    def origin(self) -> Origin:
        """As far as the name tells, for a row that does not say."""
        if self.op in _CEILINGS:
            return Origin.CEILING
        if _BASELINES.fullmatch(self.implementation):
            return Origin.BASELINE
        return Origin.OURS if self.implementation in (OURS, "tuned") else Origin.USER

    # Scripts written against release 0.1 use these two. The tools ask Row.origin.

    @property
    def is_ceiling(self) -> bool:
        return self.origin is Origin.CEILING

    @property
    def is_ours(self) -> bool:
        return self.origin.is_contender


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


def matches(regex: re.Pattern[str], name: str) -> bool:
    """A name is matched as files hold it, and as the console shows it."""
    return bool(regex.search(name) or regex.search(name.removesuffix(MANUAL_TIME)))


def spell(pairs: Pairs) -> str:
    return " ".join(f"{key}:{value}" for key, value in pairs)
