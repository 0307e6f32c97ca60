"""The named predicates and models that ledger entries use: every public function in these modules.

A predicate takes an `Observed` and returns a truth value, or one for each output element. A model
takes the `Model` of a conforming kernel and returns that of a faulty one.
"""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any


@functools.cache
def registry(takes: type) -> dict[str, Callable[..., Any]]:
    """The functions whose first parameter has this type."""
    modules = [
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    ]
    return {
        name: function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__
        and not name.startswith("_")
        and next(iter(inspect.signature(function).parameters.values())).annotation is takes
    }
