"""What it means that a model declares an axis dynamic, and runs at only one size of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from conformance.model.inputs.other_sizes import OpenAxes, Sizes
from reports.format.layers import FixedAxis

# Their weights set the number of features, whatever the model calls that axis.
_WEIGHTED = re.compile("MatMul|Gemm|Conv|Einsum|Attention|LSTM|GRU|RNN|Norm|PRelu|ai.onnx.ml")


@dataclass(frozen=True)
class Refusal:
    """Why the model does not take these sizes. If the reference fails at a node of the type `kind`, it
    `is_confirmed` when the runtime fails too.
    """

    sizes: Sizes
    why: str
    kind: str = ""
    is_confirmed: bool = False


def fixed_axes(
    axes: OpenAxes, stuck: Sequence[str], refusals: Sequence[Refusal]
) -> list[FixedAxis]:
    """Of the `stuck` axes, which ran at no other size, those that were refused one by themselves."""
    own = [
        each
        for each in refusals
        if each.sizes.keys() <= set(stuck) and 1 not in each.sizes.values()
    ]
    return [
        _fixed(axes, label, [each for each in own if label in each.sizes])
        for label in stuck
        if any(each.sizes.keys() == {label} for each in own)
    ]


def _fixed(axes: OpenAxes, label: str, refusals: Sequence[Refusal]) -> FixedAxis:
    name, size = axes.name(label), axes.first[label]
    if _may_follow_another(axes, label) or _is_parameter(axes, label):
        return FixedAxis(name, size, "harmless", refusals[0].why)
    for each in refusals:
        if each.kind == "Reshape" and each.is_confirmed:
            return FixedAxis(name, size, "wrong", each.why)
    is_features = not axes.is_leading(label) and all(_WEIGHTED.search(e.kind) for e in refusals)
    return FixedAxis(name, size, "harmless" if is_features else "not checked", refusals[0].why)


def _may_follow_another(axes: OpenAxes, label: str) -> bool:
    """Whether an axis of the same size is held fixed, with which this one may have to agree."""
    sizing, is_open = axes.sizing, {place for each in axes.places.values() for place in each}
    held = (place for place in sizing.dynamic if place not in is_open)
    return any(sizing.shapes[name][at] == axes.first[label] for name, at in held)


def _is_parameter(axes: OpenAxes, label: str) -> bool:
    """Such as a scale or a count, which exporters declare as a vector of any length."""
    shapes, names = axes.sizing.shapes, {name for name, _ in axes.places[label]}
    return len(names) < len(shapes) and all(len(shapes[name]) == 1 for name in names)
