"""Where `onnx.reference` computes a node wrongly."""

from collections.abc import Iterator

from conformance.ledger.patterns import Match


def normalises_several_axes_as_one(match: Match, tensor: str) -> bool:
    """Before opset 13 a softmax takes in every axis from its own on."""
    rank = match[tensor].ndim
    return bool(match.node(tensor).attrs.get("axis", 1) % rank < rank - 1)


def has_axes_that_shift_each_other(match: Match, tensor: str) -> bool:
    """Of a Squeeze or Unsqueeze: they are several, and negative or out of order."""
    axes = [*match.node(tensor).attrs["axes"]]
    return len(axes) > 1 and (min(axes) < 0 or axes != sorted(axes))


def pools_at_every_pixel(match: Match, tensor: str) -> bool:
    attrs = match.node(tensor).attrs
    return {*attrs.get("strides", ()), *attrs.get("dilations", ())} <= {1}


def has_pads_that_the_old_pool_misreads(match: Match, tensor: str) -> bool:
    attrs = match.node(tensor).attrs
    pads = attrs["pads"]
    return any(pads) and (len(pads) != 4 or pads[1] != pads[2] or bool(attrs.get("ceil_mode")))


def has_same_padding_that_is_lopsided(match: Match, tensor: str, other: str) -> bool:
    """The windows stop short of the end, or SAME_LOWER pads oddly or by a part of a stride."""
    is_lower = match.node(tensor).attrs["auto_pad"] == "SAME_LOWER"
    strides = match.node(tensor).attrs.get("strides", ())
    is_uneven = any(n % stride for n, stride in zip(match[other].shape[2:], strides, strict=False))
    overhangs = _overhangs(match, tensor, other)
    return any(each < 0 or (is_lower and (each % 2 or is_uneven)) for each in overhangs)


def has_a_window_past_its_pads(match: Match, tensor: str, other: str) -> bool:
    """One pixel past them does no harm, unless the padding is counted."""
    harmless = 0 if match.node(tensor).attrs.get("count_include_pad") else 1
    return any(each > harmless for each in _overhangs(match, tensor, other))


def _overhangs(match: Match, tensor: str, other: str) -> Iterator[int]:
    """For each axis of a pool of the other tensor, how far its last window ends past the `pads`."""
    attrs, sizes = match.node(tensor).attrs, match[other].shape[2:]
    ones, pads = [1] * len(sizes), attrs.get("pads", [0, 0] * len(sizes))
    for at, size in enumerate(sizes):
        start = (match[tensor].shape[2 + at] - 1) * attrs.get("strides", ones)[at]
        reach = (attrs["kernel_shape"][at] - 1) * attrs.get("dilations", ones)[at] + 1
        yield start + reach - size - pads[at] - pads[at + len(sizes)]
