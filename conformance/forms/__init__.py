"""Each op written for a framework: plain functions named after ops, in modules by family.

A form is called with every input and attribute by keyword, like a user's kernel. It raises
`Declined` for what its framework has no way to say. Modules whose names start with an
underscore hold helpers.
"""

import functools
import importlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

_ABSENT = {
    "graph": "ONNX has no node of its own for {op}",
    "pytorch": "no PyTorch form of {op}",
    "te": "no TVM kernel for {op}",
}


class Declined(Exception):
    """Apart from `NotImplementedError`, which a framework may raise and which needs a record."""


def find(framework: str, op: str) -> Callable[..., Any]:
    module = importlib.import_module(f"conformance.forms.{framework}.{_file(framework, op).stem}")
    return getattr(module, op)


@functools.cache
def source_files(framework: str, op: str) -> list[Path]:
    """The files that a form's behaviour depends on, found without importing its framework."""
    file = _file(framework, op)
    siblings = re.findall(
        rf"^from {__name__}\.{framework} import (\w+)$", file.read_text("utf-8"), re.M
    )
    return [file, *(file.with_stem(name) for name in siblings), *sorted(file.parent.glob("_*.py"))]


def _file(framework: str, op: str) -> Path:
    if op not in _files(framework):
        raise Declined(_ABSENT[framework].format(op=op))
    return _files(framework)[op]


@functools.cache
def _files(framework: str) -> dict[str, Path]:
    return {
        name: file
        for file in sorted((Path(__file__).parent / framework).glob("[a-z]*.py"))
        for name in re.findall(r"^def ([a-z]\w*)\(", file.read_text("utf-8"), re.MULTILINE)
    }
