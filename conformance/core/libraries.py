"""A library that a backend needs, and its version, found without importing it."""

import functools
import importlib.metadata
import importlib.util
from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    """`companions` come with it, and can change what it builds."""

    module: str
    distribution: str = ""
    companions: tuple["Library", ...] = ()

    @property
    def name(self) -> str:
        """As pip knows it."""
        return self.distribution or self.module

    @property
    def version(self) -> str | None:
        """None if it is not installed."""
        return _version(self.module, self.name)


@functools.cache
def _version(module: str, distribution: str) -> str | None:
    try:
        spec = importlib.util.find_spec(module)
        return importlib.metadata.version(distribution) if spec and spec.origin else None
    except importlib.metadata.PackageNotFoundError:
        # Installed under another name, such as onnxruntime-gpu, or from a source tree.
        names = importlib.metadata.packages_distributions().get(module)
        return importlib.metadata.version(names[0]) if names else "unknown"
    except (ImportError, ValueError):
        return None
