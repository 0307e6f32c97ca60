"""Conditions on the nodes of a graph, for OpenVINO's entries."""

import numpy as np

from conformance.ledger.patterns import Match
from reference.numerics import Array

# A Slice's ends are often the largest int64, which still means the end when it is cut to 32 bits.
_WITH_HARMLESS_LIMITS = ("Slice",)
_OF_GELU = np.array([2**0.5, 2**-0.5, (2 / np.pi) ** 0.5, 0.044715, 0.5, 1, 3])


def node_has_an_integer_past(match: Match, tensor: str, bits: int) -> bool:
    """The node that gives it takes or gives a whole number whose magnitude is 2 to that power, or more."""
    return any(
        np.any(np.abs(each.astype(np.float64)) >= 2.0**bits) for each in _integers(match, tensor)
    )


def node_takes_an_empty_constant(match: Match, tensor: str) -> bool:
    """The node that gives it takes a stored tensor that has no elements."""
    node, wiring = match.node(tensor), match.wiring
    inputs = node.inputs[:1] if node.kind == "Resize" else node.inputs  # Its empty ones are absent.
    return any(name in wiring.stored and not wiring.values[name].size for name in inputs)


def one_element_constant_adds_axes(match: Match, tensor: str) -> bool:
    """The node that gives it has more axes than any operand but a constant of one element."""
    wiring = match.wiring
    operands = ((name, wiring.values[name]) for name in match.node(tensor).inputs)
    others = [each for name, each in operands if each.size != 1 or name not in wiring.constants]
    return bool(others) and all(each.ndim < match[tensor].ndim for each in others)


def is_nearly_a_gelu_constant(match: Match, tensor: str) -> bool:
    """It is one number, within 1% of one in GELU's formulas, and further from it than rounding leaves it."""
    if match[tensor].size != 1:
        return False
    distance = np.abs(float(match[tensor].item()) / _OF_GELU - 1).min()
    return bool(2.0**-23 < distance < 0.01)


def merged_factor_leaves_float32(match: Match, tensor: str, other: str) -> bool:
    """The constants of the two nodes, each a Mul or a Div, make a factor that is no normal float32."""
    factor, wiring, limits = np.ones(()), match.wiring, np.finfo(np.float32)
    for node in (match.node(tensor), match.node(other)):
        name = [each for each in node.inputs if each in wiring.constants][-1]
        size = np.abs(wiring.values[name].astype(np.float64))
        factor = factor / size if node.kind == "Div" else factor * size
    return bool(np.any((factor > limits.max) | ((factor > 0) & (factor < limits.tiny))))


def reduces_a_negative_axis(match: Match, tensor: str) -> bool:
    """The reduction that gives it counts one of its axes from the end."""
    node = match.node(tensor)
    given = [match.wiring.values[name] for name in node.inputs[1:] if name]
    return bool(np.any(np.asarray(given[0] if given else node.attrs["axes"]) < 0))


def repeats_a_value(match: Match, tensor: str) -> bool:
    """Two of its elements are equal."""
    return np.unique(match[tensor]).size < match[tensor].size


def a_scale_leaves_its_axis_as_long(match: Match, tensor: str) -> bool:
    """The Resize that gives it has a scale other than 1 for an axis whose size stays the same."""
    node, values = match.node(tensor), match.wiring.values
    before, after = values[node.inputs[0]].shape, match[tensor].shape
    scales = values[node.inputs[:3][-1]]
    axes = node.attrs.get("axes", range(len(before)))
    return any(s != 1 and before[at] == after[at] for at, s in zip(axes, scales, strict=True))


def _integers(match: Match, tensor: str) -> list[Array]:
    node = match.node(tensor)
    inputs = node.inputs[:1] if node.kind in _WITH_HARMLESS_LIMITS else node.inputs
    arrays = (match.wiring.values[name] for name in (*inputs, *node.outputs) if name)
    return [each for each in arrays if each.dtype.kind in "iu"]
