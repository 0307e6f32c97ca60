"""What quantizing and dequantizing share: the layouts and formats of their codes, and their scales."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.core.dtypes import CODES, rounded, widened
from conformance.core.op import Arguments, Axes, Shapes, Space
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.ops.quantized import codes, grid_for
from reference.numerics import Array

REALS = ("float32", "float16", "bfloat16")
HOLDERS = (*CODES, "uint16", "int16", "float32")  # The last holds float8 and float4.
OPSETS = (10, 13, 19, 21, 23, 25)
_PARAMETERS = ("scale", "zero_point")
_BLOCKS = "blocks"
_FLOAT8 = ("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz")


def shapes(input: tuple[int, ...], scale: tuple[int, ...] = ()) -> Shapes:
    return {"input": input, "scale": scale, "zero_point": scale}


def spaces(**of_reals: tuple[Any, ...]) -> list[Space]:
    """`of_reals` are further attributes for float8 codes. A format names 16-bit codes too, so that
    each opset is sure to meet them.
    """
    whole, channels = shapes((2, 3)), shapes((2, 3, 4), (3,))
    along_rows, along_columns = shapes((2, 40), (2, 3)), shapes((5, 3), (3, 3))

    def formats(holder: str, *names: str, **attrs: tuple[Any, ...]) -> Space:
        return Space([whole, channels], {"format": names, **attrs}, [holder], ["float32"])

    return [
        Space([whole, channels], index_dtypes=CODES),
        Space([shapes((2, 3), (2,))], {"axis": [0]}, CODES[::-1], ["float32"]),
        Space([along_rows], {"axis": [-1], "block_size": [16]}, ["int8"]),
        Space([along_columns], {"axis": [0], "block_size": [2]}, ["uint8"]),
        Space([along_rows], {"block_size": [19], "format": ["uint4"]}, ["uint8"]),
        Space([along_columns], {"axis": [-2], "block_size": [2], "format": ["int4"]}, ["int8"]),
        formats("uint8", "uint4", "uint2"),
        formats("int8", "int4", "int2"),
        formats("uint16", "uint16"),
        formats("int16", "int16"),
        formats("float32", *_FLOAT8, "float4_e2m1fn", **of_reals),
        Space([whole], {"format": _FLOAT8[:2], **of_reals}, ["float32"], ["float16"]),
    ]


FURTHER = [
    Space([shapes((2, 3, 4, 5), (5,)), shapes((5,), (5,))], {"axis": [-1]}, CODES),
    Space([shapes((2, 3, 4, 5)), shapes(())], index_dtypes=CODES),
]


def parameters_axes(attrs: Mapping[str, Any], axes: Axes) -> Axes:
    """They are the input's, but for the blocks."""
    along, axis = [*axes["input"]], attrs["axis"]
    if not (isinstance(axis, int) and -len(along) <= axis < len(along)):
        return {}
    if attrs["block_size"]:
        along[axis] = _BLOCKS
    own = along if attrs["block_size"] else [along[axis]]
    return {name: own for name in _PARAMETERS if len(axes.get(name, ())) == len(own)}


def settle_sizes(draw: Draw) -> None:
    axes, size = draw.axes("input"), draw.attrs["block_size"]
    blocked = str(draw.every_axis("input")[draw.attrs["axis"]]) if size else ""
    if size and not draw.one_in(3):  # Whole blocks, or a ragged last one.
        count, short = draw.choice((2, 1, 3, 5)), draw.choice((0, 1, size - 1))
        draw.sizes.setdefault(blocked, count * size - short)
    if not draw.long(axes, reduced=False):
        draw.spread(axes)
    if size:
        draw.sizes[_BLOCKS] = -(-draw.size(blocked) // size)


def scales(draw: Draw) -> Array:
    """Finite and not 0, as the dtype holds them. Only a power of two can give an exact tie."""
    shape, rng, form = draw.shape("scale"), draw.rng, draw.format
    if draw.is_extreme("scale"):
        found = draw.values(shape, _EXTREME)
        found = found if draw.one_in(4) else np.abs(found)
    elif draw.one_in(2):
        found = 2.0 ** rng.integers(-7, 3, shape)
    else:
        found = 10 ** rng.uniform(-3, 0.5, shape)
    held = widened(rounded(np.clip(found, -form.largest, form.largest), draw.variant.dtype))
    return np.where(held == 0, regimes.least(form), held)


_EXTREME = (
    *(regimes.moderate, regimes.any_magnitude, regimes.one_magnitude),
    *(regimes.near_smallest, regimes.near_largest, regimes.special),
)


def zero_points(draw: Draw, name: str) -> Array:
    """For the codes of that input. Those of reals and of int32 have none but 0."""
    grid, shape = grid_for(draw, name), draw.shape("scale")
    has_one = grid.is_whole and grid.most < 2**16 and not draw.one_in(4)
    return codes(draw, shape, grid) if has_one else np.zeros(shape)


def for_each_element(draw: Draw, parameter: Array) -> Array:
    shape, axis, size = draw.shape("input"), draw.attrs["axis"], draw.attrs["block_size"]
    if size:
        return np.take(parameter, np.arange(shape[axis]) // size, axis)
    return parameter.reshape(-1, *[1] * len(shape[axis:][1:])) if parameter.ndim else parameter


def one_block(given: Arguments) -> list[Arguments]:
    return [*_blocks(given)] if given.attrs["block_size"] else []


def _blocks(given: Arguments) -> Iterator[Arguments]:
    axis, size, x = given.attrs["axis"], given.attrs["block_size"], given.inputs["input"]
    count = given.inputs["scale"].shape[axis]
    for block in range(count) if count > 1 else ():
        inputs = {name: array.take([block], axis) for name, array in given.inputs.items()}
        inputs["input"] = x.take(np.arange(x.shape[axis])[block * size :][:size], axis)
        yield replace(given, inputs=inputs)
