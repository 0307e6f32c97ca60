from dataclasses import replace

import numpy as np

import reference
from conformance.core.op import Arguments, Input, Op, Space
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.inputs.operands import SUMMED, terms
from conformance.ops import forms_in
from conformance.ops.quantized import codes
from conformance.ops.quantized.conversions import REALS
from reference.numerics import Array
from reference.numerics.grids import Grid

_INT8 = 4  # The accuracy level at which a kernel may quantize the input, which must then be finite.


def _draw(draw: Draw) -> dict[str, Array]:
    rows = draw.axes("input")
    if draw.one_in(4):  # A decoder's one token has kernels of its own.
        draw.sizes = dict.fromkeys(rows, 1) | draw.sizes
    draw.spread(rows)
    is_quantized, largest = draw.attrs["accuracy_level"] == _INT8, draw.format.largest
    x = terms(draw, "input", regimes.FINITE if is_quantized else SUMMED)
    found = {
        "input": np.clip(x, -largest, largest) if is_quantized else x,
        "weight": _packed(draw, draw.shape("weight")),
        "scales": draw.reals("scales", regimes.FINITE) / draw.choice((16, 1, 256)),
    }
    if draw.has("zero_points"):
        found["zero_points"] = _zero_points(draw)
    return found | ({"bias": draw.reals("bias")} if draw.has("bias") else {})


def _packed(draw: Draw, shape: tuple[int, ...]) -> Array:
    bits = draw.attrs["bits"]
    shifts = np.arange(0, 8, bits)
    return codes(draw, (*shape, len(shifts)), Grid(0, 2**bits - 1)) @ 2.0**shifts


def _zero_points(draw: Draw) -> Array:
    shape, grid = draw.shape("zero_points"), Grid(0, 2 ** draw.attrs["bits"] - 1)
    if next(t.dtype for t in draw.variant.inputs if t.name == "zero_points") == "uint8":
        return _packed(draw, shape)
    return codes(draw, shape, grid) + draw.rng.uniform(-0.5, 0.5, shape) * draw.choice((1, 0))


def _one_feature(given: Arguments) -> list[Arguments]:
    count = len(given.inputs["weight"])
    weights = {name: array for name, array in given.inputs.items() if name != "input"}
    fits = count > 1 and all(len(array) == count for array in weights.values())
    cuts = ({name: array[[row]] for name, array in weights.items()} for row in (0, -1) * fits)
    return [replace(given, inputs={**given.inputs, **cut}) for cut in cuts]


def _space(
    depth: int,
    count: int,
    size: int,
    bits: int = 4,
    zeros: str = "",
    bias: bool = False,
    batch: tuple[int, ...] = (2,),
    only: tuple[str, ...] = ("float32",),
) -> Space:
    """A layer from `depth` features to `count`, in blocks of that `size`. `zeros` is their dtype."""
    blocks = -(-depth // size)
    example = {
        "input": (*batch, depth),
        "weight": (count, blocks, size * bits // 8),
        "scales": (count, blocks),
    }
    if zeros:
        example["zero_points"] = (count, -(-blocks * bits // 8) if zeros == "uint8" else blocks)
    example |= {"bias": (count,)} if bias else {}
    levels = (0, _INT8, 1, 2, 3) if not only else (0, _INT8)
    return Space([example], {"bits": [bits], "accuracy_level": levels}, [zeros or "uint8"], only)


OP = Op(
    reference.matmul_nbits,
    inputs={
        "input": Input("... K"),
        "weight": Input("N B L", ["uint8"], constant=True),
        "scales": Input("S | N B", constant=True),
        "zero_points": Input("Z | N Z", ["uint8", *REALS], constant=True),
        "bias": Input("N", constant=True),
    },
    spaces=[
        _space(64, 16, 32, only=()),
        _space(33, 2, 16, zeros="uint8", bias=True, only=("float32", "float16")),
        _space(96, 13, 32, zeros="uint8", batch=(2, 3)),
        _space(200, 5, 64, zeros="uint8", bias=True),
        _space(768, 16, 256),
        _space(32, 2, 16, zeros="float32"),
        _space(70, 3, 32, zeros="float16", only=("float16",)),
        _space(40, 3, 16, 8, "uint8", bias=True),
        _space(300, 9, 128, 8),
        _space(80, 3, 16, 2, "uint8"),
        _space(256, 8, 64, 2, bias=True),
        _space(512, 1, 512),
    ],
    draw=_draw,
    forms=forms_in("quantized", "pytorch", "graph"),
    opsets=(),
    dtypes=REALS,
    fixed_axes=lambda attrs: ("K", "N", "B", "L", "S", "Z"),
    smaller=_one_feature,
    further=[_space(1024, 80, 128, only=())],
    longest={"d1": 301, "d2": 64},
    nodes=["com.microsoft.MatMulNBits"],
)
