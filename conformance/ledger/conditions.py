"""The named predicates and models that entries use: the public functions of this package's modules.

A predicate takes an `Observed` and returns a truth value, or one for each output element. A model
takes the `Model` of a conforming kernel and returns that of a faulty one. A condition of a pattern
takes a `Match`. Only those in `general` and `tensors` are documented.
A stored ledger may name any, so none is renamed or given another meaning.
"""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

from conformance import ledger
from conformance.ledger import general, programs, tensors


@functools.cache
def registry(takes: type) -> dict[str, Callable[..., Any]]:
    """The functions whose first parameter has this type."""
    found = pkgutil.walk_packages(ledger.__path__, f"{ledger.__name__}.")
    modules = [importlib.import_module(each.name) for each in found]
    return {
        name: function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__
        and not name.startswith("_")
        and next(iter(inspect.signature(function).parameters.values())).annotation is takes
    }


def documented(takes: type) -> dict[str, Callable[..., Any]]:
    public = (general.__name__, tensors.__name__, programs.__name__)
    return {name: f for name, f in registry(takes).items() if f.__module__ in public}
