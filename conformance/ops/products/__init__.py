"""The strategies that the products share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conformance.core.op import Space
from conformance.inputs import integers, shapes
from conformance.inputs.draw import Draw
from conformance.inputs.operands import all_terms
from conformance.ops.forms.arguments import each
from reference.numerics import Array

CONVOLVED = ("C", "O", "G", "kh", "kw")  # A model's weights fix these.


def over_k(draw: Draw) -> dict[str, Array]:
    shapes.rows(draw, [axis for axis in shapes.every_input(draw) if axis == "k"])
    return all_terms(draw)


def integers_over_k(draw: Draw) -> dict[str, Array]:
    shapes.rows(draw, [axis for axis in shapes.every_input(draw) if axis == "k"])
    return integers.all_terms(draw)


def convolved(draw: Draw) -> dict[str, Array]:
    images_for_weight(draw)
    return all_terms(draw)


def images_for_weight(draw: Draw) -> None:
    kernel, padding = draw.shape("weight")[2:], draw.attrs["padding"]
    reach = np.multiply(each(draw.attrs["dilation"], len(kernel)), np.subtract(kernel, 1))
    sides = (
        reach
        if padding == "same"
        else 0
        if padding == "valid"
        else np.multiply(each(padding, len(kernel)), 2)
    )
    shapes.images(draw, (reach + 1 - sides).tolist(), 2 * max(each(draw.attrs["stride"])))


def convolution_space(
    input: tuple[int, ...],
    weight: tuple[int, ...],
    bias: int = 0,
    only: Sequence[str] = (),
    **attrs: Any,
) -> Space:
    """One convolution. The attributes hang on the shapes, so they do not combine freely."""
    example = {"input": input, "weight": weight} | ({"bias": (bias,)} if bias else {})
    return Space([example], {name: [value] for name, value in attrs.items()}, dtypes=only)
