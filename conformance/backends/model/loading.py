"""Calls the user's function, and gives its model a flat signature: tensors in, tensors out."""

import copy
import dataclasses
import functools
import inspect
import os
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from conformance.backends.calling import located
from conformance.backends.importing import imported
from conformance.backends.stages import StageError
from conformance.checking.records import Model
from conformance.errors import nearest

_WANTED = "it must return (module, example_inputs)"


class Flat(torch.nn.Module):  # type: ignore[misc]
    """Holds a copy of the model, in eval mode, and of its example."""

    def __init__(self, module: Any, args: Any, kwargs: Any) -> None:
        super().__init__()
        self.was_training = any(part.training for part in module.modules())
        self.model = module
        self.template = (args, kwargs)
        self.example = {f"input_{i}": t for i, t in enumerate(tensors_in(self.template).values())}
        self.eval()

    def forward(self, *tensors: torch.Tensor) -> Any:
        return tuple(self.named_outputs(*tensors).values())

    def named_outputs(self, *tensors: torch.Tensor) -> dict[str, torch.Tensor]:
        given = iter(tensors)
        args, kwargs = mapped(self.template, lambda _: next(given))
        return tensors_in(self.model(*args, **kwargs), "output")

    def inputs(self) -> tuple[torch.Tensor, ...]:
        """Fresh each time, since a model may write to them."""
        return tuple(tensor.detach().clone() for tensor in self.example.values())


def fresh(model: Model, *dtypes: str) -> Flat:
    """A copy that nothing has run, cast to the model's dtype and then to each of `dtypes`."""
    base = _base(model.module, model.function, model.seed)
    try:
        flat = copy.deepcopy(base)
    except Exception:  # Such as a model that holds a lock, or a tensor that autograd made.
        flat = _base.__wrapped__(model.module, model.function, model.seed)
    for name in filter(None, (model.dtype, *dtypes)):
        dtype = getattr(torch, name)
        flat.to(dtype)
        flat.example = {
            name: tensor.to(dtype) if tensor.is_floating_point() else tensor
            for name, tensor in flat.example.items()
        }
    return flat


def tensors_in(value: Any, name: str = "") -> dict[str, torch.Tensor]:
    """The tensors of a nested value, each named by the way to it."""
    if isinstance(value, torch.Tensor):
        return {name: value}
    return {
        path: tensor
        for step, item in _items(value)
        for path, tensor in tensors_in(item, name + step).items()
    }


def mapped(value: Any, change: Callable[[torch.Tensor], Any]) -> Any:
    """The nested value with each tensor changed, in the order of `tensors_in`."""
    if isinstance(value, torch.Tensor):
        return change(value)
    items = [mapped(item, change) for _, item in _items(value)]
    if isinstance(value, Mapping):
        return dict(zip(value, items, strict=True))
    if isinstance(value, list | tuple):
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if items:
        names = (field.name for field in dataclasses.fields(value))
        return dataclasses.replace(value, **dict(zip(names, items, strict=True)))
    return value


def _items(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        yield from ((f"[{key!r}]", item) for key, item in value.items())
    elif isinstance(value, list | tuple):
        yield from ((f"[{index}]", item) for index, item in enumerate(value))
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield from ((f".{f.name}", getattr(value, f.name)) for f in dataclasses.fields(value))


@functools.cache
def _base(module: str, function: str, seed: int) -> Flat:
    torch.set_num_threads(min(os.cpu_count() or 1, 8))
    for seeder in (torch.manual_seed, random.seed, np.random.seed):
        seeder(seed % 2**32)
    found = _called(module, function)
    if not isinstance(found, tuple | list) or len(found) != 2:
        size = f" of length {len(found)}" if isinstance(found, tuple | list) else ""
        raise StageError("load", f"{function}() returned a {type(found).__name__}{size}; {_WANTED}")
    model, example = found
    if not isinstance(model, torch.nn.Module):
        kind = type(model).__name__
        raise StageError(
            "load", f"{function}() returned a {kind}, not a torch.nn.Module; {_WANTED}"
        )
    if not tensors_in(example):
        kind = type(example).__name__
        raise StageError("load", f"its example_inputs, a {kind}, must be or hold a torch.Tensor")
    return Flat(model, *_arguments(model, example))


def _called(module: str, function: str) -> Any:
    try:
        names = vars(imported(module))
    except BaseException as error:
        raise StageError("load", f"cannot be imported: {located(error)}") from None
    if not callable(names.get(function)):
        own = [name for name, value in names.items() if inspect.isfunction(value)]
        hint = nearest(function, own) if own else ""
        raise StageError("load", f"there is no function {function!r}. {hint}".strip())
    try:
        return names[function]()
    except BaseException as error:
        raise StageError("load", f"{function}() raised {located(error)}") from None


def _arguments(model: Any, example: Any) -> tuple[Sequence[Any], Mapping[str, Any]]:
    """A tuple is the arguments. A list or a dict is too, unless it is the one argument."""
    if isinstance(example, tuple):
        return example, {}
    try:
        signature = inspect.signature(model.forward)
        if isinstance(example, Mapping):
            signature.bind(**example)
            return (), dict(example)
        needed = [p for p in signature.parameters.values() if p.default is p.empty]
        if isinstance(example, list) and len(needed) > 1:
            return tuple(example), {}
    except (TypeError, ValueError):
        pass
    return (example,), {}
