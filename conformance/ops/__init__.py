"""The catalogue: a module for each op, holding its `OP`."""

import functools
import importlib
import pkgutil

from conformance.spec import Op

NAMES = tuple(sorted(module.name for module in pkgutil.iter_modules(__path__)))


@functools.cache
def get(name: str) -> Op:
    op: Op = importlib.import_module(f"conformance.ops.{name}").OP
    return op
