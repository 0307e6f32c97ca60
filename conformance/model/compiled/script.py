"""The script that shows a wrong run of calls by itself."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from conformance.backends.user.importing import whereabouts
from conformance.model.compiled.records import NamedCall, Subject

_SCRIPT = """\
import importlib, math, operator, sys
from math import inf, nan

import torch
from torch import device

import opconform
{settings}

{source}


def inputs():
    return torch.load({inputs!r}, weights_only=False)


with torch.no_grad():
    result = {function}(*(arguments := inputs()))
opconform.assert_conforms(calls, {actual}, *inputs(){declared})
"""
_SETTINGS = """
# The model's file may change how PyTorch compiles. If it does not, these lines can go.
sys.path.insert(0, {folder!r})
getattr(importlib.import_module({module!r}), {function!r})()
torch.compiler.config.force_disable_caches = True
"""


def saved(
    subject: Subject, source: str, arguments: Sequence[Any], written: Sequence[int]
) -> tuple[str, str]:
    """Its text and its file, beside its inputs in the temporary folder. Both are empty if that
    fails. The calls write to the arguments at the `written` places.
    """
    try:
        folder = Path(tempfile.mkdtemp(prefix="opconform-"))
        torch.save(list(arguments), folder / "inputs.pt")
        text = _text(subject, source, str(folder / "inputs.pt"), written)
        (folder / "wrong_calls.py").write_text(text, "utf-8")
    except (
        Exception
    ):  # A full disk, or an argument that cannot be saved, such as the body of a loop.
        return "", ""
    return text, str(folder / "wrong_calls.py")


def _text(subject: Subject, source: str, inputs: str, written: Sequence[int]) -> str:
    model, precision = subject.model, subject.setup.precision
    folder, module, _ = whereabouts(model.module)
    settings = _SETTINGS.format(folder=str(folder), module=module, function=model.function)
    compiled = f"torch.compile(calls, backend={subject.compiler!r}, dynamic={subject.is_dynamic})"
    changed = "".join(f", arguments[{at}]" for at in written)
    return _SCRIPT.format(
        settings="" if model.saved else settings,
        source=source,
        inputs=inputs,
        function=compiled if subject.compiler else "calls",
        actual=f"(*result{changed})" if written else "result",
        declared=f", precision={precision!r}" * bool(precision),
    )


def with_places(source: str, calls: Sequence[NamedCall]) -> str:
    """A path is quoted, since it may hold anything."""
    first, *lines, last = source.splitlines()
    if len(lines) != len(calls):
        return source
    notes = (
        f"  # {each.place.file!r}, line {each.place.line}" * bool(each.place.file) for each in calls
    )
    return "\n".join([first, *map(str.__add__, lines, notes), last])
