"""Tells the user's own code from that of libraries."""

import os
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

_PACKAGES = ("opconform", "conformance", "reference", "reports")
_NOT_THEIRS = (
    sysconfig.get_path("stdlib") + os.sep,
    *(str(Path(__file__).resolve().parents[3] / name) + os.sep for name in _PACKAGES),
)


def is_users(file: str) -> bool:
    return not (file.startswith(_NOT_THEIRS) or f"-packages{os.sep}" in file)


def users_modules() -> dict[str, ModuleType]:
    """Those that are imported from Python files, and belong to no installed package."""
    modules = {k: m for k, m in sys.modules.copy().items() if issubclass(type(m), ModuleType)}
    # Not by getattr, which would wake a lazy module.
    files = {k: object.__getattribute__(m, "__dict__").get("__file__") for k, m in modules.items()}
    own = {k: file for k, file in files.items() if isinstance(file, str) and is_users(file)}
    # A package with compiled code is a library, even in a checkout.
    libraries = {k.partition(".")[0] for k, file in own.items() if not file.endswith(".py")}
    libraries |= _installed({name for name in own if "." not in name}, own)
    return {name: modules[name] for name in own if name.partition(".")[0] not in libraries}


def _installed(names: set[str], files: dict[str, str]) -> set[str]:
    """The packages in a folder that pip has filled, whatever its name."""
    folders = {name: Path(files[name]).parent for name in names}
    folders = {k: f.parent if files[k].endswith("__init__.py") else f for k, f in folders.items()}
    filled = {folder for folder in {*folders.values()} if any(folder.glob("*.dist-info"))}
    return {name for name, folder in folders.items() if folder in filled}
