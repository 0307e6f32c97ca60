"""The spec that the ops of two operands share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from conformance.core.op import Input, Op, Shapes, Space
from conformance.inputs import integers, regimes, shapes
from conformance.inputs.draw import Draw
from reference.numerics import Array, Definition

_SAME: Shapes = {"input": (2, 3), "other": (2, 3)}
_BROADCAST: list[Shapes] = [{"input": (2, 1, 4), "other": (3, 1)}, {"input": (2, 3), "other": ()}]
_FURTHER: list[Shapes] = [
    {"input": (), "other": (2,)},
    {"input": (), "other": ()},
    {"input": (2, 3, 4, 5), "other": (3, 1, 1)},
]
POSITIVE = (regimes.unit, regimes.any_fraction, regimes.near_zero_or_one)


def related(draw: Draw) -> tuple[Array, Array]:
    """Now and then the first is a whole multiple of the second, or a rounding away from one."""
    a, b = draw.reals("input"), draw.reals("other")
    style = draw.choice(("any", "any", "any", "multiple", "near a multiple"))
    if style == "any" or np.broadcast_shapes(a.shape, b.shape) != a.shape:
        return a, b
    draw.note("exact boundaries")
    off = draw.rng.integers(-2, 3, a.shape) * 2 * draw.format.u * (style != "multiple")
    return b * draw.rng.integers(-7, 8, a.shape) * (1 + off), b


def binary_op(
    definition: Definition,
    forms: Mapping[str, str],
    nodes: Sequence[str],
    attrs: Mapping[str, Sequence[Any]] | None = None,
    values: Callable[[Draw], tuple[Array, Array]] = related,
    integer_attrs: Mapping[str, Sequence[Any]] | None = None,
    integer_values: Callable[[Draw], tuple[Array, Array]] = integers.pair,
    **traits: Any,
) -> Op:
    names = list(definition.inputs)

    def draw(draw: Draw) -> dict[str, Array]:
        axes, mood = shapes.every_input(draw), draw.mood
        if not draw.long(axes, reduced=False):
            draw.spread(axes)
        draw.mood = mood
        found = integer_values(draw) if draw.variant.op.of_integers else values(draw)
        return dict(zip(names, found, strict=True))

    def space(examples: Sequence[Shapes], attrs: Mapping[str, Sequence[Any]] | None) -> Space:
        return Space(
            [dict(zip(names, each.values(), strict=True)) for each in examples], attrs or {}
        )

    return Op(
        definition,
        dict.fromkeys(names, Input()),
        [space([_SAME], attrs), space(_BROADCAST, None)],
        draw,
        forms,
        further=[space([*_BROADCAST, *_FURTHER], attrs)],
        longest={"d1": 4099, "d2": 1103, "d3": 301, "d4": 301},
        nodes=nodes,
        **{"opsets": (9,), "aten": [definition.name], **traits},
    ).with_integers(
        draw,
        spaces=[space([_SAME, _BROADCAST[1]], integer_attrs)],
        further=[space([*_BROADCAST, *_FURTHER], integer_attrs)],
    )
