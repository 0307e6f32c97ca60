"""Strategies for sizes. Each settles axes, and leaves alone those that are fixed or settled already."""

import math
from collections.abc import Sequence

from conformance.core.op import Axis
from conformance.core.variant import axis_names
from conformance.inputs.draw import SMALL, Draw
from reference.numerics import domain

HIDDEN = (768, 4096, 384)  # The widths of transformers.
VOCABULARY = (32_000, 4096, 1000)
KEYS = (512, 197, 128)
FEATURE_MAPS = (56, 28, 14)
_ONE_IN = 16


def named(axes: Sequence[Axis]) -> list[str]:
    return [axis for axis in axes if isinstance(axis, str)]


def every_input(draw: Draw) -> list[str]:
    """The dynamic axes of all the inputs."""
    return axis_names(draw.variant.inputs)


def along_dim(draw: Draw, name: str = "input") -> list[str]:
    """The dynamic ones of the axes that the attribute `dim` names."""
    axes = draw.every_axis(name)
    return named([axes[at] for at in domain.axes("dim", draw.attrs["dim"], len(axes))])


def filled(draw: Draw, axes: Sequence[Axis], least: int = 1) -> None:
    for axis in named(axes):
        draw.size(axis, at_least=least)


def like_a_model(
    draw: Draw, axes: Sequence[str], sizes: Sequence[int], one_in: int = _ONE_IN
) -> bool:
    """Now and then, gives each of these axes a size that real models have, and keeps the others tiny."""
    if not axes or any(axis in draw.sizes for axis in axes) or not draw.one_in(one_in):
        return False
    draw.note("sizes of real models")
    draw.sizes.update(dict.fromkeys(axes, draw.choice(sizes)))
    for axis in every_input(draw):
        draw.size(axis, (1, 2))
    draw.mood = draw.choice(("tame", "tame", "mixed"))
    return True


def rows(draw: Draw, reduced: Sequence[str], sizes: Sequence[int] = HIDDEN) -> bool:
    """For an op that reduces these axes. Says whether they came out long."""
    if like_a_model(draw, reduced[-1:], sizes) or draw.long(reduced):
        for axis in every_input(draw):
            draw.size(axis, (1, 2))
        return True
    others = [axis for axis in every_input(draw) if axis not in reduced]
    draw.spread([*others, *reduced])
    return False


def images(draw: Draw, least: Sequence[int], room: int = 4, name: str = "input") -> None:
    """The last axes get `least` pixels or more, and in the export's example `room` more than that."""
    axes = draw.every_axis(name)
    spatial = axes[-len(least) :]
    heavy = math.prod(axis for axis in axes if isinstance(axis, int)) > 64
    if not heavy and not like_a_model(draw, named(spatial), FEATURE_MAPS, 2 * _ONE_IN):
        draw.spread(named(axes))
    for axis, size in zip(spatial, least, strict=True):
        for each in named([axis]):
            more = (
                0 if each in draw.sizes else draw.choice((room, 0, 1, *(() if heavy else SMALL), 2))
            )
            draw.size(each, (1,), at_least=max(size, 1) + more)
    filled(draw, axes[-len(least) - 1 :])
    for axis in named(axes):
        draw.size(axis, (1, 2) if heavy else (2, 1, 3))
