"""Arithmetic, functions, comparisons, casts, and tensors that are made from numbers."""

import functools
import operator
from collections.abc import Callable

import numpy as np
import torch

import reference
from conformance.frontends.aten.call import Call, Rule
from conformance.frontends.aten.tensors import NoRule
from reference.numerics import Array
from reference.numerics.arithmetic import add, cast, divide, multiply, subtract
from reference.numerics.functions import FUNCTIONS, power
from reference.numerics.selections import compare, maximum, minimum, stepped, where
from reference.numerics.tracked import Tracked
from reference.shared.operands import left_over

_Binary = Callable[[Tracked, Tracked], Tracked]


def _unary(function: Callable[[Tracked], Tracked]) -> Rule:
    return lambda call: function(call.operand("self"))


def _binary(function: _Binary, second: str = "other") -> Rule:
    return lambda call: function(call.operand("self"), call.operand(second))


def _sum(function: _Binary, first: str, second: str) -> Rule:
    def rule(call: Call) -> Tracked:
        a, b = call.operand(first), call.operand(second)
        if call.dtype == torch.bool:
            return maximum(a, b)
        return function(a, b if call["alpha"] == 1 else multiply(b, call.operand("alpha")))

    return rule


def _quotient(a: Tracked, b: Tracked, call: Call, mode: str | None) -> Tracked:
    found = divide(a, b)
    if mode and a.is_exact and b.is_exact and not call.dtype.is_floating_point:
        found = Tracked(found.value, found.p)
    return stepped(np.floor if mode == "floor" else np.trunc, found) if mode else found


def _divide(call: Call, mode: str | None = None) -> Tracked:
    return _quotient(
        call.operand("self"), call.operand("other"), call, mode or call["rounding_mode"]
    )


def _remainder(call: Call, mode: str) -> Tracked:
    a, b = call.operand("self"), call.operand("other")
    if call.dtype.is_floating_point:
        return left_over(a, b, floored=mode == "floor")
    return subtract(a, multiply(_quotient(a, b, call, mode), b))


def _comparison(test: Callable[[Array, Array], Array]) -> Rule:
    def rule(call: Call) -> Tracked:
        p = call.shadows.precision(torch.result_type(call["self"], call["other"]))
        if call["self"] is call["other"]:  # A test for NaN, which no rounding changes.
            return _special(lambda values: test(values, values))(call)
        return compare(test, call.operand("self", p), call.operand("other", p))

    return rule


def truth(x: Tracked) -> Tracked:
    return compare(operator.ne, x, 0)


def _logical(function: Callable[..., Tracked]) -> Rule:
    def rule(call: Call) -> Tracked:
        if "bitwise" in call.op.__name__ and call.dtype != torch.bool:
            raise NoRule(f"the formula applies {call.op} to numbers that depend on rounding")
        names = [name for name in ("self", "other") if call[name] is not None]
        return function(*(truth(call.operand(name)) for name in names))

    return rule


def _special(test: Callable[[Array], Array]) -> Callable[[Call], Tracked]:
    def rule(call: Call) -> Tracked:
        x = call.own("self")
        is_open = np.asarray(np.isinf(x.likely), x.p.work)
        return Tracked(np.asarray(test(x.value), x.p.work), x.p, is_open, is_open)

    return rule


def _clamp(call: Call) -> Tracked:
    found = call.operand("self")
    for name, function in (("min", maximum), ("max", minimum)):
        found = found if call[name] is None else function(found, call.operand(name))
    return found


def _round(call: Call) -> Tracked:
    return reference.round.formula(call.p, call.operand("self"), decimals=call["decimals"] or 0)


def _converted(call: Call, name: str = "self") -> Tracked:
    x = call.own(name) if isinstance(call[name], torch.Tensor) else call.operand(name)
    if call.dtype == torch.bool:
        return truth(x)
    if call.dtype.is_floating_point:
        return cast(x, call.p)
    found, limits = stepped(np.trunc, x), torch.iinfo(call.dtype)
    beyond = ~((limits.min <= found.value) & (found.value < limits.max + 1))
    if isinstance(call[name], torch.Tensor) and call[name].is_floating_point() and beyond.any():
        # A real that does not fit may wrap, saturate or give anything.
        return found.within(np.where(beyond, np.inf, 0))
    return found


def _range(call: Call) -> Tracked:
    """Each is `start + i·step`, in float32 or wider. Whole numbers are exact."""
    start = call["start"] or 0
    if call["steps"] is None:
        step = 1 if call["step"] is None else call["step"]
        count = len(torch.arange(start, call["end"], step, dtype=torch.float64))
    else:
        count = call["steps"]
        step = (call.p.work(call["end"]) - start) / max(count - 1, 1)
    values = start + np.arange(count, dtype=call.p.work) * step
    found = Tracked.constant(call.p, values)
    if call["steps"] is None and start == int(start) and step == int(step):
        return found
    return found.within(3 * call.p.u * max(abs(start), abs(call["end"])))


_LOGIC: dict[str, Callable[..., Tracked]] = {
    "and": minimum,
    "or": maximum,
    "xor": functools.partial(compare, operator.ne),
    "not": lambda x: compare(operator.eq, x, 0),
}
_STEPS = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "sign": np.sign, "sgn": np.sign}
RULES: dict[str, Rule] = {
    **{name: _unary(function) for name, function in FUNCTIONS.items()},
    **{name: _unary(functools.partial(stepped, function)) for name, function in _STEPS.items()},
    **{name: _comparison(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{
        f"{kind}_{name}": _logical(f)
        for name, f in _LOGIC.items()
        for kind in ("logical", "bitwise")
    },
    **{name: _special(getattr(np, name)) for name in ("isnan", "isinf", "isneginf", "isposinf")},
    **dict.fromkeys(("clamp", "clamp_min", "clamp_max"), _clamp),
    **dict.fromkeys(
        ("full", "full_like", "new_full"), functools.partial(_converted, name="fill_value")
    ),
    **dict.fromkeys(("arange", "linspace"), _range),
    "add": _sum(add, "self", "other"),
    "sub": _sum(subtract, "self", "other"),
    "rsub": _sum(subtract, "other", "self"),
    "mul": _binary(multiply),
    "div": _divide,
    "floor_divide": functools.partial(_divide, mode="floor"),
    "remainder": functools.partial(_remainder, mode="floor"),
    "fmod": functools.partial(_remainder, mode="trunc"),
    "reciprocal": _unary(lambda x: divide(Tracked.exact(x.p, 1), x)),
    "pow": _binary(power, "exponent"),
    "neg": _unary(operator.neg),
    "abs": _unary(abs),
    "relu": _unary(lambda x: maximum(x, 0)),
    "maximum": _binary(maximum),
    "minimum": _binary(minimum),
    "round": _round,
    "where": lambda call: where(call.own("condition"), call.operand("self"), call.operand("other")),
    "masked_fill": lambda call: where(
        call.own("mask"), call.operand("value"), call.operand("self")
    ),
    "_to_copy": _converted,
    "clone": lambda call: call.own("self"),
    "copy": functools.partial(_converted, name="src"),
    "fill": functools.partial(_converted, name="value"),
    "zero": lambda call: Tracked.exact(call.p, 0),
    "scalar_tensor": functools.partial(_converted, name="s"),
}
