"""Activations, arithmetic, comparisons and casts."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.core.dtypes import rounded
from conformance.graphs.onnx.generating import operands
from conformance.graphs.onnx.generating.builder import Builder, Settings, Tensor, require

Recipe = Callable[[Builder, Tensor], Settings]

_PLAIN = """Identity Neg Abs Sign Relu Sigmoid Tanh Erf Exp Log Sqrt Reciprocal Floor Ceil Round Sin Cos
Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Softplus Softsign HardSwish Mish Not BitwiseNot
IsNaN"""
_BINARY = "Add Sub Mul And Or Xor BitwiseAnd BitwiseOr BitwiseXor"
COMPARISONS = ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")
_TARGETS = (*("float32", "float16", "int64", "int32") * 3, "float64", "float64", "bool", "bool")
_RARE_TARGETS = ("int8", "uint8", "int16", "uint32", "bfloat16", "uint16", "uint64")


def partner(g: Builder, x: Tensor) -> Tensor:
    if g.chance(0.05):
        return x
    return operands.const(g, x) if g.chance(0.9 if x.is_constant else 0.6) else operands.other(g, x)


def _either_way(g: Builder, x: Tensor, y: Tensor) -> Settings:
    return {0: y, 1: x} if g.chance(0.35) else {1: y}


def _binary(g: Builder, x: Tensor) -> Settings:
    return _either_way(g, x, partner(g, x))


def _divide(g: Builder, x: Tensor) -> Settings:
    y = partner(g, x)
    y = y if y.array.all() else operands.nonzero(g, y)
    return _either_way(g, x, y) if x.array.all() else {1: y}


def _mod(g: Builder, x: Tensor) -> Settings:
    return _divide(g, x) | {"fmod": 1 if x.is_real else g.rarely(0, 1, 1)}


def _power(g: Builder, x: Tensor) -> Settings:
    if not x.is_real:
        return {1: g.pick(0, 1, 2, 2, 3)}
    exponents = [2, 2, 2, 3, 1, 0, 4, *(-1, -2) * bool(x.array.all())]
    exponents += (0.5, 0.5, -0.5, 1.5, 2.5, 1 / 3) * bool((x.array > 0).all())  # type: ignore[arg-type]
    exponent = g.pick(*exponents)
    if exponent % 1 == 0 and g.opset >= 12 and g.odd(0.12):
        return {1: np.array(exponent, g.pick("int64", "int32"))}
    if g.odd(0.1):
        return {0: g.pick(2, 0.5, 10, math.e), 1: x}
    return {1: operands.full(g, x, exponent) if g.odd(0.2) else operands.filled(g, x, exponent)}


def _threshold(g: Builder, x: Tensor) -> Tensor:
    if g.chance(0.5) and x.dtype != "bool":
        return operands.filled(g, x, operands.level(g, x))
    return partner(g, x)


def _variadic(draw: Callable[[Builder, Tensor], Tensor]) -> Recipe:
    def recipe(g: Builder, x: Tensor) -> Settings:
        others = [draw(g, x) for _ in range(g.pick(0, 1, 1, 1, 1, 1, 2, 2, 3))]
        return dict(enumerate(g.shuffled([x, *others])))

    return recipe


def _clip(g: Builder, x: Tensor) -> Settings:
    """Where the lower limit is above the upper one, only later opsets say what holds."""
    limits: list[Any] = sorted((operands.level(g, x), operands.level(g, x)))
    if limits[0] == limits[1] or g.chance(0.25):
        limits = g.pick([0, 6], [0, 6], [0, 1], [1, 3], *([-1, 1], [-3, -1]) * (x.dtype[0] != "u"))
    if g.opset >= 13 and g.odd(0.03):
        limits.reverse()
    drawn: list[object] = [*limits]
    if g.opset >= 11:
        drawn = [g.parameter(rounded(each, x.dtype)) for each in limits]
    if g.odd(0.3):
        end = g.pick(0, 1)
        drawn[end] = (-math.inf, math.inf)[end] if x.is_real and g.chance(0.2) else None
    return {"min": drawn[0], "max": drawn[1]}


def _where(g: Builder, x: Tensor) -> Settings:
    is_constant = g.chance(0.25)
    condition = g.constant_values(g.beside(x.shape), "bool") if is_constant else operands.mask(g, x)
    first, second = g.shuffled([x, partner(g, x)])
    return {0: condition, 1: first, 2: second}


def target(g: Builder, x: Tensor) -> str:
    """A dtype to cast it to."""
    found = g.pick(*_RARE_TARGETS) if g.odd(0.15) else g.pick(*_TARGETS)
    return "float32" if found == "bfloat16" and g.opset < 13 else found


def _shift(g: Builder, x: Tensor) -> Settings:
    by = rounded(g.arrays.integers(0, 5, g.within(x.shape)), x.dtype)
    return {1: g.parameter(by), "direction": g.pick("LEFT", "RIGHT")}


def _dropout(g: Builder, x: Tensor) -> Settings:
    ratio = g.rarely(0.0, 0.1, 0.5, share=0.6)
    if g.opset < 12:
        return {"ratio": ratio}
    is_training = np.array(ratio == 0 and g.chance(0.5))
    return {"ratio": ratio, "training_mode": g.rarely(is_training), "outputs": g.rarely(2)}


def _prelu(g: Builder, x: Tensor) -> Settings:
    require(x.rank)
    return {1: g.parameter(g.constant_values(g.within(x.shape), x.dtype))}


def _with(**options: tuple[object, ...]) -> Recipe:
    return lambda g, x: {name: g.rarely(*each, share=0.55) for name, each in options.items()}


RECIPES: dict[str, Recipe] = {
    **dict.fromkeys(_PLAIN.split(), _with()),
    **dict.fromkeys(_BINARY.split(), _binary),
    **dict.fromkeys(COMPARISONS, lambda g, x: _either_way(g, x, _threshold(g, x))),
    **dict.fromkeys(("Max", "Min"), _variadic(_threshold)),
    **dict.fromkeys(("Sum", "Mean"), _variadic(partner)),
    "Div": _divide,
    "Mod": _mod,
    "Pow": _power,
    "Clip": _clip,
    "Where": _where,
    "BitShift": _shift,
    "Dropout": _dropout,
    "PRelu": _prelu,
    "Cast": lambda g, x: {"to": target(g, x)},
    "CastLike": lambda g, x: {1: g.parameter(g.data(g.pick((), (2,)), target(g, x)))},
    "LeakyRelu": _with(alpha=(0.1, 0.2, 0.0, 1.0, -0.5, 2.0)),
    "Elu": _with(alpha=(1.0, 0.5, 2.0, -1.0)),
    "Celu": _with(alpha=(1.0, 0.5, 2.0)),
    "Selu": _with(alpha=(1.0, 2.0), gamma=(1.0, 0.5)),
    "Swish": _with(alpha=(1.0, 1.702, 0.5)),
    "HardSigmoid": _with(alpha=(1 / 6, 1 / 6, 0.2, 0.5, -0.25), beta=(0.5, 0.5, 0.0, 0.6)),
    "ThresholdedRelu": _with(alpha=(0.0, 0.5, 2.0, -1.0)),
    "Gelu": _with(approximate=("tanh", "tanh", "none")),
    "IsInf": _with(detect_negative=(0, 1), detect_positive=(0, 1)),
}
