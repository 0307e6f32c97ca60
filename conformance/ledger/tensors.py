"""The documented conditions on the tensors of a graph's pattern."""

import math
from typing import Any

import numpy as np

from conformance.core.dtypes import widened
from conformance.ledger.patterns import Match


def constant(match: Match, tensor: str) -> bool:
    """It is a constant, or is computed from constants alone."""
    return match.names[tensor] in match.wiring.constants


def graph_input(match: Match, tensor: str) -> bool:
    """It is an input of the graph."""
    name, wiring = match.names[tensor], match.wiring
    return name not in wiring.writers and name not in wiring.stored


def graph_output(match: Match, tensor: str) -> bool:
    """It is an output of the graph."""
    return match.names[tensor] in match.wiring.outputs


def shared(match: Match, tensor: str) -> bool:
    """It has several uses: as an output of the graph, or by a node."""
    readers = match.wiring.readers.get(match.names[tensor], ())
    return len(readers) + graph_output(match, tensor) > 1


def dynamic(match: Match, tensor: str) -> bool:
    """The graph leaves the size of one of its axes open."""
    return match.names[tensor] in match.wiring.dynamic


def dtype(match: Match, tensor: str, among: list[str]) -> bool:
    """Its dtype starts with one of these, such as `float16` or `int`."""
    return match[tensor].dtype.name.startswith(tuple(among))


def rank(match: Match, tensor: str, low: int = 0, high: float = math.inf) -> bool:
    """Its number of axes is in this range, ends included."""
    return low <= match[tensor].ndim <= high


def size(match: Match, tensor: str, low: int = 0, high: float = math.inf) -> bool:
    """Its number of elements is in this range, ends included."""
    return low <= match[tensor].size <= high


def between(
    match: Match,
    tensor: str,
    low: float = -math.inf,
    high: float = math.inf,
    magnitude: bool = False,
) -> bool:
    """One of its elements, or the `magnitude` of one, is in this range, ends included."""
    values = widened(match[tensor]).astype(np.float64)
    values = np.abs(values) if magnitude else values
    return bool(np.any((low <= values) & (values <= high)))


def exceeds(match: Match, tensor: str, other: str) -> bool:
    """One of its elements is above the other tensor's, after broadcasting."""
    return bool(np.any(widened(match[tensor]) > widened(match[other])))


def same_values(match: Match, tensor: str, other: str) -> bool:
    """It has the other tensor's shape and values."""
    return bool(np.array_equal(match[tensor], match[other]))


def same_shape(match: Match, tensor: str, other: str) -> bool:
    """It has the other tensor's shape."""
    return match[tensor].shape == match[other].shape


def same_dtype(match: Match, tensor: str, other: str) -> bool:
    """It has the other tensor's dtype."""
    return bool(match[tensor].dtype == match[other].dtype)


def more_axes(match: Match, tensor: str, other: str) -> bool:
    """It has more axes than the other tensor."""
    return match[tensor].ndim > match[other].ndim


def has_attribute(match: Match, tensor: str, name: str, among: list[Any] | None = None) -> bool:
    """The node that gives it has this attribute, at one of these values if any are listed."""
    value = match.node(tensor).attrs.get(name)
    return value is not None and (
        among is None or (list(value) if isinstance(value, tuple) else value) in among
    )
