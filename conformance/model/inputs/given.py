"""Holds the inputs that a user gives to what the model declares. Nothing is cast."""

import dataclasses
import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from conformance.core.errors import UsageError, located, nearest
from conformance.model.graph.graph import Graph
from conformance.model.inputs import memory
from conformance.model.inputs.files import values_in
from conformance.model.inputs.kinds import element_dtype, element_of, kind_of
from conformance.model.inputs.shapes import check_shape
from reference.numerics import Array

_HOLDERS = {"sequence": (list, tuple), "map": dict, "tensor": (np.ndarray, np.generic)}


def read_inputs(path: Path, graph: Graph, memory_limit: float = math.inf) -> dict[str, Any]:
    """They are the inputs of `taking(graph, inputs)`. The limit is in GB."""
    with located(path):
        return accepted(values_in(path, graph), graph, memory_limit)


def accepted(
    found: Mapping[str, Any], graph: Graph, memory_limit: float = math.inf
) -> dict[str, Any]:
    """In the model's order. An input may be left out if it is optional or has a default."""
    names = [each.name for each in graph.proto.graph.input]
    for name in (name for name in found if name not in names):
        raise UsageError(f"the model has no input {name!r}. {nearest(name, names)}")
    graph = taking(graph, found)
    needed = (name for name, value in graph.inputs.items() if kind_of(value.type) != "optional")
    if missing := [name for name in needed if name not in found]:
        raise UsageError(f"it lacks the input {', '.join(map(repr, missing))}")
    inputs = {name: _typed(v, v.type, found.get(name)) for name, v in graph.inputs.items()}
    shapes = {name: each.shape for name, each in inputs.items() if isinstance(each, np.ndarray)}
    memory.types_that_fit(graph, shapes, memory_limit)
    return inputs


def taking(graph: Graph, names: Collection[str]) -> Graph:
    """The graph in which these inputs have no default, so that everything must use the given value."""
    replaced = {each.name for each in graph.proto.graph.input if each.name in names}
    if replaced.isdisjoint(graph.weights):
        return graph
    proto = onnx.ModelProto()
    proto.CopyFrom(graph.proto)
    for at in reversed(range(len(proto.graph.initializer))):
        if proto.graph.initializer[at].name in replaced:
            del proto.graph.initializer[at]
    outside = {name: read for name, read in graph.outside.items() if name not in replaced}
    return dataclasses.replace(graph, proto=proto, outside=outside, path="")


def _typed(value: onnx.ValueInfoProto, declared: onnx.TypeProto, found: Any) -> Any:
    """`declared` is the type of the input `value`, or of something that it holds."""
    kind, dtype = kind_of(declared), element_dtype(value)
    if kind == "optional":
        return None if found is None else _typed(value, element_of(declared), found)
    if not isinstance(found, _HOLDERS[kind]):  # type: ignore[arg-type]
        hint = ". Give it in a test_data_set folder" * isinstance(found, np.ndarray)
        raise UsageError(
            f"{value.name!r} holds a {type(found).__name__} where the model takes a {kind}{hint}"
        )
    if isinstance(found, dict):  # Its values are Python's own, as runtimes take and give them.
        numbers = {
            key: each if isinstance(each, np.ndarray | np.generic) else np.array(each, dtype)
            for key, each in found.items()
        }
        return {_text(key): _tensor(value, each).item() for key, each in numbers.items()}
    if kind == "sequence":
        return [_typed(value, element_of(declared), each) for each in found]
    return _tensor(value, found)


def _tensor(value: onnx.ValueInfoProto, found: Any) -> Array:
    array, dtype = np.asarray(found), element_dtype(value)
    check_shape(value, array.shape)
    if dtype.kind == "O" and array.dtype.kind in "OSU":
        return np.array([*map(_text, array.ravel().tolist())], object).reshape(array.shape)
    # numpy saves the types of ml_dtypes as plain bytes.
    if array.dtype == np.dtype(f"V{dtype.itemsize}") and dtype.type.__module__ == "ml_dtypes":
        array = array.view(dtype)
    if array.dtype.name != dtype.name:
        wanted = "strings" if dtype.kind == "O" else dtype
        raise UsageError(
            f"{value.name!r} is {array.dtype.name}, and the model takes {wanted}. Cast it with .astype()"
        )
    return np.asarray(array, dtype, order="C")


def _text(word: Any) -> Any:
    try:
        return word.decode() if isinstance(word, bytes) else word
    except UnicodeDecodeError:
        raise UsageError(f"the string {word[:40]!r} is not UTF-8, as ONNX's must be") from None
