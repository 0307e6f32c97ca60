"""Conditions on the nodes of a graph, for TVM's entries."""

from collections.abc import Mapping, Sequence

from conformance.core.op import Axis
from conformance.ledger.patterns import Match, Wiring

_BROADCASTING = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Mod", "And", "Or", "Xor", "Where", "PRelu"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
    *("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitShift"),
}
# These hold the sizes of their operands against each other in ways of their own.
_JOINING = {"MatMul", "MatMulInteger", "Gemm", "Concat", "Conv", "ConvTranspose"}
_WITH_WEIGHTS = {"InstanceNormalization", "GroupNormalization"}


def tvm_cannot_prove_its_shape(match: Match, tensor: str) -> bool:
    """The node that gives it sets a dynamic axis against another size, or squeezes whichever are 1."""
    node, wiring = match.node(tensor), match.wiring
    inputs = [name for name in node.inputs if name]
    if not any(name in wiring.dynamic for name in inputs):
        return False
    if node.kind == "Squeeze":
        return len(inputs) == 1 and "axes" not in node.attrs
    if node.kind not in _BROADCASTING:
        return node.kind in _JOINING | _WITH_WEIGHTS
    shapes = [_axes(wiring, name) for name in inputs]
    places = range(1, 1 + max(map(len, shapes)))
    return any(len({each[-at] for each in shapes if len(each) >= at} - {1}) > 1 for at in places)


def tvm_holds_it_as_a_number(match: Match, tensor: str) -> bool:
    """It has no axes, and is a size from a Shape or is worked out from such sizes and constants."""
    return _is_a_number(match.wiring, match.names[tensor])


def node_has_computed_settings(match: Match, tensor: str) -> bool:
    """An input of the node that gives it, after the first, is not stored in the model."""
    return any(name and name not in match.wiring.stored for name in match.node(tensor).inputs[1:])


def expand_keeps_an_axis(match: Match, tensor: str) -> bool:
    """The Expand that gives it has a result in another shape than its sizes say."""
    sizes = match.wiring.values[match.node(tensor).inputs[1]]
    return match[tensor].shape != tuple(sizes)


def expand_has_fewer_sizes_than_axes(match: Match, tensor: str) -> bool:
    """The Expand that gives it has fewer sizes than its input has axes."""
    return match.wiring.values[match.node(tensor).inputs[1]].size < match[tensor].ndim


def stride_leaves_a_remainder(match: Match, tensor: str) -> bool:
    """A stride of the pool that gives it does not divide the size of its axis."""
    node = match.node(tensor)
    sizes = match.wiring.values[node.inputs[0]].shape[2:]
    return any(size % step for size, step in zip(sizes, node.attrs["strides"], strict=True))


def stride_exceeds_the_kernel(match: Match, tensor: str) -> bool:
    """The pool that gives it skips pixels between its windows."""
    attrs = match.node(tensor).attrs
    return any(step > n for step, n in zip(attrs["strides"], attrs["kernel_shape"], strict=True))


def node_is_dilated(match: Match, tensor: str) -> bool:
    """The node that gives it has a dilation above 1."""
    return any(each > 1 for each in match.node(tensor).attrs["dilations"])


def changes_a_leading_axis(match: Match, tensor: str) -> bool:
    """One of its first two axes has another size than in the first input of the node that gives it."""
    return match[tensor].shape[:2] != match.wiring.values[match.node(tensor).inputs[0]].shape[:2]


def has_a_single_pixel_along_an_axis(match: Match, tensor: str) -> bool:
    """One of its axes after the first two has size 1."""
    return 1 in match[tensor].shape[2:]


def scales_to_a_fraction(match: Match, tensor: str, scales: str) -> bool:
    """One of its sizes, times its scale, is no whole number."""
    return bool((match[scales] * match[tensor].shape % 1).any())


def has_open_axes(match: Match, tensor: str, low: int) -> bool:
    """The graph leaves the sizes of at least so many of its axes open."""
    return sum(isinstance(axis, str) for axis in _axes(match.wiring, match.names[tensor])) >= low


def _is_a_number(wiring: Wiring, name: str) -> bool:
    if name not in wiring.writers or wiring.values[name].ndim:
        return False
    node = wiring.writers[name]
    if node.kind in ("Gather", "Squeeze"):
        source = wiring.writers.get(node.inputs[0])
        return bool(source and source.kind in ("Shape", "Slice", "Concat"))
    is_folded = node.kind in _BROADCASTING or node.kind in ("Cast", "CastLike", "Neg", "Identity")
    return is_folded and any(_is_a_number(wiring, each) for each in node.inputs)


def _axes(wiring: Wiring, name: str) -> Sequence[Axis]:
    """Raises `KeyError` for a dynamic tensor whose axes have no names here."""
    if name not in wiring.dynamic:
        return wiring.values[name].shape
    return (wiring.dynamic if isinstance(wiring.dynamic, Mapping) else {})[name]
