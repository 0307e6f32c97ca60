"""What onnxruntime's rewrites and kernels forget to check."""

import numpy as np

from conformance.ledger.patterns import Match

_OF_GELU = (2**0.5, 0.5**0.5, 1, 0.5, 3, 0.044715, (2 / np.pi) ** 0.5)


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


def is_near_a_constant_of_gelu(match: Match, tensor: str) -> bool:
    """Farther from it than float32's rounding."""
    gaps = np.abs(match[tensor].astype(np.float64).reshape(-1, 1) / _OF_GELU - 1)
    return bool(np.any((gaps > 2**-23) & (gaps < 2e-3)))


def moves_the_first_axis_behind_the_batch(match: Match, tensor: str) -> bool:
    """The Transpose that gives it is one that a FusedMatMul calls transBatch."""
    last, perm = match[tensor].ndim - 1, [*match.node(tensor).attrs["perm"]]
    return last > 1 and perm[:-2] == [*range(1, last)] and {*perm[-2:]} == {0, last}


def differs_in_rank_from(match: Match, tensor: str, other: str) -> bool:
    return match[tensor].ndim != match[other].ndim


def graph_stores_float16(match: Match) -> bool:
    wiring = match.wiring
    stored = (wiring.values[name] for name in wiring.stored if name in wiring.values)
    return any(each.dtype == np.float16 for each in stored)


def is_scaled_off_the_output_channels(match: Match, tensor: str, other: str) -> bool:
    """`tensor` is a weight that is dequantized along an axis, and `other` the result of its layer."""
    weight, layer = match.node(tensor), match.node(other)
    wanted = 0 if layer.kind == "Conv" or layer.attrs.get("transB") else -1
    is_off = (weight.attrs.get("axis", 1) - wanted) % match[tensor].ndim
    return bool(is_off and match.wiring.values[weight.inputs[1]].size > 1)


def keeps_the_size_of_a_cropped_axis(match: Match, tensor: str) -> bool:
    """Of the Resize that gives it."""
    node = match.node(tensor)
    x, region = (match.wiring.values[name] for name in node.inputs[:2])
    axes = node.attrs.get("axes", range(x.ndim))
    return any(
        x.shape[axis] == match[tensor].shape[axis] and (start, end) != (0, 1)
        for axis, start, end in zip(axes, *region.reshape(2, -1), strict=True)
    )


def is_a_short_one_sided_spectrum(match: Match, tensor: str) -> bool:
    """The inverse DFT that gives it has fewer bins than its length asks for."""
    bins = match.wiring.values[match.node(tensor).inputs[0]].shape[:-1]
    sizes = zip(bins, match[tensor].shape[:-1], strict=True)
    return any(given < length // 2 + 1 for given, length in sizes)


def has_one_query_for_several_keys(match: Match, tensor: str, other: str) -> bool:
    return bool(match[tensor].shape[-2] == 1 < match[other].shape[-2])


def reorders_an_empty_operand(match: Match, tensor: str) -> bool:
    """The Einsum that gives it has an operand whose labels are not in the order in which they first
    appear, and which is empty along one that the first operand has.
    """
    node = match.node(tensor)
    terms = node.attrs["equation"].partition("->")[0].replace("...", ".").split(",")
    for term, name in zip(terms, node.inputs, strict=True):
        sizes = dict(zip(term, match.wiring.values[name].shape, strict=True))
        labels = [label for label in term if sizes[label] != 1]
        is_empty = any(sizes.get(label) == 0 for label in terms[0])
        if is_empty and labels != sorted(labels, key="".join(terms).index):
            return True
    return False


def pads_its_output_by_a_stride(match: Match, tensor: str) -> bool:
    """The ConvTranspose that gives it has an output_padding as large as its stride."""
    attrs = match.node(tensor).attrs
    return bool(np.greater_equal(attrs["output_padding"], attrs.get("strides", 1)).any())


def has_a_quotient_past_int32(match: Match, tensor: str, other: str) -> bool:
    """`other` is the scale by which it is quantized."""
    return bool(np.any(match[tensor].astype(np.float64) / match[other] > 2**31 - 2**10))


def is_only_in_float32(match: Match, tensor: str, value: float) -> bool:
    """It is one number, which differs from `value` and rounds to it in float32."""
    number = match[tensor].item()
    return bool(number != value and np.float32(number) == value)


def has_a_narrower_dtype(match: Match, tensor: str, other: str) -> bool:
    return match[tensor].itemsize < match[other].itemsize
