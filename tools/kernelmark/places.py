"""Where the compiled parts lie: in a wheel, in a checkout's build folder, or under an installed prefix."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE.parent.parent  # A checkout, or <prefix>/share/kernelmark.


def programs() -> Path:
    """The folder of the bench_* programs."""
    if named := os.environ.get("KERNELMARK_BUILD_DIR"):
        return Path(named)
    if (_PACKAGE / "bin").is_dir():
        return _PACKAGE / "bin"
    return _ROOT / "build" if (_ROOT / "CMakeLists.txt").exists() else _ROOT.parent.parent / "bin"
