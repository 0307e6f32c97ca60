"""Nodes on whole numbers and truth values, which are exact.

A node that is an op of the catalogue gives its call, as one on reals does. Where ONNX defines no
answer, as for a sum that leaves the range, a rule raises `ValueError`.
"""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import reference
from conformance.core.values import ordinary
from conformance.frontends.onnx.moves import places_along, places_of_tuples, written
from conformance.frontends.onnx.node import Node, OpCall, Rule, call, same_as
from conformance.frontends.onnx.protos import dtype_of
from reference.numerics import Array, Discrete, domain
from reference.numerics.integers import constant, left_over
from reference.uncatalogued import integers as ops

_REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def call_of(kind: str, node: Node) -> OpCall | None:
    """The call of an op that a node is, if it takes integers alone."""
    given = [each for each in node.inputs if each is not None]
    if kind not in _RULES or not all(
        isinstance(x, np.ndarray) and x.dtype.kind in "iu" for x in given
    ):
        return None
    with np.errstate(all="ignore"):
        found = _RULES[kind](node)
    return found if isinstance(found, OpCall) else None


def _made(found: Any) -> Any:
    """What a rule gave, with its call of an op made."""
    return (
        found.op.on_integers(*found.inputs, **found.attrs) if isinstance(found, OpCall) else found
    )


def power(base: Array, exponent: Array) -> Array:
    """For an exponent that is whole, but held as a real. Those past 2⁵³ are all even."""
    whole = np.clip(exponent, -(2.0**53), 2.0**53).astype(np.int64)
    return np.asarray(reference.pow.on_integers(base, whole))


def _mod(node: Node) -> Array | OpCall:
    if node.attrs["fmod"]:
        return left_over(node[0], node[1], floored=False)
    return call(reference.remainder, *node.inputs)


def _shift(node: Node) -> Array:
    x, by = node.inputs
    return (np.left_shift if node.attrs["direction"] == "LEFT" else np.right_shift)(x, by)


def _clip(node: Node) -> Array | OpCall:
    limits = {name: node[at] for at, name in ((1, "min"), (2, "max")) if node[at] is not None}
    domain.require(all(each.size == 1 for each in limits.values()), "a limit is no single number")
    numbers = {name: each.item() for name, each in limits.items()}
    return call(reference.clamp, node[0], **numbers) if numbers else node[0]


def _prelu(node: Node) -> Array:
    x, slopes = node[0], domain.broadcast("slope", node[1], node[0].shape)
    return np.where(x < 0, reference.mul.on_integers(x, slopes), x)


def _reduction(step: Callable[..., Any]) -> Rule:
    """Where no axis is reduced, each element is a row of its own."""

    def reduced(node: Node) -> Any:
        axes = node.setting("axes", 1)
        if not axes and node.attrs.get("noop_with_empty_axes"):
            return _made(step(node[0][..., None], dim=-1, keepdim=False))
        dim = tuple(np.ravel(axes).tolist()) if axes else ()
        return step(node[0], dim=dim, keepdim=bool(node.attrs["keepdims"]))

    return reduced


def _largest(x: Array, **attrs: Any) -> Array | OpCall:
    """That of no elements is the lowest number of the dtype."""
    if x.dtype == bool:
        return np.asarray(_made(_largest(x.astype(np.uint8), **attrs)), bool)
    if not x.size:
        return np.full_like(reference.sum.on_integers(x, **attrs), np.iinfo(x.dtype).min)
    return call(reference.amax, x, **attrs)


def _mean(x: Array, **attrs: Any) -> Array | Discrete:
    """Its sum must fit the dtype, since a runtime may keep it there."""
    total = reference.sum.on_integers(x, **attrs)
    return ops.mean(total, x.size // max(total.size, 1))


def _place_of_largest(node: Node) -> Array | OpCall:
    x, axis = node[0], domain.axis("axis", node.attrs["axis"], node[0].ndim)
    attrs = {"dim": node.attrs["axis"], "keepdim": bool(node.attrs["keepdims"])}
    if not node.attrs.get("select_last_index"):
        return call(reference.argmax, x, **attrs)
    return np.asarray(x.shape[axis] - 1 - reference.argmax.on_integers(np.flip(x, axis), **attrs))


def _inverted(node: Node) -> Node:
    """Its elements then come in the opposite order, and none overflows."""
    return replace(node, inputs=[np.asarray(~node[0]), *node.inputs[1:]])


def _scan(step: Callable[..., Any], start: int) -> Rule:
    """An exclusive one takes `start` first, and never its last element."""

    def scanned(node: Node) -> Any:
        x, axis = node[0], domain.axis("axis", node[1].item(), node[0].ndim)
        if not (node.attrs["reverse"] or node.attrs["exclusive"]):
            return step(x, dim=node[1].item())
        order = slice(None, None, -1 if node.attrs["reverse"] else 1)
        rows = np.moveaxis(x, axis, 0)[order]
        if node.attrs["exclusive"]:
            rows = np.insert(rows, 0, start, 0)[:-1]
        return np.moveaxis(_made(step(rows, dim=0))[order], 0, axis)

    return scanned


def _top_k(node: Node) -> OpCall:
    flags = {name: bool(node.attrs.get(name, 1)) for name in ("largest", "sorted")}
    k = node.attrs["k"] if "k" in node.attrs else node[1].item()
    return call(reference.topk, node[0], k=k, dim=node.attrs["axis"], **flags)


def _first_of_equals(node: Node) -> tuple[Array | Discrete, ...]:
    """In a sorted TopK, ONNX puts the first of equal elements first."""
    found = _top_k(node)
    return tuple(each.value if found.attrs["sorted"] else each for each in _made(found))


def _gemm(node: Node) -> Array:
    a, b = (
        np.matrix_transpose(x) if node.attrs[name] and x.ndim > 1 else x
        for x, name in ((node[0], "transA"), (node[1], "transB"))
    )
    found = reference.matmul.on_integers(a, b)
    alpha = constant("alpha", node.attrs["alpha"], a)
    if node[2] is None:
        return ops.scaled_sum((alpha, found))
    bias = domain.broadcast("C", node[2], found.shape)
    return ops.scaled_sum((alpha, found), (constant("beta", node.attrs["beta"], a), bias))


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
    if reduction == "mean":
        return ops.scattered_mean(node[0], index, node[2])
    domain.require(reduction in _REDUCTIONS, f"it takes the {reduction} of whole numbers")
    _REDUCTIONS[reduction].at(found := node[0].copy(), index, node[2])
    return found


def _range(node: Node) -> Array:
    start, end, step = (each.item() for each in node.inputs)
    return (start + step * np.arange(len(range(start, end, step)))).astype(node[0].dtype)


def _elementwise(function: Callable[..., Array]) -> Rule:
    return lambda node: function(*node.inputs)


def _evaluated(rule: Rule) -> Rule:
    return lambda node: _made(rule(node))


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Abs": np.abs,
    "Sign": np.sign,
    "Min": lambda *every: functools.reduce(np.minimum, every),
    "Max": lambda *every: functools.reduce(np.maximum, every),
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
_RULES: dict[str, Rule] = {
    **{kind: _elementwise(function) for kind, function in _FUNCTIONS.items()},
    **{
        kind: same_as(getattr(reference, kind.lower()))
        for kind in ("Add", "Sub", "Mul", "Pow", "Neg", "Relu", "MatMul")
    },
    "Div": lambda node: call(reference.div, *node.inputs, rounding_mode="trunc"),
    "Mod": _mod,
    "BitShift": _shift,
    "Clip": _clip,
    "PRelu": _prelu,
    "Gemm": _gemm,
    "Einsum": lambda node: ops.einsum(node.attrs["equation"], *node.inputs),
    "ReduceSum": _reduction(functools.partial(call, reference.sum)),
    "ReduceProd": _reduction(ops.prod),
    "ReduceMean": _reduction(_mean),
    "ReduceL1": _reduction(functools.partial(ops.sum_of_powers, power=1)),
    "ReduceSumSquare": _reduction(functools.partial(ops.sum_of_powers, power=2)),
    "ReduceL2": _reduction(lambda x, **attrs: ops.root(ops.sum_of_powers(x, power=2, **attrs))),
    "ReduceMax": _reduction(_largest),
    "ReduceMin": lambda node: ~_made(_reduction(_largest)(_inverted(node))),
    "ArgMax": _place_of_largest,
    "ArgMin": lambda node: _made(_place_of_largest(_inverted(node))),
    "CumSum": _scan(functools.partial(call, reference.cumsum), 0),
    "CumProd": _scan(ops.cumprod, 1),
    "TopK": _top_k,
}
ARITHMETIC = {kind: _evaluated(rule) for kind, rule in _RULES.items()} | {"TopK": _first_of_equals}
# These place whole numbers, or change their type.
PLACING: dict[str, Rule] = {
    "Range": _range,
    "Pad": _pad,
    "ScatterElements": lambda node: _scattered(node, places_along(node[1], node.attrs["axis"])),
    "ScatterND": lambda node: _scattered(node, places_of_tuples(node[1])),
    "Cast": lambda node: ordinary(node[0]).astype(dtype_of(node.attrs["to"])),
    "CastLike": lambda node: ordinary(node[0]).astype(node[1].dtype),
}
