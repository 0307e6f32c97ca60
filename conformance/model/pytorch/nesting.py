"""Finds and changes the tensors in nested values."""

import copy
import dataclasses
import keyword
import operator
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from types import SimpleNamespace
from typing import Any

import torch


def tensors_in(value: Any, name: str = "") -> dict[str, torch.Tensor]:
    return {path: leaf for path, leaf in leaves(value, name) if isinstance(leaf, torch.Tensor)}


def leaves(value: Any, name: str, above: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """What a nested value holds, each named by the code that reaches it."""
    if (items := items_of(value)) is None:
        yield name, value
    elif id(value) not in above:
        for index, (key, item) in enumerate(items.items()):
            yield from leaves(item, step_to(name, value, key, index), (*above, id(value)))


def step_to(name: str, value: Any, key: Any, index: int) -> str:
    if _is_record(value):
        is_name = key.isidentifier() and not keyword.iskeyword(key)
        return f"{name}.{key}" if is_name else f"getattr({name}, {key!r})"
    return f"{name}[{key!r}]" if type(key) in (str, int) else f"list({name}.values())[{index}]"


def mapped(value: Any, change: Callable[[torch.Tensor], Any]) -> Any:
    """The nested value with each tensor changed, in the order of `tensors_in`. Types are kept."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if not tensors_in(value):
        return value
    items = {key: mapped(item, change) for key, item in (items_of(value) or {}).items()}
    if isinstance(value, list | tuple):
        return getattr(type(value), "_make", type(value))(list(items.values()))
    if not (_is_record(value) or isinstance(value, MutableMapping)):
        return items
    changed = copy.copy(value)
    for key, item in items.items():
        (object.__setattr__ if _is_record(value) else operator.setitem)(changed, key, item)
    return changed


def items_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if _is_record(value):
        return {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    return None


def _is_record(value: Any) -> bool:
    named = isinstance(value, SimpleNamespace) or dataclasses.is_dataclass(value)
    return named and not isinstance(value, Mapping | type)
