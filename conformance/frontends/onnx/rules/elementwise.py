"""Activations, arithmetic, comparisons and casts."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import reference
from conformance.core.dtypes import FLOATS, dtype_under
from conformance.core.values import is_narrow, ordinary
from conformance.frontends.onnx import integers
from conformance.frontends.onnx.node import Node, OpCall, Rule, call, same_as
from conformance.frontends.onnx.protos import dtype_of
from conformance.frontends.onnx.rules.quantized.conversions import narrowed
from reference.numerics import Array, Bounded, Precision, Tracked, domain
from reference.numerics.definition import Output
from reference.numerics.named import only_step, picked, read
from reference.numerics.selections import compare, stepped
from reference.shared.activations import clipped, function_of, or_as_it_is, sloped
from reference.shared.operands import left_over
from reference.shared.quantization import Codes, values_of
from reference.uncatalogued import elementwise as ops


def _whole(found: Tracked, dtype: Any) -> Bounded:
    value = found.value.astype(dtype)
    return Bounded(value, np.abs(found.value), np.broadcast_to(found.reach, found.shape))


def _exactly(codes: Codes) -> Tracked:
    found = Tracked.exact(Precision.of("float64"), ordinary(values_of(codes)))
    return (
        found.within(codes.bound, 1)
        if isinstance(codes, Bounded) and np.any(codes.bound)
        else found
    )


def _cast(node: Node, dtype: np.dtype[Any]) -> Output:
    x = node[0] if isinstance(node[0], Tracked) else _exactly(node[0])
    if is_narrow(dtype):
        return narrowed(node, x, dtype)
    if dtype.kind == "b":
        return _whole(compare(np.not_equal, x, 0), bool)
    if dtype.kind in "iu":
        return _whole(ops.truncated(x, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)
    domain.require(dtype.name in FLOATS, f"it gives {dtype}")
    if dtype.name == "float64" and not isinstance(node[0], Tracked) and np.any(x.size > 2**53):
        x = x.within(
            x.size * (x.size > 2**53) * 2.0**-53, 1
        )  # It lacks a whole number's last digits.
    found = read(node.p.for_dtype(dtype.name), "input", x)
    return only_step(found.but(value=found.value.astype(found.p.work)), x)


def _cast_like(node: Node) -> Output:
    return _cast(node, dtype_under(node[1].p) if isinstance(node[1], Tracked) else node[1].dtype)


def _power(node: Node) -> Output | OpCall:
    """It has the base's type, whatever the exponent's is."""
    base, exponent = node.inputs
    if isinstance(base, Tracked):
        return call(reference.pow, base, exponent)
    if exponent.is_exact and np.all(exponent.value % 1 == 0):
        return Bounded.exact(integers.power(base, exponent.value))
    found = node.step(reference.pow, _exactly(base), exponent)
    return _cast(replace(node, inputs=[found]), base.dtype)


def _mod(node: Node) -> Output | OpCall:
    if node.attrs["fmod"]:
        return left_over(node[0], node[1], floored=False)
    domain.require(node.opset >= 28, "below opset 28, a Mod of reals must have fmod")
    return call(reference.remainder, *node.inputs)


def _sum(node: Node) -> Tracked:
    return functools.reduce(functools.partial(node.step, reference.add), node.inputs)


def _clip(node: Node) -> Output | OpCall:
    """The limits are attributes below opset 11. An absent one is the largest finite number."""
    x, limits = node[0], [node.attrs.get("min", node[1]), node.attrs.get("max", node[2])]
    cut = [end for end, limit in zip((-1, 1), limits, strict=True) if limit is None]
    for end in (end for end in cut if np.any(x.value == end * math.inf)):
        x = picked(x.value != end * math.inf, x, end * node.p.storage.largest)
    numbers = [node.setting(name, at) for at, name in enumerate(("min", "max"), 1)]
    is_plain = all(not isinstance(each, Tracked) or each.is_exact for each in limits)
    if is_plain and len(cut) < 2 and all(each == each and not np.ndim(each) for each in numbers):
        return call(reference.clamp, x, min=numbers[0], max=numbers[1])
    return or_as_it_is(clipped(x, *limits), x)


def _hard_sigmoid(node: Node) -> OpCall:
    """A slope of float32's 1/6 is PyTorch's, except to a float64 kernel."""
    if node.attrs["alpha"] in node.p.readings(1 / 6) and node.attrs["beta"] == 0.5:
        return call(reference.hardsigmoid, node[0])
    return call(ops.hard_sigmoid, node[0], **node.attrs)


def _swish(node: Node) -> OpCall:
    if node.attrs["alpha"] == 1:
        return call(reference.silu, node[0])
    return call(ops.swish, node[0], **node.attrs)


def _prelu(node: Node) -> Output | OpCall:
    """Its slopes broadcast from the last axis."""
    x, slopes = node.inputs
    channels = (*x.shape[1:2], *[1] * (len(x.shape) - 2))
    is_by_channel = slopes.value.size == 1 or slopes.shape in (channels, (1, *channels))
    if is_by_channel and len(slopes.shape) <= len(x.shape):
        return call(reference.prelu, x, slopes.reshape(slopes.value.size))
    return sloped(x, slopes)


def _dropout(node: Node) -> tuple[Output, ...]:
    """Below opset 12, ONNX does not say what the mask holds. Below 10, it has the input's type."""
    domain.require(not node.plain(2) or node.plain(1) == 0, "it drops elements at random")
    dtype = np.dtype(bool) if node.opset >= 10 else node[0].value.dtype
    ones, zeros = (Bounded.exact(fill(node[0].shape, dtype)) for fill in (np.ones, np.zeros))
    mask = ones if node.opset >= 12 else replace(ones, alternatives=lambda: [zeros])
    return node[0], mask


def _tested(x: Tracked, test: Callable[[Array], Array]) -> Bounded:
    is_open = np.broadcast_to(np.isinf(x.likely) * 1.0, x.shape)
    return Bounded(np.asarray(test(x.value)), x.size, is_open)


def _is_inf(node: Node) -> Output:
    signs = [np.inf] * node.attrs["detect_positive"] + [-np.inf] * node.attrs["detect_negative"]
    return _tested(node[0], lambda values: np.isin(values, signs))


def _range(node: Node) -> Output:
    """It may add the step again and again."""
    start, end, step = (each.value.item() for each in node.inputs)
    count = max(int(np.ceil((end - start) / step)), 0)
    return ops.progression(node.p, start, step, count, np.arange(count) + 2)


def _comparison(test: np.ufunc) -> Rule:
    return lambda node: _whole(compare(test, node[0], node[1]), bool)


def _function(name: str) -> Rule:
    return lambda node: function_of(node.p, name, node[0])


def _step(function: np.ufunc) -> Rule:
    return lambda node: stepped(function, node[0])


_COMPARISONS = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}
_FUNCTIONS = ("tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh")
RULES: dict[str, Rule] = {
    **{kind: _comparison(test) for kind, test in _COMPARISONS.items()},
    **{name.capitalize(): _function(name) for name in _FUNCTIONS},
    **{name.capitalize(): _step(getattr(np, name)) for name in ("floor", "ceil", "sign")},
    "Abs": lambda node: abs(node[0]),
    "Reciprocal": lambda node: call(reference.div, Tracked.exact(node.p, 1), node[0]),
    "Pow": _power,
    "Mod": _mod,
    "Max": lambda node: ops.largest_of(*node.inputs),
    "Min": lambda node: ops.smallest_of(*node.inputs),
    "Sum": _sum,
    "Mean": lambda node: call(reference.div, _sum(node), node.constant(len(node.inputs))),
    "Clip": _clip,
    "PRelu": _prelu,
    "LeakyRelu": same_as(reference.leaky_relu, negative_slope="alpha"),
    "Softplus": lambda node: call(reference.softplus, node[0], threshold=math.inf),
    "HardSigmoid": _hard_sigmoid,
    "Swish": _swish,
    "Selu": same_as(ops.selu, scale="gamma"),
    "Celu": same_as(ops.celu),
    "Softsign": same_as(ops.softsign),
    "ThresholdedRelu": same_as(ops.thresholded_relu),
    "IsNaN": lambda node: _tested(node[0], np.isnan),
    "IsInf": _is_inf,
    "Range": _range,
    "Cast": lambda node: _cast(node, dtype_of(node.attrs["to"])),
    "CastLike": _cast_like,
    "Dropout": _dropout,
}
