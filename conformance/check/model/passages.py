"""Marks what each module takes and gives, in float64."""

import contextlib
from typing import Any

import torch

from conformance.check.marks import Mark, mark_of
from conformance.check.model.loading import fresh, tensors_in
from conformance.check.model.whole import run
from conformance.check.records import Model, Passage, Place
from conformance.files.arrays import from_tensor
from conformance.layers.origins import is_library, shown


def passages(model: Model) -> list[Passage]:
    """In the order in which the modules return, so the innermost come first."""
    flat, found, entered = fresh(model, "float64"), list[Passage](), list[Mark]()

    def enter(module: Any, args: Any, kwargs: Any) -> None:
        entered.append(_mark([args, kwargs]))

    def leave(name: str, module: Any, output: Any) -> None:
        code = getattr(module.forward, "__code__", None)
        is_own = code is not None and not is_library(code.co_filename)
        line = (shown(code.co_filename), code.co_firstlineno) if code and is_own else ("", 0)
        found.append(Passage(Place(name, *line), entered.pop(), _mark(output)))

    for name, module in flat.model.named_modules():
        if not isinstance(module, torch.jit.ScriptModule):
            module.register_forward_pre_hook(enter, with_kwargs=True)
            module.register_forward_hook(lambda m, _, output, name=name: leave(name, m, output))
    with contextlib.suppress(Exception):  # Not every model runs in float64.
        run(flat, flat.example)
    return found


def _mark(value: Any) -> Mark:
    reals = (t for t in tensors_in(value).values() if t.is_floating_point())
    return next((mark_of(from_tensor(tensor)) for tensor in reals), ())
