"""Lists the functions of a user's module, inside a worker."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from conformance.backends.stages import StageError
from conformance.backends.user.calling import located
from conformance.backends.user.importing import imported, is_path

# `from numpy import exp` does not offer a kernel.
_LIBRARIES = {"numpy", "scipy", "math", "operator", "_operator", "torch", "torchvision", "jax"}


@dataclass(frozen=True)
class Parameters:
    """The keywords that a function `takes` (None for any), and those that it `needs`."""

    takes: frozenset[str] | None = None
    needs: frozenset[str] = frozenset()


def functions(word: str) -> dict[str, Parameters] | None:
    """The module's public functions, or None if there is no module of that name."""
    try:
        module = imported(word)
    except BaseException as error:
        absent = isinstance(error, ModuleNotFoundError) and not is_path(word)
        if absent and f"{word}.".startswith(f"{getattr(error, 'name', '')}."):
            return None
        raise StageError("load", located(error)) from None
    return {
        name: signature(value)
        for name, value in vars(module).items()
        if callable(value) and not name.startswith("_") and not _is_borrowed(value, module)
    }


def _is_borrowed(value: Any, module: ModuleType) -> bool:
    home = str(getattr(value, "__module__", "")).partition(".")[0]
    return isinstance(value, np.ufunc) or home in _LIBRARIES - {module.__name__.partition(".")[0]}


def signature(function: Callable[..., Any]) -> Parameters:
    try:
        parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    except (TypeError, ValueError):  # Compiled functions may not tell.
        return Parameters()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    takes = frozenset(p.name for p in named if p.kind is not p.POSITIONAL_ONLY)
    return Parameters(
        None if any(p.kind is p.VAR_KEYWORD for p in parameters) else takes,
        frozenset(p.name for p in named if p.default is p.empty),
    )


def taken_by(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A kernel need not have a parameter for an optional input."""
    takes = signature(function).takes
    return {name: value for name, value in arguments.items() if takes is None or name in takes}
