"""What the rules of onnxscript's optimiser forget to check."""

import math

import numpy as np

from conformance.ledger.patterns import Match

_UPPER_LIMITS = {"Clip": slice(2, None), "Min": slice(1, None), "Max": slice(0), "Relu": slice(0)}


def is_a_scalar_taken_for_zero(match: Match, tensor: str) -> bool:
    return _is_taken_for(0, match, tensor)


def is_a_scalar_taken_for_one(match: Match, tensor: str) -> bool:
    return _is_taken_for(1, match, tensor)


def _is_taken_for(number: int, match: Match, tensor: str) -> bool:
    """It is another constant, within the tolerances of a rule's pattern."""
    if match.names[tensor] not in match.wiring.constants or match[tensor].ndim:
        return False
    value = float(match[tensor])
    return value != number and math.isclose(value, number, rel_tol=1e-5, abs_tol=1e-8)


def rises_above_an_earlier_clip(match: Match, tensor: str) -> bool:
    """It is above a constant upper limit of one of the clipping nodes in a row before its own."""
    wiring, node = match.wiring, match.node(tensor)
    limits: list[str] = []
    while (before := wiring.writers.get(node.inputs[0])) and before.kind in _UPPER_LIMITS:
        limits += before.inputs[_UPPER_LIMITS[before.kind]]
        node = before
    return any(np.any(match[tensor] > wiring.values[n]) for n in limits if n in wiring.constants)


def overflows_when_folded_into(match: Match, tensor: str, other: str) -> bool:
    """The largest factor of this norm, times the largest of those weights, is not finite."""
    node = match.node(tensor)
    scale, variance = (match.wiring.values[node.inputs[at]] for at in (1, 4))
    factors = scale / np.sqrt(variance + node.attrs.get("epsilon", 1e-5))
    return not np.isfinite(np.abs(factors).max() * np.abs(match[other]).max())


def lists_the_first_axis_in_order(match: Match, tensor: str, other: str) -> bool:
    """It is the constant [[0], [1], ...], up to the length of the other tensor."""
    every = np.arange(len(match[other]))[:, None]
    return match.names[tensor] in match.wiring.constants and np.array_equal(match[tensor], every)


def is_not_the_plain_product(match: Match, tensor: str, left: str, right: str) -> bool:
    """It has the shape of the product of the two, but the Reshapes have paired other elements."""
    inner = match.wiring.writers[match.node(tensor).inputs[0]]
    paired = [match.wiring.values[name].shape for name in inner.inputs]
    plain, own = _probed(match[left].shape, match[right].shape), _probed(*paired)
    return plain.shape == match[tensor].shape and not np.array_equal(plain.ravel(), own.ravel())


def _probed(*shapes: tuple[int, ...]) -> np.ndarray:
    """A product of small whole numbers, which is exact and tells the pairings apart."""
    left, right = (np.random.default_rng(at).integers(64, size=n) for at, n in enumerate(shapes))
    return np.asarray(left.astype(np.float64) @ right)


def is_the_lower_half_of_an_odd_axis(match: Match, tensor: str, other: str) -> bool:
    return match[other].shape[-1:] == (2 * match[tensor].shape[-1] + 1,)


def is_read_before_the_node_of(match: Match, tensor: str, other: str) -> bool:
    wiring = match.wiring
    before = wiring.nodes[: wiring.nodes.index(match.node(other))]
    return any(match.names[tensor] in node.inputs for node in before)


def has_a_dilated_kernel(match: Match, tensor: str, other: str) -> bool:
    """The other tensor holds the weights."""
    pairs = zip(match.node(tensor).attrs["dilations"], match[other].shape[2:], strict=True)
    return any(dilation > 1 and size > 1 for dilation, size in pairs)


def has_parameters_in_another_dtype(match: Match, tensor: str) -> bool:
    given = (match.wiring.values[name] for name in match.node(tensor).inputs)
    return any(each.dtype != match[tensor].dtype for each in given)
