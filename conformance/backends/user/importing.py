"""Imports a user's module in a worker, as Python would for a script beside it."""

import codecs
import functools
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

_OURS = ("reference", "reports", "conformance")


class _Loader(importlib.machinery.SourceFileLoader):
    """Also reads UTF-16, which some Windows editors save and Python refuses."""

    def source_to_code(self, data: Any, path: Any, **options: Any) -> Any:  # type: ignore[override]
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return super().source_to_code(data.decode("utf-16") if wide else data, path, **options)


def is_path(word: str) -> bool:
    return word.lower().endswith(".py") or "/" in word or os.sep in word


def whereabouts(word: str) -> tuple[Path, str, Path | None]:
    """The folder to search and the module's name there; and its file, if it is in no package."""
    if not is_path(word):
        return Path.cwd(), word, None
    path = Path(word).expanduser().absolute()
    path = path.parent if path.name == "__init__.py" else path
    folder, names = path.parent, [path.stem]
    while all(map(str.isidentifier, [folder.name, *names])) and (folder / "__init__.py").is_file():
        folder, names = folder.parent, [folder.name, *names]
    return folder, ".".join(names), path if len(names) == 1 and not path.is_dir() else None


@functools.cache
def imported(word: str) -> ModuleType:
    """`word` is a path, or a name that can be imported from the working folder."""
    sys.dont_write_bytecode = True  # Nothing is left in the user's folder.
    folder, name, file = whereabouts(word)
    if is_path(word):
        _search_first(folder.joinpath(*name.split(".")[:-1]) if file is None else folder)
    _search_first(folder)  # Relative imports need the package around the module.
    return _from_file(file) if file else importlib.import_module(name)


def _from_file(path: Path) -> ModuleType:
    taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    name = f"_{path.stem}_under_test" if taken else path.stem
    spec = importlib.util.spec_from_file_location(name, path, loader=_Loader(name, str(path)))
    assert spec
    assert spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _search_first(folder: Path) -> None:
    """A neighbour that is named like one of our packages takes that name over."""
    sys.path.insert(0, str(folder))
    for name in _OURS:
        theirs = importlib.machinery.PathFinder.find_spec(name, [str(folder)])
        ours = getattr(sys.modules.get(name), "__file__", None)
        if theirs and theirs.origin and ours and not os.path.samefile(theirs.origin, ours):
            del sys.modules[name]  # Our packages that are loaded stay within our reach.
