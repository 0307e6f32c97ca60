"""Gathers the places at which PyTorch's tracer warns that it has kept a value as a constant."""

import contextlib
import re
import sys
import warnings
from collections.abc import Iterator

import torch

from conformance.model.graph.origins import shown
from conformance.model.pytorch.watching import is_library
from conformance.model.recording.own_code import is_users, users_modules
from reports.format.checks import TracerWarning


@contextlib.contextmanager
def gathered() -> Iterator[list[TracerWarning]]:
    """The list is filled at the end, the user's own first. PyTorch's checks of shapes are left out."""
    found: list[TracerWarning] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", torch.jit.TracerWarning)
        yield found
    kept = [
        w for w in caught if w.category is torch.jit.TracerWarning and not is_library(w.filename)
    ]
    every = {(w.filename, w.lineno, _first_sentence(str(w.message))): None for w in kept}
    installed = {file for file in {w.filename for w in kept} if _is_installed(file)}
    for file, line, message in sorted(every, key=lambda each: each[0] in installed):
        if file != "<string>":  # The lines that export.
            found.append(TracerWarning(shown(file), line, message, file in installed))


def _first_sentence(message: str) -> str:
    """The rest is the same advice each time."""
    return re.split(r"(?<=\.)\s", " ".join(message.split()))[0][:300]


def _is_installed(file: str) -> bool:
    own = users_modules()
    others = (module for name, module in sys.modules.copy().items() if name not in own)
    return not is_users(file) or any(
        getattr(each, "__dict__", {}).get("__file__") == file for each in others
    )
