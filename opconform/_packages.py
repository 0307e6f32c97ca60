"""Reaches our own packages from a program that has a `reference.py` or a `reports/` of its own."""

import contextlib
import importlib.machinery
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

_ROOT = Path(__file__).resolve().parents[1]
_NAMES = ("reference", "reports", "conformance")
_lock = threading.RLock()
_aside: dict[str, ModuleType] = {}  # Our modules, while the program's own hold their names.


@contextlib.contextmanager
def our_packages() -> Iterator[None]:
    """Inside, those names mean ours. Afterwards they mean what they did before."""
    with _lock:
        taken = [name for name in _NAMES if _is_taken(name)]
        if not taken:
            yield
            return
        theirs = _removed(taken)
        sys.modules.update(_aside)
        sys.path.insert(0, str(_ROOT))
        try:
            yield
        finally:
            sys.path.remove(str(_ROOT))
            _aside.update(_removed(taken))
            sys.modules.update(theirs)


def _is_taken(name: str) -> bool:
    if name in sys.modules:
        file = getattr(sys.modules[name], "__file__", None)
    elif spec := importlib.machinery.PathFinder.find_spec(name):
        file = spec.origin
    else:
        return False
    return file is None or Path(file).resolve() != _ROOT / name / "__init__.py"


def _removed(packages: list[str]) -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}
