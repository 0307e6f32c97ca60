"""Calls the user's function, and gives its model a flat signature: tensors in, tensors out."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import os
import pickle
import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from conformance.backends.stages import StageError
from conformance.backends.user.importing import imported
from conformance.core.errors import nearest
from conformance.model.errors import in_full, with_place
from conformance.model.pytorch import dynamic_shapes
from conformance.model.pytorch.nesting import leaves as leaves
from conformance.model.pytorch.nesting import mapped as mapped
from conformance.model.pytorch.nesting import tensors_in as tensors_in
from conformance.model.pytorch.resizing import resized
from conformance.model.recording.live import loaded
from conformance.model.recording.records import SavedModule, TorchModel

_WANTED = "it must return (module, example_inputs), or those and dynamic_shapes"
_bases: dict[TorchModel, "FlatModel"] = {}


class FlatModel(torch.nn.Module):  # type: ignore[misc]
    """Holds the model and its example. `unpacking` is the * or ** with which the one takes the other."""

    def __init__(self, module: Any, given: Any, unpacking: str) -> None:
        super().__init__()
        self.model, self.given, self.unpacking = module, given, unpacking
        self.example = tensors_in(given, "example")
        self.was_lazy = any(map(torch.nn.parameter.is_lazy, (*self.parameters(), *self.buffers())))
        self.generators: tuple[str, ...] = ()
        self.made = 2
        self.shapes = dynamic_shapes.DynamicShapes()

    def arguments(self, example: Any) -> tuple[Sequence[Any], Mapping[str, Any]]:
        if self.unpacking == "**":
            return (), example
        return (example if self.unpacking else (example,)), {}

    def result(self, *tensors: torch.Tensor) -> Any:
        given = iter(tensors)
        args, kwargs = self.arguments(mapped(self.given, lambda _: next(given)))
        return self.model(*args, **kwargs)

    def inputs(self) -> tuple[torch.Tensor, ...]:
        """Fresh each time, since a model may write to them."""
        return tuple(tensor.detach().clone() for tensor in self.example.values())


def fresh(model: TorchModel, *dtypes: str) -> FlatModel:
    """A copy in eval mode and at its size, cast to the model's dtype and then to each of `dtypes`."""
    flat = as_given(model)
    flat.eval()
    if model.resizing:
        flat.example = resized(flat.example, flat.shapes, model.resizing)
    for name in filter(None, (model.dtype, *dtypes)):
        dtype = getattr(torch, name)
        flat.to(dtype)
        flat.example = {
            name: tensor.to(dtype) if tensor.is_floating_point() else tensor
            for name, tensor in flat.example.items()
        }
    return flat


def as_given(model: TorchModel) -> FlatModel:
    """A copy that nothing has run."""
    original = base(model)
    # deepcopy refuses a tensor that autograd made, as weight_norm's is.
    held = tensors_in([vars(part) for part in original.modules()]).values()
    try:
        return copy.deepcopy(original, {id(t): t.detach().clone() for t in held if not t.is_leaf})
    except Exception as error:  # Such as a model that holds a lock.
        _unpickled.cache_clear()
        again = _made(model)
        if again.model is original.model:
            advice = f"so {model.function}() must make a new one at each call"
            raise StageError(
                "load", f"the model cannot be copied, {advice}: {in_full(error)}"
            ) from None
        return again


def base(model: TorchModel) -> FlatModel:
    """The one of which all others are copies."""
    key = dataclasses.replace(model, dtype="", resizing=None)
    if key not in _bases:
        _bases[key] = _made(key)
    return _bases[key]


def has_imported() -> bool:
    """Whether a model was made by a function from a file."""
    return imported.cache_info().misses > 0


def forget() -> None:
    _bases.clear()
    _unpickled.cache_clear()


def _made(source: TorchModel) -> FlatModel:
    function = source.function
    torch.set_num_threads(min(os.cpu_count() or 1, 8))
    for seeder in (torch.manual_seed, random.seed, np.random.seed):
        seeder(source.seed % 2**32)
    before = _generator_states()
    if source.saved:
        module, examples, shapes = _unpickled(source.saved)
        found = module, examples[source.example], shapes
    else:
        found = _called(source.module, function)
    if not isinstance(found, tuple | list) or len(found) not in (2, 3):
        size = f" of length {len(found)}" if isinstance(found, tuple | list) else ""
        raise StageError("load", f"{function}() returned a {type(found).__name__}{size}; {_WANTED}")
    model, example, shapes = (*found, None)[:3]
    if not isinstance(model, torch.nn.Module):
        kind = type(model).__name__
        raise StageError(
            "load", f"{function}() returned a {kind}, not a torch.nn.Module; {_WANTED}"
        )
    if not tensors_in(example):
        kind = type(example).__name__
        raise StageError("load", f"its example_inputs, a {kind}, must be or hold a torch.Tensor")
    flat = FlatModel(model, example, _unpacking(model, example))
    flat.made = len(found)
    flat.shapes = dynamic_shapes.read(shapes, model, example, flat.unpacking)
    flat.generators = tuple(k for k, state in _generator_states().items() if state != before[k])
    if flat.was_lazy:
        # Or each copy would draw weights of its own. The trace reports a failure.
        with torch.no_grad(), contextlib.suppress(Exception):
            flat.eval().result(*flat.inputs())
    return flat


@functools.cache
def _unpickled(saved: SavedModule) -> Any:
    try:
        return loaded(saved)
    except Exception as error:
        message = f"it cannot be rebuilt in the process that checks it: {with_place(error)}"
        raise StageError("load", message) from None


def _generator_states() -> dict[str, Any]:
    return {"random": random.getstate(), "numpy.random": pickle.dumps(np.random.get_state())}


def _called(module: str, function: str) -> Any:
    try:
        names = vars(imported(module))
    except BaseException as error:
        raise StageError("load", f"cannot be imported: {with_place(error)}") from None
    if not callable(names.get(function)):
        own = [name for name, value in names.items() if inspect.isfunction(value)]
        hint = nearest(function, own) if own else ""
        raise StageError("load", f"there is no function {function!r}. {hint}".strip())
    try:
        return names[function]()
    except BaseException as error:
        raise StageError("load", f"{function}() raised {with_place(error)}") from None


def _unpacking(model: Any, example: Any) -> str:
    """A tuple is the arguments. A list, dict or named tuple is too, unless it is the one argument."""
    if type(example) is tuple:
        return "*"
    try:
        signature = inspect.signature(model.forward)
        if isinstance(example, Mapping):
            signature.bind(**example)
            return "**"
        listed = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        needed = [p for p in listed if p.default is p.empty]
        unpacking = len(needed) > 1 or any(p.kind is p.VAR_POSITIONAL for p in needed)
        if isinstance(example, list | tuple) and unpacking:
            return "*"
    except (TypeError, ValueError):
        pass
    return ""
