"""The ops of every module in families/."""

import importlib
import pkgutil

from kernelmark_torch import families
from kernelmark_torch.op import Op

OPS: dict[str, Op] = {
    name: op
    for module in pkgutil.iter_modules(families.__path__, f"{families.__name__}.")
    for name, op in importlib.import_module(module.name).OPS.items()
}
