"""Evaluates a graph on a draw of its inputs, to see whether they give a check something to judge."""

import contextlib
import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from conformance.core.dtypes import is_float
from conformance.frontends.onnx import exact
from conformance.frontends.onnx.evaluation import BEYOND, unknown
from conformance.frontends.onnx.protos import type_of
from conformance.model.graph import plain
from conformance.model.graph.graph import Graph
from conformance.model.inputs.kinds import is_whole
from reference.numerics import Array

_LARGEST = np.float64(np.finfo(np.float32).max)  # Overflow in 16 bits is for the check to find.
_WORK_OF_A_NODE = 2000  # In elements, beside its own.


class Harm(enum.IntEnum):
    """The worst first."""

    UNDEFINED = 0  # A runtime may fail.
    VOID = 1  # No element is a number.
    NOT_FINITE = 2
    DEAD = 3  # All elements are the same.


@dataclass(frozen=True)
class Failure:
    """The first node that has a reference and all of its inputs, and still no result.

    `shapes` are those of what it took, and `sources` the inputs whose values or shapes reach it. A
    Reshape `wanted` that shape.
    """

    at: int
    shapes: Mapping[str, tuple[int, ...]]
    sources: frozenset[str]
    wanted: tuple[int, ...] = ()


@dataclass(frozen=True)
class InputTrial:
    """`harms` counts the nodes with each `Harm`, so the smaller tuple is the better draw.

    `suspects` has, for each node at which a harm begins, the inputs that reach it. `work` is in elements.
    """

    harms: tuple[int, ...]
    suspects: tuple[frozenset[str], ...]
    work: int
    failure: Failure | None = None
    outputs: Mapping[str, Array] = field(default_factory=dict)


def tried(
    graph: Graph,
    inputs: Mapping[str, Any],
    rival: InputTrial | None = None,
    *,
    until_failure: bool = False,
) -> InputTrial:
    """It stops as soon as it cannot be better than the `rival`."""
    harms, work = [0] * len(Harm), 0
    sources, harmed = {name: frozenset([name]) for name in inputs}, set[str]()
    suspects: list[frozenset[str]] = []
    outputs: dict[str, Array] = {}
    for at, given, found in plain.steps(graph, inputs):
        node, reads = graph.nodes[at], graph.reads[at]
        work += _WORK_OF_A_NODE + sum(np.size(each) for each in _arrays(found).values())
        if not found and all(name in given or name in graph.weights for name in reads):
            with contextlib.suppress(*BEYOND):
                found |= _drawn(node, given, at)
            if until_failure and not found and (failure := _failure(graph, at, given)):
                return InputTrial(tuple(harms), (), work, failure)
        outputs |= {name: found[name] for name in found.keys() & graph.outputs}
        varying = {name: sources[name] for name in reads if name in sources}
        if not varying or node.op_type in ("Shape", "Size"):
            continue
        own = frozenset[str]().union(*varying.values())
        sources |= dict.fromkeys(node.output, own)
        harm = _harm(graph, node, _arrays(given), found, set(varying))
        if harm is None:
            continue
        harms[harm] += 1
        if rival and tuple(harms) >= rival.harms:
            break
        if harmed.isdisjoint(reads) and (found or _takes_counts(given, set(varying))):
            suspects.append(own)
        harmed |= set(node.output)
    return InputTrial(tuple(harms), tuple(dict.fromkeys(suspects)), work, outputs=outputs)


def _drawn(node: onnx.NodeProto, given: Mapping[str, Array], seed: int) -> dict[str, Array]:
    """A stand-in for the runtime's random draw, so that the nodes after it are tried too."""
    if not type_of(node).startswith(("RandomNormal", "RandomUniform")):
        return {}
    attrs = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    shape = given[node.input[0]].shape if node.input else attrs.get("shape", ())
    rng = np.random.default_rng(seed)
    if "Normal" in node.op_type:
        drawn = attrs.get("mean", 0) + attrs.get("scale", 1) * rng.standard_normal(shape)
    else:
        drawn = rng.uniform(attrs.get("low", 0), attrs.get("high", 1), shape)
    return {node.output[0]: np.asarray(drawn)}


def _failure(graph: Graph, at: int, given: Mapping[str, Any]) -> Failure | None:
    if unknown(graph.nodes[at], graph.opset):
        return None
    read = {name for each in (at, *graph.before(graph.reads[at])) for name in graph.reads[each]}
    shapes = {name: each.shape for name, each in _arrays(given).items()}
    node = graph.nodes[at]
    wanted = [given[name] for name in node.input[1:] if type_of(node) == "Reshape"]
    sizes = tuple(int(size) for each in wanted for size in each.flat)
    return Failure(at, shapes, frozenset(read & graph.inputs.keys()), sizes)


def _arrays(values: Mapping[str, Any]) -> dict[str, Array]:
    return {name: each for name, each in values.items() if isinstance(each, np.ndarray)}


def _takes_counts(given: Mapping[str, Any], varying: set[str]) -> bool:
    """A node without a result that takes no drawn index or size is one that no draw would help."""
    return any(is_whole(each.dtype) for name, each in _arrays(given).items() if name in varying)


def _harm(
    graph: Graph,
    node: onnx.NodeProto,
    given: Mapping[str, Array],
    found: Mapping[str, Any],
    varying: set[str],
) -> Harm | None:
    if not found:
        return Harm.UNDEFINED
    outputs = _arrays(found)
    reals = {name: each for name, each in outputs.items() if is_float(each.dtype)}
    if any(not each.size for each in outputs.values()):
        # What is only moved may well be empty, as a first step's cache is.
        is_idle = exact.only_moves(node) and outputs.keys().isdisjoint(graph.outputs)
        return None if is_idle else Harm.VOID
    with np.errstate(all="ignore"):
        for each in reals.values():
            if not _stays_within(each, np.inf) and np.isnan(each).any():
                return Harm.NOT_FINITE if np.isfinite(each).any() else Harm.VOID
            # A mask brings its own infinities, or the largest number.
            if not _stays_within(each) and all(map(_stays_within, given.values())):
                return Harm.NOT_FINITE
    ends = [each for name, each in outputs.items() if name in graph.outputs]
    if any(map(_is_dead, ends)):
        return Harm.DEAD
    lively = (each for name, each in given.items() if name in varying and is_float(each.dtype))
    dies = any(map(_is_dead, reals.values())) and not all(map(_is_dead, lively))
    return Harm.DEAD if dies and not exact.only_moves(node) else None


def _stays_within(array: Array, limit: float = _LARGEST) -> bool:
    if not (is_float(array.dtype) and array.size):
        return True
    return bool(-limit < float(array.min()) and float(array.max()) < limit)


def _is_dead(array: Array) -> bool:
    """A single index or truth value says something whatever it is."""
    if array.size <= 1:
        return is_float(array.dtype) and not array.any()
    return bool((array == array.flat[0]).all())
