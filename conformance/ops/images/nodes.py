from collections.abc import Sequence

import reference
from conformance.core.node import Node
from conformance.ops.windows import geometry
from reference.numerics import domain
from reference.numerics.definition import Output
from reference.numerics.tracked import Tracked
from reference.ops.images.pad import padded
from reference.shared.activations import or_as_it_is
from reference.shared.pooling import Windows

_GRID_MODES = {"linear": "bilinear", "cubic": "bicubic"}
_PAD_MODES = {"edge": "replicate", "wrap": "circular"}


def max_pool(node: Node) -> Output:
    domain.require(node.outputs == 1, "its indices are taken")
    domain.no_nan("its input", node[0].value)
    found = _windows(node)[0].maxima(node[0])
    return or_as_it_is(found, found)


def average_pool(node: Node) -> Output:
    windows, padding = _windows(node)
    return windows.means(
        node[0], windows.within(padding).sum(-1) if node.attrs["count_include_pad"] else None
    )


def _windows(node: Node) -> tuple[Windows, Sequence[tuple[int, int]]]:
    sizes, kernel = node[0].shape[2:], node.attrs["kernel_shape"]
    at = geometry(node, sizes, kernel)
    return Windows.sliding(sizes, kernel, at, bool(node.attrs.get("ceil_mode"))), at.padding


def grid_sample(node: Node) -> Output:
    mode = _GRID_MODES.get(node.attrs["mode"], node.attrs["mode"])
    attrs = {name: node.attrs[name] for name in ("padding_mode", "align_corners")}
    return reference.grid_sample.formula(node.p, *node.inputs, mode=mode, **attrs)


def pad(node: Node) -> Output:
    """It cuts before it pads. With a constant, it may also cut into the other side's padding."""
    x, sizes, mode = node[0], node.setting("pads", 1), node.attrs["mode"]
    axes = node.plain(3) or range(len(x.shape))
    fill = (
        Tracked.constant(node.p, node.attrs.get("value", 0))
        if node[2] is None
        else node[2].reshape()
    )
    for at, axis in enumerate(axes):
        low, high = sizes[at], sizes[at + len(axes)]
        cut = (min(low, 0), min(high, 0)), "constant"
        longer = [((max(low, 0), max(high, 0)), _PAD_MODES.get(mode, mode))] * (max(low, high) > 0)
        for sides, kind in [*longer, cut] if mode == "constant" else [cut, *longer]:
            x = padded(x, axis % len(x.shape), sides, kind, fill)
    return x
