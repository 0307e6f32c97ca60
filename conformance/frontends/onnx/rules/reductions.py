"""Reductions, scans, scatters, and the losses over classes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import reference
from conformance.frontends.onnx.moves import places_of_tuples
from conformance.frontends.onnx.node import Node, OpCall, Rule, call, same_as
from reference.numerics import Bounded, Definition, domain
from reference.numerics.definition import Output
from reference.numerics.tracked import Tracked, joined
from reference.shared.pooling import global_mean
from reference.uncatalogued.reductions import cumprod, logcumsumexp, prod, vector_norm

_SCATTERS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


def _reducing(definition: Definition, first: Callable[[Node], Tracked] | None = None) -> Rule:
    """`first` is a step that each element takes, whether or not an axis is reduced."""

    def rule(node: Node) -> Output | OpCall:
        x, axes = first(node) if first else node[0], node.setting("axes", 1)
        if not axes and node.attrs.get("noop_with_empty_axes"):
            return x
        return call(definition, x, dim=axes or (), keepdim=node.attrs["keepdims"])

    return rule


def _ordered(node: Node) -> Tracked:
    """ONNX does not say where NaN ranks."""
    domain.no_nan("its input", node[0].value)
    return node[0]


def _negated(node: Node) -> Node:
    return replace(node, inputs=[-node[0], *node.inputs[1:]])


_total = _reducing(reference.sum)


def _largest(node: Node) -> Any:
    """That of no elements is −inf."""
    if node[0].value.size:
        return _reducing(reference.amax, _ordered)(node)
    return Tracked.exact(node.p, np.full(node.evaluated(_total(node)).shape, -np.inf))


def _arg_max(node: Node) -> Output | OpCall:
    x, axis = _ordered(node), node.attrs["axis"]
    attrs = {"dim": axis, "keepdim": node.attrs["keepdims"]}
    if not node.attrs.get("select_last_index"):
        return call(reference.argmax, x, **attrs)
    found: Bounded = node.step(reference.argmax, x.moved(lambda a: np.flip(a, axis)), **attrs)
    return replace(found, value=np.asarray(x.shape[axis] - 1 - found.value))


def _scan(op: Definition, start: float) -> Rule:
    def rule(node: Node) -> Output | OpCall:
        x, axis = node[0], int(node[1].item())
        if not (node.attrs["reverse"] or node.attrs["exclusive"]):
            return call(op, x, dim=axis)
        order = slice(None, None, -1 if node.attrs["reverse"] else 1)
        rows = x.moved(lambda array: np.moveaxis(array, axis, 0)[order])
        if node.attrs["exclusive"]:
            first = Tracked.exact(node.p, np.full((1, *rows.shape[1:]), start))
            rows = joined((first, rows), np.concatenate)[:-1]
        found: Tracked = node.step(op, rows, dim=0)
        return found.moved(lambda array: np.moveaxis(array[order], 0, axis))

    return rule


def _top_k(node: Node) -> OpCall:
    domain.require(node[0].is_exact, "its input must be known exactly")
    flags = {name: node.attrs.get(name, 1) for name in ("largest", "sorted")}
    k = node.attrs["k"] if "k" in node.attrs else int(node[1].item())
    return call(reference.topk, _ordered(node), k=k, dim=node.attrs["axis"], **flags)


def _global_average(node: Node) -> Output | OpCall:
    rank = len(node[0].shape) - 2
    return call(reference.global_avg_pool, node[0]) if rank == 2 else global_mean(node[0], rank)


def _global_maximum(node: Node) -> OpCall:
    return call(reference.amax, _ordered(node), dim=[*range(2, len(node[0].shape))], keepdim=True)


def _scatter_elements(node: Node) -> OpCall:
    x, axis, reduce = node[0], node.attrs["axis"], _SCATTERS.get(node.attrs.get("reduction", ""))
    inside = (node[1] < x.shape[axis]) & (node[1] >= -x.shape[axis])
    domain.require(inside.all(), "an index lies outside its data")
    index = node[1] % x.shape[axis]
    if reduce:
        return call(reference.scatter_reduce, x, index, node[2], dim=axis, reduce=reduce)
    domain.require((np.diff(np.sort(index, axis), axis=axis) > 0).all(), "it writes a place twice")
    attrs = {"dim": axis, "reduce": "amax", "include_self": False}
    return call(reference.scatter_reduce, x, index, node[2], **attrs)


def _scatter_nd(node: Node) -> Tracked:
    """With a reduction. Without one, it only moves data."""
    x, indices, updates = node.inputs
    reduce = _SCATTERS[domain.one_of("reduction", node.attrs["reduction"], *_SCATTERS)]
    sizes, rest = x.shape[: indices.shape[-1]], x.shape[indices.shape[-1] :]
    domain.has_shape("updates", updates, (*indices.shape[:-1], *rest))
    inside = (indices < sizes) & (indices >= np.negative(sizes))
    domain.require(inside.all(), "an index lies outside its data")
    every = np.arange(x.value.size).reshape(x.shape)
    places = np.broadcast_to(every[places_of_tuples(indices)], updates.shape).ravel()
    flat = x.reshape(every.size), places, updates.reshape(len(places))
    found: Tracked = node.step(reference.scatter_reduce, *flat, dim=0, reduce=reduce)
    return found.reshape(*x.shape)


def _global_norm(node: Node) -> OpCall:
    order, axes = domain.positive("p", node.attrs["p"]), [*range(2, len(node[0].shape))]
    domain.require(axes, "its input has no pixels")
    return call(vector_norm, node[0], ord=order, dim=axes, keepdim=True)


def _cross_entropy(node: Node) -> tuple[Output, ...] | OpCall:
    """Its second output is the logarithm of the probabilities."""
    loss = call(reference.cross_entropy, *node.inputs, **node.attrs)
    if node.outputs == 1:
        return loss
    return node.evaluated(loss), node.step(reference.log_softmax, node[0], dim=1)


RULES: dict[str, Rule] = {
    "ReduceSum": _total,
    "ReduceLogSum": lambda node: call(reference.log, node.evaluated(_total(node))),
    "ReduceMean": _reducing(reference.mean),
    "ReduceProd": _reducing(prod),
    "ReduceLogSumExp": _reducing(reference.logsumexp),
    "ReduceL1": _reducing(reference.sum, lambda node: abs(node[0])),
    "ReduceL2": _reducing(vector_norm, lambda node: abs(node[0])),
    "ReduceSumSquare": _reducing(reference.sum, lambda n: n.step(reference.mul, n[0], n[0])),
    "ReduceMax": _largest,
    "ReduceMin": lambda node: -node.evaluated(_largest(_negated(node))),
    "ArgMax": _arg_max,
    "ArgMin": lambda node: node.evaluated(_arg_max(_negated(node))),
    "CumSum": _scan(reference.cumsum, 0),
    "CumProd": _scan(cumprod, 1),
    "LogCumSumExp": same_as(logcumsumexp, dim="axis"),
    "TopK": _top_k,
    "GlobalAveragePool": _global_average,
    "GlobalMaxPool": _global_maximum,
    "GlobalLpPool": _global_norm,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "SoftmaxCrossEntropyLoss": _cross_entropy,
}
