"""Arithmetic, functions, comparisons, casts, and tensors that are made from numbers."""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np
import torch

import reference
from conformance.frontends.aten.call import Call, Rule, same_as
from conformance.frontends.aten.rules import formats
from conformance.frontends.aten.tensors import is_real
from reference.numerics import Array, Definition, Tracked
from reference.numerics.arithmetic import as_a_step_of_a_scan, cast
from reference.numerics.choices import one_of_two
from reference.numerics.functions import FUNCTIONS
from reference.numerics.selections import compare, maximum, minimum, stepped, where
from reference.shared.activations import clipped, or_as_it_is, sloped
from reference.shared.operands import left_over
from reference.uncatalogued import elementwise as ops


def _unary(function: Callable[[Tracked], Tracked]) -> Rule:
    return lambda call: function(call.operand("self"))


def _binary(function: Callable[[Tracked, Tracked], Tracked]) -> Rule:
    return lambda call: function(call.operand("self"), call.operand("other"))


def _sum(op: Definition, first: str, second: str) -> Rule:
    def rule(call: Call) -> Tracked:
        a, b = call.operand(first), call.operand(second)
        if call.dtype == torch.bool:
            return maximum(a, b)
        return call.step(op, a, b, alpha=float(call["alpha"]))

    return rule


def _product(call: Call) -> Tracked:
    a, b = call.operand("self"), call.operand("other")
    found = call.step(reference.mul, a, b)
    return as_a_step_of_a_scan(found, *((a, b) if a.addends else (b, a)))


def _floor_divide(call: Call) -> Tracked:
    a, b = call.operand("self"), call.operand("other")
    return call.step(reference.div, a, b, rounding_mode="floor")


def _elu(call: Call) -> Tracked | Sequence[Tracked]:
    x, alpha = call.operand("self"), call["alpha"]
    if call["input_scale"] != 1:
        return ()
    if call["scale"] != 1:
        return call.step(ops.selu, x, alpha=alpha, scale=call["scale"])
    return call.step(reference.elu, x, alpha=alpha)


def _comparison(test: Callable[[Array, Array], Array]) -> Rule:
    def rule(call: Call) -> Tracked:
        p = call.shadows.precision(torch.result_type(call["self"], call["other"]))
        if call["self"] is call["other"]:  # A test for NaN, which no rounding changes.
            return _special(lambda values: test(values, values))(call)
        return compare(test, call.operand("self", p), call.operand("other", p))

    return rule


def truth(x: Tracked) -> Tracked:
    return compare(operator.ne, x, 0)


def _logical(name: str, function: Callable[..., Tracked]) -> Rule:
    def rule(call: Call) -> Tracked:
        if "bitwise" in call.op.__name__ and call.dtype != torch.bool:
            return formats.bitwise(name, call)
        return function(*(truth(call.operand(k)) for k in ("self", "other") if call[k] is not None))

    return rule


def _special(test: Callable[[Array], Array]) -> Callable[[Call], Tracked]:
    def rule(call: Call) -> Tracked:
        x = call.own("self")
        is_open = np.asarray(np.isinf(x.likely), x.p.work)
        return Tracked(np.asarray(test(x.value), x.p.work), x.p, is_open, is_open)

    return rule


def _clamp(call: Call, low: str = "min", high: str = "max") -> Tracked:
    """Its limits may be tensors."""
    x, limits = call.operand("self"), (call[k] for k in (low, high))
    return or_as_it_is(clipped(x, *(v if v is None else call.tracked(v) for v in limits)), x)


def converted(call: Call, name: str = "self") -> Tracked:
    x = call.own(name) if isinstance(call[name], torch.Tensor) else call.operand(name)
    if call.dtype == torch.bool:
        return truth(x)
    if is_real(call.dtype):
        return cast(x, call.p)
    if isinstance(call[name], torch.Tensor) and is_real(call[name].dtype):
        ends = torch.iinfo(call.dtype)
        return _on_either_side(ops.truncated(x, ends.min, ends.max), np.trunc, x)
    return stepped(np.trunc, x)


def _on_either_side(found: Tracked, function: Callable[[Array], Array], x: Tracked) -> Tracked:
    """The whole numbers that `function` makes of x have two choices near one of its steps."""
    if found.is_exact or not np.any(found.radius):
        return found
    low, high = function(x.value - x.radius), function(x.value + x.radius)
    return one_of_two(found, low, high, high - low == 1)


def _stepped(function: Callable[[Array], Array], x: Tracked) -> Tracked:
    return _on_either_side(stepped(function, x), function, x)


def _round(call: Call) -> Tracked:
    found = call.step(reference.round, x := call.operand("self"), decimals=call["decimals"] or 0)
    return found if call["decimals"] else _on_either_side(found, np.rint, x)


def _range(call: Call) -> Tracked:
    start = call["start"] or 0
    if call["steps"] is None:
        step = 1 if call["step"] is None else call["step"]
        count = len(torch.arange(start, call["end"], step, dtype=torch.float64))
    else:
        count = call["steps"]
        step = (call.p.work(call["end"]) - start) / max(count - 1, 1)
    return ops.progression(call.p, start, step, count, roundings=3)


_LOGIC: dict[str, Callable[..., Tracked]] = {
    "and": minimum,
    "or": maximum,
    "xor": functools.partial(compare, operator.ne),
    "not": lambda x: compare(operator.eq, x, 0),
}
_STEPS = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "sign": np.sign, "sgn": np.sign}
_CATALOGUED = """
    pow neg exp expm1 log log1p sqrt rsqrt sin cos tanh erf sigmoid
    relu leaky_relu gelu silu mish softplus hardsigmoid hardswish
""".split()  # noqa: SIM905 (a list would take a line for each)
RULES: dict[str, Rule] = {
    **{name: _unary(function) for name, function in FUNCTIONS.items()},
    **{name: same_as(getattr(reference, name)) for name in _CATALOGUED},
    **{name: _unary(functools.partial(_stepped, function)) for name, function in _STEPS.items()},
    **{name: _comparison(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{
        f"{kind}_{name}": _logical(name, f)
        for name, f in _LOGIC.items()
        for kind in ("logical", "bitwise")
    },
    **{name: _special(getattr(np, name)) for name in ("isnan", "isinf", "isneginf", "isposinf")},
    **dict.fromkeys(("clamp", "clamp_min", "clamp_max"), _clamp),
    **dict.fromkeys(
        ("full", "full_like", "new_full"), functools.partial(converted, name="fill_value")
    ),
    **dict.fromkeys(("arange", "linspace"), _range),
    "add": _sum(reference.add, "self", "other"),
    "sub": _sum(reference.sub, "self", "other"),
    "rsub": _sum(reference.sub, "other", "self"),
    "mul": _product,
    "round": _round,
    "div": formats.dividing(same_as(reference.div), 0),
    "floor_divide": formats.dividing(_floor_divide, 0),
    "remainder": formats.dividing(same_as(reference.remainder), 1),
    "fmod": formats.dividing(
        _binary(functools.partial(left_over, floored=False)), 1, floored=False
    ),
    "reciprocal": lambda call: call.step(reference.div, 1, call.operand("self")),
    "abs": _unary(abs),
    "maximum": _binary(ops.largest_of),
    "minimum": _binary(ops.smallest_of),
    "elu": _elu,
    "celu": same_as(ops.celu),
    "hardtanh": functools.partial(_clamp, low="min_val", high="max_val"),
    "_prelu_kernel": lambda call: sloped(call.operand("self"), call.operand("weight")),
    "where": lambda call: where(call.own("condition"), call.operand("self"), call.operand("other")),
    "masked_fill": lambda call: where(
        call.own("mask"), call.operand("value"), call.operand("self")
    ),
    "_to_copy": converted,
    "clone": lambda call: call.own("self"),
    "copy": functools.partial(converted, name="src"),
    "fill": functools.partial(converted, name="value"),
    "zero": lambda call: Tracked.exact(call.p, 0),
    "scalar_tensor": functools.partial(converted, name="s"),
}
