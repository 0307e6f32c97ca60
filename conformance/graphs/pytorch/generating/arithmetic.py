"""Elementwise calls: promotion, divisions of integers, casts, neutral constants and limits."""

import math
from typing import Any

from conformance.core.dtypes import FLOATS
from conformance.graphs.pytorch.generating.draft import DTYPES, Draft, Move

UNARY = (
    "neg", "abs", "relu", "sigmoid", "tanh", "exp", "reciprocal",
    "floor", "ceil", "trunc", "round", "sign", "logical_not",
)  # fmt: skip
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_NEUTRAL = (("mul", 1), ("mul", 0), ("add", 0), ("sub", 0), ("div", 1), ("mul", -1))
_INVERSES = (
    ("add", "sub"),
    ("sub", "add"),
    ("mul", "div"),
    ("div", "mul"),
    ("mul", "floor_divide"),
)


def with_operand(d: Draft, kind: str, *inputs: str, name: str = "other", **attrs: Any) -> str:
    """The last operand is a Python number or a tensor, to go with the first."""
    x = inputs[0]
    promotes = 0.05 if kind.endswith("_") else 0.2
    if d.chance(0.5):
        return d.add(kind, *inputs, **{name: d.number(x, promotes)}, **attrs)
    return d.add(kind, *inputs, d.operand(x, promotes), **attrs)


def _binary(d: Draft, kind: str, x: str, **attrs: Any) -> str:
    if d.chance(0.7):
        return with_operand(d, kind, x, **attrs)
    if attrs or d.chance(0.5):
        return d.add(kind, d.operand(x), x, **attrs)
    return d.add(kind, x, input=d.number(x))


def _unary(d: Draft, x: str) -> str:
    return d.add(d.pick(*UNARY), x)


def _arithmetic(d: Draft, x: str) -> str:
    kind = d.pick("add", "add", "sub", "sub", "mul", "mul", "div")
    alpha = d.maybe(0.2 * (kind in ("add", "sub")), alpha=d.number(x, 0))
    return _binary(d, kind, x, **alpha)


def _division(d: Draft, x: str) -> str:
    if d.chance(0.4):
        return _binary(d, "div", x, rounding_mode=d.pick("floor", "trunc"))
    if d.chance(0.25):
        return with_operand(d, "fmod", x)
    return _binary(d, d.pick("floor_divide", "remainder"), x)


def _power(d: Draft, x: str) -> str:
    exponent = d.pick(0, 1, 2, 2, 3, 1.0, 2.0, 0.5, -1, -2.0)
    return d.add("pow", d.add("abs", x) if exponent == 0.5 else x, exponent=exponent)


def _neutral(d: Draft, x: str) -> str:
    """A real number still promotes an integer, and a tensor still broadcasts."""
    kind, number = d.pick(*_NEUTRAL)
    if d.chance(0.6):
        return d.add(kind, x, other=d.pick(number, float(number)))
    if d.chance(0.5):
        return d.add(kind, x, d.add("full_like", x, value=number, **_dtype(d, 0.3)))
    shape = d.pick((), (1,), (1, *d.shape(x)), (2, *d.shape(x)))
    return d.add(kind, x, d.add("new_full", x, shape=shape, value=number, **_dtype(d, 0.3)))


def _there_and_back(d: Draft, x: str) -> str:
    (there, back), number = d.pick(*_INVERSES), d.number(x)
    return d.add(back, d.add(there, x, other=number), other=number)


def _dtype(d: Draft, share: float) -> dict[str, Any]:
    return d.maybe(share, dtype=d.pick(*DTYPES[9:]))


def _cast(d: Draft, x: str) -> str:
    if d.chance(0.15):
        return d.add("type_as", x, d.operand(x, 0.8))
    found = d.add("to", x, **_dtype(d, 1))
    return d.add("to", found, dtype=d.dtype(x)) if d.chance(0.5) else found


def _limit(d: Draft, x: str) -> str:
    """The limits need not be in order."""
    kind = d.pick("clamp", "clamp", "clamp_min", "clamp_max", "maximum", "minimum", "relu")
    if kind == "clamp":
        limits = {name: d.number(x) for name in d.pick(["min"], ["max"], *[["min", "max"]] * 2)}
        return d.add(kind, x, **limits)
    if kind.startswith("clamp"):
        return with_operand(d, kind, x, name=kind[-3:])
    return d.add(kind, x) if kind == "relu" else d.add(kind, x, d.operand(x))


def _limits(d: Draft, x: str) -> str:
    return _limit(d, _limit(d, x))


def _comparison(d: Draft, x: str) -> str:
    return with_operand(d, d.pick(*_COMPARISONS), x)


def _logic(d: Draft, x: str) -> str:
    name = d.pick("and", "or", "xor")
    if d.dtype(x) in FLOATS or d.chance(0.3):
        return d.add(f"logical_{name}", x, d.operand(x))
    return d.add("bitwise_not", x) if d.chance(0.3) else with_operand(d, f"bitwise_{name}", x)


def _where(d: Draft, x: str) -> str:
    mask = x if d.dtype(x) == "bool" else d.mask(x)
    if d.chance(0.4):
        return d.add("where", mask, *d.rng.sample([x, d.operand(x)], 2))
    if d.chance(0.25):
        return d.add("where", mask, input=d.number(x, 0.5), other=d.number(x, 0.5))
    return d.add("where", mask, x, **{d.pick("input", "other"): d.number(x)})


def _masked_softmax(d: Draft, x: str) -> str:
    hidden = d.add("masked_fill", x, d.mask(x), value=d.pick(-math.inf, -1e4))
    return d.add(d.pick("softmax", "amax"), hidden, dim=d.dim(x))


def _filled(d: Draft, x: str) -> str:
    kind = d.pick("zeros_like", "ones_like", "full_like", "arange_like", "arange_like")
    attrs = {"full_like": {"value": d.number(x, 0.4)}, "arange_like": {"dim": -1}}.get(kind, {})
    found = d.add(kind, x, **attrs, **_dtype(d, 0.3))
    found = d.pick(_division, _arithmetic, _cast)(d, found) if d.chance(0.5) else found
    return d.add(d.pick("add", "mul", "lt"), *d.rng.sample([x, found], 2))


def _product(d: Draft, x: str) -> str:
    if d.chance(0.3):
        return d.add(
            "addcmul", x, d.operand(x, 0), d.operand(x, 0), **d.maybe(value=d.number(x, 0))
        )
    columns = d.pick((), (1,), (3,), d.shape(x)[-1:])
    found = d.add("matmul", x, d.tensor((*d.shape(x)[-1:], *columns), d.dtype(x)))
    return _arithmetic(d, found) if d.chance(0.6) else found


MOVES: dict[Move, float] = {
    _unary: 4,
    _arithmetic: 6,
    _division: 4,
    _power: 1,
    _neutral: 3,
    _there_and_back: 1,
    _cast: 3,
    _limit: 1.5,
    _limits: 1.5,
    _comparison: 1.5,
    _logic: 1,
    _where: 2.5,
    _masked_softmax: 0.5,
    _filled: 2,
    _product: 1.5,
}
