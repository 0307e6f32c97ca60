"""Imports a file of decorated formulas, so that every process gets the same from it."""

import contextlib
import functools
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.backends.user.forms import form_of, reseed
from conformance.backends.user.importing import imported, whereabouts

# What `opconform.op` adds to a module's `__opconform_ops__`: a function, its examples, and its axes
# with their sizes.
Declared = tuple[Callable[..., Any], tuple[Any, ...], Any]

_OURS = ("reference", "reports", "conformance", "opconform")
_ROOT = Path(__file__).parents[3]
_LIBRARIES = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
_helpers: dict[str, ModuleType] = {}  # Those that the last file brought in.


@functools.cache
def declared_in(file: str) -> list[Declared]:
    for name, helper in _helpers.items():  # Another folder may have a helper of the same name.
        if sys.modules.get(name) is helper:
            del sys.modules[name]
    _helpers.clear()
    before = set(sys.modules)
    reseed()
    with _leaving_our_imports_alone(), contextlib.redirect_stdout(sys.stderr):
        module = imported.__wrapped__(file)
        _helpers.update({k: v for k, v in _beside(file).items() if k not in before})
    return getattr(module, "__opconform_ops__", [])


def form(file: str, name: str, inputs: Sequence[str], written: Sequence[str]) -> Callable[..., Any]:
    """For a worker."""
    function, examples, _ = next(each for each in declared_in(file) if each[0].__name__ == name)
    return form_of(function, examples, inputs, written)


def source_files(file: str) -> list[Path]:
    """The file that was imported last, and what it has imported from its folder so far."""
    modules = [*_helpers.values(), *_beside(file).values()]
    return sorted({Path(file), *(Path(str(module.__file__)) for module in modules)})


def _beside(file: str) -> dict[str, ModuleType]:
    folder = whereabouts(file)[0]
    others = [*_LIBRARIES, *(_ROOT / name for name in _OURS)]
    files = {
        name: getattr(each, "__dict__", {}).get("__file__") for name, each in [*sys.modules.items()]
    }
    return {
        name: sys.modules[name]
        for name, path in files.items()
        if isinstance(path, str)
        and name != "__main__"
        and path.startswith(str(folder))
        and path.endswith(".py")
        and Path(path).is_relative_to(folder)
        and not any(Path(path).is_relative_to(str(other)) for other in others)
    }


@contextlib.contextmanager
def _leaving_our_imports_alone() -> Iterator[None]:
    """The user's folder may hold a `reference.py`. It comes last from then on, for late imports."""
    path, ours = list(sys.path), {name: sys.modules[name] for name in _OURS if name in sys.modules}
    try:
        yield
    finally:
        sys.path[:] = dict.fromkeys([*path, *sys.path])
        sys.modules.update(ours)
