"""Keeps the input of the running call in a file, which only a process that dies leaves behind."""

import contextlib
import faulthandler
import os
import sys
import tempfile
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from conformance.frontends.aten.tensors import tensor_laid_as
from reference.numerics import Array


class LastInput:
    def __init__(self) -> None:
        self._path = ""
        self._named_call = _call

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """Python's fault handler prints the stack of a process that dies, so a frame names the file."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # A check needs no folder that it can write to.
                prefix = f"opconform-crash-{os.getpid()}-"
                file = stack.enter_context(tempfile.NamedTemporaryFile(prefix=prefix, suffix=".pt"))
                self._path = file.name
                stack.callback(setattr, self, "_path", "")
                name = f"check_kernel, whose input was torch.load({file.name!r})"
                self._named_call = types.FunctionType(_call.__code__.replace(co_name=name), {})
            if not faulthandler.is_enabled() and sys.__stderr__:
                with contextlib.suppress(OSError, ValueError):
                    faulthandler.enable(sys.__stderr__)
                    stack.callback(faulthandler.disable)
            yield

    def during(self, function: Callable[[], Any], arrays: Mapping[str, Array]) -> Any:
        if self._path:
            tensors = {name: tensor_laid_as(array) for name, array in arrays.items()}
            with contextlib.suppress(OSError, RuntimeError):
                torch.save(tensors, self._path)
        return self._named_call(function)


def _call(function: Callable[[], Any]) -> Any:
    return function()
