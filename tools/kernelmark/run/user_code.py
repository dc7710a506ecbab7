"""Imports what the command line names of a user's code."""

import importlib
import importlib.util
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from kernelmark.tool import ToolError

_IMPL = re.compile(r"(?P<name>[A-Za-z0-9._-]+)=(?P<module>.+):(?P<function>[\w.]+)")


class NamedFunction(NamedTuple):
    name: str
    function: Callable[..., Any]
    file: str | None  # Of its module.


def import_pytorch(for_what: str) -> None:
    if importlib.util.find_spec("torch") is None:
        raise ToolError(f"{for_what} needs PyTorch: run `pip install torch`")
    importlib.import_module("torch")


def describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def load_module(text: str, place: str) -> ModuleType:
    """`text` is the path of a .py file, or a module that is found from the working folder."""
    path = Path(text).expanduser()
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise ToolError(f"{place}: no such file")
    sys.path.insert(0, str(path.parent.resolve() if is_file else Path.cwd()))
    try:
        return _import_file(path.resolve()) if is_file else importlib.import_module(text)
    except Exception as error:  # Importing runs the user's code.
        raise ToolError(f"{place}: {describe(error)}") from error


def load_function(text: str) -> NamedFunction:
    """From the value of --impl."""
    if not (form := _IMPL.fullmatch(text)):
        raise ToolError(f"--impl: expected NAME=module:function, with a name such as my_kernel-2, not {text!r}")
    module = load_module(form["module"], f"--impl={text}")
    found: Any = module
    try:
        for attribute in form["function"].split("."):
            found = getattr(found, attribute)
    except AttributeError as error:
        raise ToolError(f"--impl={text}: {describe(error)}") from error
    return NamedFunction(form["name"], found, getattr(module, "__file__", None))


def _import_file(path: Path) -> ModuleType:
    """Once. Its name is made unique, as v1/kernel.py and v2/kernel.py may both be asked for."""
    name = path.stem.replace(".", "_")
    while (taken := _file_of(name)) not in (None, str(path)):
        name += "_"
    if taken is not None:
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _file_of(module: str) -> str | None:
    """None if nothing can be imported by that name."""
    if module in sys.modules:
        return str(getattr(sys.modules[module], "__file__", ""))
    spec = importlib.util.find_spec(module)
    return str(spec.origin) if spec else None
