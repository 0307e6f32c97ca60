"""The source of a form or a backend, read without importing it or its framework."""

import ast
import functools
import importlib.util
from pathlib import Path

_FOLLOWED = ("conformance.ops.", "conformance.backends.", "reference.patterns.")
_PLAIN_DATA = "conformance.backends.records"  # No part of it reaches what is built.


def file_of(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    if not (spec and spec.origin):
        raise ModuleNotFoundError(f"there is no module {module}")
    return Path(spec.origin)


@functools.cache
def parsed(module: str) -> tuple[bytes, ast.Module]:
    """Read once, as the module itself is."""
    source = file_of(module).read_bytes()
    return source, ast.parse(source)


@functools.cache
def with_imports(module: str) -> list[str]:
    """The module, and each form or backend that it takes names from, however indirectly."""
    found = [module]
    for each in found:
        nodes = (n for n in ast.walk(parsed(each)[1]) if isinstance(n, ast.ImportFrom))
        for node in (node for node in nodes if f"{node.module}.".startswith(_FOLLOWED)):
            is_package = file_of(str(node.module)).stem == "__init__"
            names = [f"{node.module}.{alias.name}" for alias in node.names if is_package]
            found += [
                name for name in names or [str(node.module)] if name not in (*found, _PLAIN_DATA)
            ]
    return found
