"""Codes, their scales and zero points, and products of them."""

import numpy as np

from conformance.core.dtypes import CODES, rounded, widened
from conformance.graphs.onnx.generating import operands
from conformance.graphs.onnx.generating.builder import Builder, Settings, Tensor, require
from conformance.graphs.onnx.generating.draws import Shape
from conformance.graphs.onnx.generating.recipes.elementwise import Recipe
from conformance.graphs.onnx.generating.recipes.layers import window
from reference.numerics import Array

_WITH_AXES, _WITH_16_BITS = 13, 21


def _zero_point(g: Builder, dtype: str, shape: Shape = ()) -> Array:
    usual = (0, 0, 128, 128, 100, 3, 255) if dtype[0] == "u" else (0, 0, 0, -128, 5, -20, 127)
    return rounded(np.reshape([g.pick(*usual) for _ in np.ndindex(shape)], shape), dtype)


def _grid(g: Builder, x: Tensor, step: float, reals: str, codes: str) -> Settings:
    """For the whole tensor, or for each place on one axis."""
    axis = operands.axis(g, x) if g.opset >= _WITH_AXES and x.rank and g.odd(0.2) else None
    shape = () if axis is None else (x.shape[axis],)
    scale = rounded(step * (g.arrays.uniform(0.5, 2, shape) if shape else 1), reals)
    require(scale.size and scale.all())
    has_zero = codes != "uint8" or not g.odd(0.2)
    zero = _zero_point(g, codes, shape) * (codes != "int32") if has_zero else None
    return {1: scale, 2: None if zero is None else rounded(zero, codes), "axis": axis}


def _quantize(g: Builder, x: Tensor) -> Settings:
    """Its range may be narrower than the values', so that some saturate."""
    require(x.is_real and x.is_finite)
    reach = float(np.abs(widened(x.array)).max(initial=0)) or 1
    step = g.pick(reach / 120, reach / 120, reach / 250, reach / 500, reach / 9, 0.05, 1)
    codes = g.pick(*CODES * 5, *("uint16", "int16") * (g.opset >= _WITH_16_BITS))
    return _grid(g, x, step, x.dtype, codes)


def _dequantize(g: Builder, x: Tensor) -> Settings:
    """Mostly with the grid that its codes were made on."""
    if x.kind == "QuantizeLinear" and x.settings and g.chance(0.92):
        return {key: x.settings.get(key) for key in (1, 2, "axis")}
    return _grid(g, x, g.pick(0.02, 0.05, 0.125, 1), "float32", x.dtype)


def requantized(g: Builder, dequantized: Tensor, x: Tensor) -> Tensor:
    """Its codes on the grid that another tensor was dequantized from."""
    return g.add("QuantizeLinear", {**(dequantized.settings or {}), 0: x})


def codes(g: Builder, dtype: str, *shape: int) -> Tensor:
    """Weights of 7 bits, since some processors add up pairs of products in 16."""
    low = 0 if dtype == "uint8" else -63
    return g.constant(rounded(g.arrays.integers(low, 64, shape), dtype))


def _zero_points(g: Builder, x: Tensor, w: Tensor) -> Settings:
    own, its = _zero_point(g, x.dtype), rounded(g.pick(0, 0, 3), w.dtype)
    return {1: w, 2: g.rarely(own, share=0.7), 3: g.rarely(its, share=0.6)}


def _mat_mul_integer(g: Builder, x: Tensor) -> Settings:
    require(x.rank > 1)
    return _zero_points(g, x, codes(g, g.pick(x.dtype, "int8"), x.shape[-1], g.pick(2, 3, 4)))


def _conv_integer(g: Builder, x: Tensor) -> Settings:
    found = window(g, x)
    w = codes(g, x.dtype, g.pick(1, 2, 3), x.shape[1], *found["kernel_shape"])
    return found | _zero_points(g, x, w)


def _scaled(recipe: Recipe) -> Recipe:
    def scaled(g: Builder, x: Tensor) -> Settings:
        found = recipe(g, x)
        scales = [np.array(g.pick(0.03, 0.05, 0.11) * by, np.float32) for by in (1, 0.3, 2)]
        own, its = _zero_point(g, x.dtype), rounded(0, found[1].dtype)
        every = x, scales[0], own, found[1], scales[1], its, scales[2], _zero_point(g, x.dtype)
        return {**found, **dict(enumerate(every))}

    return scaled


RECIPES: dict[str, Recipe] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    "DynamicQuantizeLinear": lambda g, x: {"outputs": 3},
    "MatMulInteger": _mat_mul_integer,
    "ConvInteger": _conv_integer,
    "QLinearMatMul": _scaled(_mat_mul_integer),
    "QLinearConv": _scaled(_conv_integer),
}
