"""What onnxruntime's rewrites and kernels forget to check."""

import numpy as np

from conformance.ledger.patterns import Match


def is_dequantized(match: Match, tensor: str) -> bool:
    node = match.wiring.writers.get(match.names[tensor])
    return node is not None and node.kind == "DequantizeLinear"


def has_a_fractional_reciprocal(match: Match, tensor: str) -> bool:
    return bool(np.any(np.float32(1) / match[tensor].astype(np.float32) % 1))


def range_counts_from_the_end(match: Match, tensor: str) -> bool:
    """The Range that gives it has a negative start or limit."""
    return any(match.wiring.values[name].item() < 0 for name in match.node(tensor).inputs[:2])


def same_padding_is_negative(match: Match, tensor: str) -> bool:
    """The last window of the pool that gives it ends before its axis does."""
    node = match.node(tensor)
    sizes, kernel = match.wiring.values[node.inputs[0]].shape[2:], node.attrs["kernel_shape"]
    strides, dilations = (np.array(node.attrs.get(name, 1)) for name in ("strides", "dilations"))
    last = np.subtract(sizes, 1)
    return bool(np.any(last // strides * strides + np.subtract(kernel, 1) * dilations < last))


def steps_back_to_the_largest_integer(match: Match, tensor: str, other: str) -> bool:
    """`tensor` has a Slice's ends, and `other` its steps."""
    return bool(np.any(np.isin(match[tensor], (2**31 - 1, 2**63 - 1)) & (match[other] < 0)))


def quantizes_on_another_grid(match: Match, tensor: str, other: str) -> bool:
    """The QuantizeLinear nodes that give the two differ in their scale or their zero point."""
    first, second = (
        [match.wiring.values[name].tolist() for name in match.node(each).inputs[1:] if name]
        for each in (tensor, other)
    )
    return first != second


def is_dilated_window(match: Match, tensor: str) -> bool:
    return max(match.node(tensor).attrs.get("dilations", [1])) > 1


def is_the_exponent_of_a_square(match: Match, tensor: str) -> bool:
    return bool(np.all(match[tensor] == 2))


def adds_up_past_float64(match: Match, tensor: str) -> bool:
    return bool(np.abs(match[tensor].astype(np.float64)).sum() >= 2**53)
