"""The true answer of each op, in numpy alone.

`reference.<op>(*arrays, **attributes)` returns plain numpy arrays, float64 for real values, and
raises `ValueError` outside the op's domain. The ops are the public surface; submodules are internal.
"""

import importlib
import pkgutil

from reference import ops as _ops
from reference.numerics import Definition as _Definition

_MODULES = {
    module.name.rpartition(".")[2]: module.name
    for module in pkgutil.walk_packages(_ops.__path__, "reference.ops.")
    if not module.ispkg
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> _Definition:
    if name not in __all__:
        raise AttributeError(f"module 'reference' has no op {name!r}")
    definition: _Definition = getattr(importlib.import_module(_MODULES[name]), name)
    globals()[name] = definition
    return definition


def __dir__() -> list[str]:
    return list(__all__)
