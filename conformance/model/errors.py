"""Errors in whole lines. A backend's own description is cut short, which may lose the point."""

import importlib
import re
from collections.abc import Mapping

from conformance.backends.program import Blueprint
from conformance.backends.stages import StageError, describe
from conformance.backends.user.calling import located
from conformance.core.outcome import Declined, Fault
from reference.numerics import Array

_MOST_LINES = 40  # An exporter may append the whole graph.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def in_full(error: BaseException) -> str:
    """The innermost cause: exporters wrap it in pages of advice."""
    for _ in range(20):
        is_ours = isinstance(error, StageError | Fault | Declined)
        if (inner := error.__context__ if is_ours else error.__cause__) is None:
            break
        error = inner
    text = _COLOUR.sub("", f"{type(error).__name__}: {str(error).strip()}")
    lines = [line.rstrip() for line in text.removesuffix(": ").splitlines() if line.strip()]
    more = [f"... and {len(lines) - _MOST_LINES:,} more lines"] * (len(lines) > _MOST_LINES)
    return "\n".join(lines[:_MOST_LINES] + more)


def with_place(error: BaseException) -> str:
    """With the user's last line that it passed through."""
    if isinstance(error, SyntaxError):
        return located(error)
    return in_full(error) + located(error).removeprefix(describe(error))


def of_runtime(code: str, blueprint: Blueprint, model: bytes, feed: Mapping[str, Array]) -> str:
    """Loads and runs a model again, in a worker, for the error that this raises."""
    try:
        importlib.import_module(code).load(blueprint, model)(feed)
    except Exception as error:
        return in_full(error)
    return ""
