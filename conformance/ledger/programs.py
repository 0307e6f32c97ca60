"""The documented conditions on the calls of a PyTorch program's pattern."""

import math
import re
from typing import Any

import numpy as np

from conformance.core.graph_case import writes_in_place
from conformance.ledger.patterns import Match

_WORDS = {"None": None, "...": ...}


def written(match: Match, tensor: str) -> bool:
    """The call that gives it writes in place."""
    return writes_in_place(match.node(tensor))


def mixes_dtypes(match: Match, tensor: str) -> bool:
    """The call that gives it takes a tensor of another dtype."""
    taken = (match.wiring.values[name] for name in match.node(tensor).inputs if name)
    return any(each.dtype != match[tensor].dtype for each in taken)


def call_attribute_between(
    match: Match, tensor: str, name: str, low: float = -math.inf, high: float = math.inf
) -> bool:
    """The call that gives it has a number in this range, ends included, in this attribute."""
    values = np.asarray(match.node(tensor).attrs[name], np.float64)
    return bool(np.any((low <= values) & (values <= high)))


def float32_rounds(match: Match, tensor: str, name: str) -> bool:
    """The call that gives it has a number in this attribute that float32 does not hold."""
    values = np.asarray(match.node(tensor).attrs[name], np.float64)
    return bool(np.any(np.abs(values.astype(np.float32) - values) > 0))


def attribute_like(match: Match, tensor: str, name: str, text: str) -> bool:
    """The call that gives it has this attribute, in which this regular expression is found."""
    try:
        return bool(re.search(text, str(match.node(tensor).attrs[name])))
    except re.error as error:
        raise ValueError(error) from None


def size_along(
    match: Match, tensor: str, name: str = "dim", low: int = 0, high: float = math.inf
) -> bool:
    """The first input of the call that gives it has a size in this range, along an axis in this attribute."""
    return any(low <= size <= high for size in _sizes(match, tensor, name))


def passes_its_axis(match: Match, tensor: str, name: str, axes: str = "dim") -> bool:
    """The call that gives it has a number in this attribute whose magnitude passes the size along `axes`."""
    numbers = np.ravel(match.node(tensor).attrs[name])
    return bool(np.any(np.abs(numbers) > _sizes(match, tensor, axes)))


def selects_nothing(match: Match, tensor: str) -> bool:
    """The call that gives it has an index that picks no element."""
    node = match.node(tensor)
    whole, *tensors = (match.wiring.values[name] for name in node.inputs)

    def part(text: str) -> Any:
        if ":" in text:
            return slice(*(int(each) if each else None for each in text.split(":")))
        return tensors.pop(0) if text == "@" else _WORDS[text] if text in _WORDS else int(text)

    return not np.size(whole[tuple(part(each.strip()) for each in node.attrs["index"].split(","))])


def _sizes(match: Match, tensor: str, name: str) -> list[int]:
    node = match.node(tensor)
    sizes = dict(enumerate(shape := match.wiring.values[node.inputs[0]].shape))
    return [sizes[axis + len(shape) * (axis < 0)] for axis in np.ravel(node.attrs[name]).tolist()]
