"""Nodes on whole numbers and truth values, which are exact.

One addition, subtraction or product wraps around. ONNX does not say what a longer calculation gives if it
leaves the range, and runtimes differ, so that raises `ValueError`.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.core.values import ordinary
from conformance.frontends.onnx.moves import places_along, places_of_tuples, written
from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.protos import dtype_of
from reference.numerics import Array, domain

_REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def _in_range(step: Callable[..., Array], x: Array, *others: Array) -> Array:
    """Wrapped steps give the true result if that fits, and reals tell whether it does."""
    found, rough = step(x, *others), step(*(each.astype(np.float64) for each in (x, *others)))
    found = np.asarray(found).astype(x.dtype)
    wraps = ~(np.abs(rough - found) < 2.0 ** (8 * x.itemsize - 1))
    domain.require(not wraps.any(), f"its result does not fit {x.dtype}")
    return found


def _operands(node: Node) -> tuple[Array, Array]:
    a, b = np.broadcast_arrays(*node.inputs)
    domain.require(b.all(), "it divides by 0")
    overflows = (a == np.iinfo(a.dtype).min) & (b == -1)
    domain.require(not overflows.any(), f"its quotient does not fit {a.dtype}")
    return a, b


def _quotient(node: Node) -> Array:
    """It is cut toward 0."""
    a, b = _operands(node)
    return (a - np.fmod(a, b)) // b


def power(base: Array, exponent: Array) -> Array:
    """It has the base's type, so a fraction is cut off."""
    domain.require(np.all((base != 0) | (exponent >= 0)), "it divides by 0")
    is_fraction = (exponent < 0) & (np.abs(base) != 1)
    times = np.abs(exponent).astype(np.int64)
    return _in_range(np.power, np.where(is_fraction, 0, base), times)


def _shift(node: Node) -> Array:
    x, by = node.inputs
    return (np.left_shift if node.attrs["direction"] == "LEFT" else np.right_shift)(x, by)


def _clip(node: Node) -> Array:
    found = node[0] if node[1] is None else np.maximum(node[0], node[1].reshape(()))
    return found if node[2] is None else np.minimum(found, node[2].reshape(()))


def _reduction(step: Callable[[Array, Any, bool], Array]) -> Rule:
    def reduced(node: Node) -> Array:
        axes = node.setting("axes", 1)
        every = () if node.attrs.get("noop_with_empty_axes") else None
        return step(node[0], tuple(np.ravel(axes)) if axes else every, bool(node.attrs["keepdims"]))

    return reduced


def _total(function: np.ufunc) -> Rule:
    return _reduction(
        lambda x, axes, keep: _in_range(lambda a: function.reduce(a, axes, keepdims=keep), x)
    )


def _extreme(function: np.ufunc, end: str) -> Rule:
    """That of no elements is the other end of the dtype."""

    def step(x: Array, axes: Any, keep: bool) -> Array:
        start = end == "max" if x.dtype == bool else getattr(np.iinfo(x.dtype), end)
        return function.reduce(x, axes, keepdims=keep, initial=start)

    return _reduction(step)


def _place_of(find: Callable[..., Array]) -> Rule:
    def place(node: Node) -> Array:
        x, axis, keep = node[0], node.attrs["axis"], bool(node.attrs["keepdims"])
        if not node.attrs.get("select_last_index"):
            return find(x, axis, keepdims=keep)
        return x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=keep)

    return place


def _running_total(node: Node) -> Array:
    axis, flipped = node[1].item(), node[1].item() if node.attrs["reverse"] else ()

    def step(x: Array) -> Array:
        found = np.flip(np.cumsum(np.flip(x, flipped), axis), flipped)
        return found - x if node.attrs["exclusive"] else found

    return _in_range(step, node[0])


def _top_k(node: Node) -> tuple[Array, Array]:
    """Of equal elements, the first comes first."""
    x, axis = node[0], node.attrs["axis"]
    domain.require(node.attrs.get("sorted", 1), "its order is free")
    count = node.attrs["k"] if "k" in node.attrs else node[1].item()
    order = np.argsort(~x if node.attrs.get("largest", 1) else x, axis, kind="stable")
    places = np.take(order, np.arange(count), axis)
    return np.take_along_axis(x, places, axis), places


def _pad(node: Node) -> Array:
    """It cuts before it pads. With a constant, it may also cut into the other side's padding."""
    x, sizes, mode = node[0], node.setting("pads", 1), node.attrs["mode"]
    widths = np.zeros((x.ndim, 2), np.int64)
    widths[node.plain(3) or slice(None)] = np.reshape(sizes, (2, -1)).T

    def cut(array: Array) -> Array:
        cuts = zip(np.minimum(widths, 0), array.shape, strict=True)
        return array[tuple(slice(-low, size + high) for (low, high), size in cuts)]

    if mode != "constant":
        return np.pad(cut(x), np.maximum(widths, 0), mode)
    fill = np.zeros((), x.dtype) if node[2] is None else node[2].reshape(())
    return cut(np.pad(x, np.maximum(widths, 0), constant_values=fill))


def _scattered(node: Node, index: tuple[Array, ...]) -> Array:
    if (reduction := node.attrs.get("reduction", "none")) == "none":
        return written(node[0], index, node[2])
    domain.require(reduction in _REDUCTIONS, f"it takes the {reduction} of whole numbers")
    _REDUCTIONS[reduction].at(found := node[0].copy(), index, node[2])
    return found


def _range(node: Node) -> Array:
    start, end, step = (each.item() for each in node.inputs)
    return (start + step * np.arange(len(range(start, end, step)))).astype(node[0].dtype)


def _elementwise(function: Callable[..., Array]) -> Rule:
    return lambda node: function(*node.inputs)


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Abs": np.abs,
    "Sign": np.sign,
    "Relu": lambda x: np.maximum(x, 0),
    "Min": lambda *every: functools.reduce(np.minimum, every),
    "Max": lambda *every: functools.reduce(np.maximum, every),
    "Pow": power,
    "MatMul": functools.partial(_in_range, np.matmul),
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "Not": np.logical_not,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "BitwiseNot": np.invert,
}
ARITHMETIC: dict[str, Rule] = {
    **{kind: _elementwise(function) for kind, function in _FUNCTIONS.items()},
    "Div": _quotient,
    "Mod": lambda node: (np.fmod if node.attrs["fmod"] else np.mod)(*_operands(node)),
    "BitShift": _shift,
    "Clip": _clip,
    "ReduceSum": _total(np.add),
    "ReduceProd": _total(np.multiply),
    "ReduceMax": _extreme(np.maximum, "min"),
    "ReduceMin": _extreme(np.minimum, "max"),
    "ArgMax": _place_of(np.argmax),
    "ArgMin": _place_of(np.argmin),
    "CumSum": _running_total,
    "TopK": _top_k,
}
# These place whole numbers, or change their type.
PLACING: dict[str, Rule] = {
    "Range": _range,
    "Pad": _pad,
    "ScatterElements": lambda node: _scattered(node, places_along(node[1], node.attrs["axis"])),
    "ScatterND": lambda node: _scattered(node, places_of_tuples(node[1])),
    "Cast": lambda node: ordinary(node[0]).astype(dtype_of(node.attrs["to"])),
    "CastLike": lambda node: ordinary(node[0]).astype(node[1].dtype),
}
