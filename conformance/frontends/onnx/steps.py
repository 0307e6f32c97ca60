"""ONNX nodes that are one step on tracked arrays, and no op of the catalogue."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

import reference
from conformance.core.dtypes import FLOATS, dtype_under
from conformance.core.node import Node, Recognition
from conformance.core.values import ordinary
from conformance.frontends.onnx import integers
from reference.numerics import Array, Bounded, Precision, domain, sums
from reference.numerics.arithmetic import add, cast, divide, multiply
from reference.numerics.definition import Output
from reference.numerics.functions import FUNCTIONS
from reference.numerics.named import only_step, unknown
from reference.numerics.selections import compare, largest, maximum, minimum, stepped, where
from reference.numerics.tracked import Tracked
from reference.shared.activations import function_of, logistic, or_as_it_is
from reference.shared.rows import reduced

_Step = Callable[[Tracked], Tracked]


def _whole(found: Tracked, dtype: Any) -> Bounded:
    value = found.value.astype(dtype)
    return Bounded(value, np.abs(found.value), np.broadcast_to(found.reach, found.shape))


def _exactly(array: Array) -> Tracked:
    return Tracked.exact(Precision.of("float64"), ordinary(array))


def _cast(node: Node, dtype: np.dtype[Any]) -> Output:
    x = node[0] if isinstance(node[0], Tracked) else _exactly(node[0])
    if dtype.kind == "b":
        return _whole(compare(np.not_equal, x, 0), bool)
    if dtype.kind in "iu":
        fits = (x.value > np.iinfo(dtype).min - 1) & (x.value < np.iinfo(dtype).max + 1.0)
        return _whole(unknown(stepped(np.trunc, x), ~fits), dtype)  # ONNX leaves those undefined.
    domain.require(dtype.name in FLOATS, f"it gives {dtype}")
    found = cast(x, Precision.of(dtype.name))
    return only_step(replace(found, value=found.value.astype(found.p.work)), x)


def _cast_like(node: Node) -> Output:
    return _cast(node, dtype_under(node[1].p) if isinstance(node[1], Tracked) else node[1].dtype)


def _power(node: Node) -> Output:
    """It has the base's type, whatever the exponent's is."""
    base, exponent = node.inputs
    if isinstance(base, Tracked):
        return reference.pow.formula(node.p, base, exponent)
    if exponent.is_exact and np.all(exponent.value % 1 == 0):
        return Bounded.exact(integers.power(base, exponent.value))
    found = reference.pow.formula(node.p, cast(_exactly(base), node.p), exponent)
    return _cast(replace(node, inputs=[found]), base.dtype)


def _dropout(node: Node) -> tuple[Output, ...]:
    """Below opset 12, ONNX does not say what the mask holds. Below 10, it has the input's type."""
    domain.require(not node.plain(2) or node.plain(1) == 0, "it drops elements at random")
    dtype = np.dtype(bool) if node.opset >= 10 else node[0].value.dtype
    ones, zeros = (Bounded.exact(fill(node[0].shape, dtype)) for fill in (np.ones, np.zeros))
    mask = ones if node.opset >= 12 else replace(ones, alternatives=lambda: [zeros])
    return node[0], mask


def _reduction(step: _Step) -> Recognition:
    def recognised(node: Node) -> Output:
        axes = node.setting("axes", 1)
        domain.require(axes or not node.attrs.get("noop_with_empty_axes"), "it reduces no axis")
        return reduced(step, node[0], axes, node.attrs["keepdims"])

    return recognised


def _ordered(step: Callable[[Tracked, Tracked], Tracked]) -> Recognition:
    def recognised(node: Node) -> Output:
        found = functools.reduce(step, node.inputs)
        return or_as_it_is(found, found)

    return recognised


def _test(test: Callable[[Array], Array]) -> Recognition:
    def recognised(node: Node) -> Output:
        x = node[0]
        return Bounded(
            np.asarray(test(x.value)), x.size, np.broadcast_to(np.isinf(x.likely) * 1.0, x.shape)
        )

    return recognised


def _is_inf(node: Node) -> Output:
    signs = [np.inf] * node.attrs["detect_positive"] + [-np.inf] * node.attrs["detect_negative"]
    return _test(lambda values: np.isin(values, signs))(node)  # type: ignore[return-value]


def _range(node: Node) -> Output:
    """It may add the step again and again."""
    start, end, step = (each.value.item() for each in node.inputs)
    places = np.arange(max(int(np.ceil((end - start) / step)), 0), dtype=node.p.work)
    found = Tracked.exact(node.p, start + places * step)
    if start == int(start) and step == int(step) and max(abs(start), abs(end)) < 1 / node.p.u:
        return found
    return found.within((places + 2) * node.p.u * max(abs(start), abs(end)))


def _pooled(step: _Step) -> Recognition:
    return lambda node: reduced(step, node[0], range(2, len(node[0].shape)), True)


def _squares(x: Tracked) -> Tracked:
    return sums.total(multiply(x, x))


def _smallest(x: Tracked) -> Tracked:
    domain.require(x.shape[-1], "it reduces an empty axis")
    return -largest(-x, -1)


def _comparison(test: np.ufunc) -> Recognition:
    return lambda node: _whole(compare(test, node[0], node[1]), bool)


def _function(name: str) -> Recognition:
    return lambda node: function_of(node.p, name, node[0])


def _step(function: np.ufunc) -> Recognition:
    return lambda node: stepped(function, node[0])


_COMPARISONS = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}
_FUNCTIONS = ("exp", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh")
STEPS: dict[str, Recognition] = {
    **{kind: _comparison(test) for kind, test in _COMPARISONS.items()},
    **{name.capitalize(): _function(name) for name in _FUNCTIONS},
    **{name.capitalize(): _step(getattr(np, name)) for name in ("floor", "ceil", "sign")},
    "Neg": lambda node: -node[0],
    "Abs": lambda node: abs(node[0]),
    "Relu": lambda node: or_as_it_is(maximum(node[0], 0), node[0]),
    "PRelu": lambda node: or_as_it_is(
        where(compare(np.less, node[0], 0), multiply(node[0], node[1]), node[0]), node[0]
    ),
    "Sigmoid": lambda node: logistic(node[0]),
    "Reciprocal": lambda node: reference.div.formula(node.p, 1, node[0]),
    "Max": _ordered(maximum),
    "Min": _ordered(minimum),
    "Sum": lambda node: functools.reduce(add, node.inputs),
    "Mean": lambda node: divide(functools.reduce(add, node.inputs), len(node.inputs)),
    "ReduceMin": _reduction(_smallest),
    "ReduceProd": _reduction(sums.product),
    "ReduceL1": _reduction(lambda x: sums.total(abs(x))),
    "ReduceL2": _reduction(lambda x: FUNCTIONS["sqrt"](_squares(x))),
    "ReduceSumSquare": _reduction(_squares),
    "GlobalAveragePool": _pooled(sums.mean),
    "GlobalMaxPool": _pooled(lambda x: largest(x, -1)),
    "IsNaN": _test(np.isnan),
    "IsInf": _is_inf,
    "Range": _range,
    "Cast": lambda node: _cast(node, onnx.helper.tensor_dtype_to_np_dtype(node.attrs["to"])),
    "CastLike": _cast_like,
    "Dropout": _dropout,
}
# ONNX lets the operands of these have types that the catalogue's op does not take together.
MIXED: dict[str, Recognition] = {"Pow": _power}
