"""Reads a user's ONNX file, and says what is wrong with one that cannot be used."""

import functools
import graphlib
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from conformance.core.errors import UsageError, located
from conformance.frontends.onnx import protos
from conformance.frontends.onnx.protos import dtype_of, subgraphs
from conformance.model.graph import formats, functions
from conformance.model.graph.graph import Graph
from conformance.model.graph.names import Names
from reference.numerics import Array

_MOST_DETAIL = 300  # Characters. A parser quotes its line, which may be the whole file.


def read_model(path: Path) -> Graph:
    with located(path):
        try:
            proto = _parsed(lambda: formats.parsed_file(path, onnx.ModelProto()), path)
        except OSError as error:
            raise UsageError(f"cannot be read: {error.strerror}") from None
        return _graph(proto, path)


def graph_of(content: bytes, path: Path | None = None) -> Graph:
    """Without a `path`, the model may have no external data."""
    formats.refuse_pointer(content)
    return _graph(_parsed(lambda: onnx.load_from_string(content), path), path)


def _graph(proto: onnx.ModelProto, path: Path | None) -> Graph:
    _name(proto.graph.node, "")
    for function in proto.functions:
        _name(function.node, f"{function.name}/")
    _hoist_weights(proto.graph)
    for nodes in (proto.graph.node, *(each.node for each in proto.functions)):
        for tensor in filter(_is_outside, _inner_tensors(nodes)):
            tensor.CopyFrom(numpy_helper.from_array(_reader(tensor, path)(), tensor.name))
    calling = onnx.GraphProto(node=proto.graph.node).node if proto.functions else ()
    if calling:
        functions.inline(proto)
    _put_in_order(proto.graph, ())
    outside = {t.name: _reader(t, path) for t in filter(_is_outside, proto.graph.initializer)}
    # A runtime that is handed the path reads only the binary format.
    own_file = str(path) if path and not formats.is_text(path) else ""
    graph = Graph(proto, outside, own_file, calling)
    _check_weights(graph)
    return graph


def _name(nodes: Iterable[onnx.NodeProto], start: str) -> None:
    """A node without a name gets one that says where it is."""
    for at, node in enumerate(nodes):
        if not node.name:
            node.name = f"{start}{node.op_type}_{at}"
            node.metadata_props.add(key=protos.UNNAMED, value="yes")
        for attribute, body in protos.bodies(node):
            _name(body.node, f"{node.name}/{attribute}/")


def _hoist_weights(graph: onnx.GraphProto) -> None:
    """Those that a subgraph has in other files move to the main graph, to be read one at a time."""
    bodies = [body for node in protos.every_node(graph.node) for body in subgraphs(node)]
    names = Names(name for body in (graph, *bodies) for name in protos.defined_in(body))
    for body in bodies:
        ends = {each.name for each in (*body.input, *body.output)}
        own = [t for t in body.initializer if _is_outside(t) and t.name not in ends]
        moved = {tensor.name: names.fresh(tensor.name, "weight") for tensor in own}
        for node in body.node if moved else ():
            protos.rename(node, moved, str)
        for tensor in own:
            graph.initializer.append(tensor)
            graph.initializer[-1].name = moved[tensor.name]
            body.initializer.remove(tensor)


def _parsed(parse: Callable[[], onnx.ModelProto], path: Path | None) -> onnx.ModelProto:
    try:
        proto = parse()
    except formats.NOT_PARSED as error:
        said = next(iter(error.args), None)  # The parser of ONNX's own syntax gives bytes.
        text = said.decode(errors="replace") if isinstance(said, bytes) else str(error)
        detail = " ".join(text.split())[:_MOST_DETAIL]
        raise UsageError(formats.why_no_model(path, detail)) from None
    if not (proto.graph.output and proto.opset_import):
        raise UsageError(formats.why_no_model(path, "it has no outputs or no opset"))
    if proto.graph.sparse_initializer:
        raise UsageError("has sparse weights, which opconform does not read")
    return proto


def _put_in_order(body: onnx.GraphProto, outer: Collection[str]) -> None:
    """onnxruntime takes nodes in any order, and some tools save them so."""
    nodes, given = list(body.node), {*outer, *protos.defined_in(body)}
    for name in (name for name in protos.captured_by(body) if name not in given):
        raise UsageError(f"is not valid ONNX: nothing gives the tensor {name!r}")
    for inner in (inner for node in nodes for inner in subgraphs(node)):
        _put_in_order(inner, given)
    writers = {name: at for at, node in enumerate(nodes) for name in node.output}
    needs = {
        at: [writers[name] for name in protos.read_by(node) if name in writers]
        for at, node in enumerate(nodes)
    }
    if all(earlier < at for at in needs for earlier in needs[at]):
        return
    try:
        order = list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError:
        raise UsageError("is not valid ONNX: its nodes form a cycle") from None
    found = onnx.GraphProto(node=[nodes[at] for at in order])
    body.ClearField("node")
    body.node.extend(found.node)


def _check_weights(graph: Graph) -> None:
    for name in graph.weights.keys() - graph.outside.keys():
        try:
            graph.weight(name)
        except (ValueError, TypeError, KeyError):
            raise UsageError(
                f"is not valid ONNX: the weight {name!r} does not fit its shape"
            ) from None


def _is_outside(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location == onnx.TensorProto.EXTERNAL


def _inner_tensors(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    for node in nodes:
        for attribute in node.attribute:
            yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
        for inner in subgraphs(node):
            yield from (*inner.initializer, *_inner_tensors(inner.node))


def _reader(tensor: onnx.TensorProto, model: Path | None) -> Callable[[], Array]:
    fields = {each.key: each.value for each in tensor.external_data}
    location = fields.get("location", "")
    with located(f"the external data {location!r} of {tensor.name!r}"):
        file = _inside(model, location)
        size = _packed_bytes(tensor)
        offset, length = (_count(fields, *each) for each in (("offset", 0), ("length", size)))
        if file.stat().st_size < offset + length:
            raise UsageError(f"is truncated: {file.stat().st_size:,} bytes, of {offset + length:,}")
    return functools.partial(_read, tensor, file, offset, length)


def _packed_bytes(tensor: onnx.TensorProto) -> int:
    """In a file, elements of less than a byte share one."""
    dtype = dtype_of(tensor.data_type)
    narrow = re.match(r"(?:u?int|float)([246])(?!\d)", dtype.name)
    bits = int(narrow[1]) if narrow else 8 * dtype.itemsize
    return (math.prod(tensor.dims) * bits + 7) // 8


def _inside(model: Path | None, location: str) -> Path:
    """A hub's cache links the model and its data to another folder, which is then its own too."""
    if model is None or "\0" in location:
        raise UsageError("is missing")
    file, homes = (
        (model.parent / location).resolve(),
        (model.parent.resolve(), model.resolve().parent),
    )
    if not any(map(file.is_relative_to, homes)):
        raise UsageError("lies outside the model's folder, so it is not read")
    if not file.is_file():
        raise UsageError(f"is missing. It belongs in {model.parent.absolute()}")
    return file


def _count(fields: dict[str, str], key: str, default: int) -> int:
    if not (text := fields.get(key, str(default))).isdecimal():
        raise UsageError(f"has the {key} {text!r}")
    return int(text)


def _read(tensor: onnx.TensorProto, file: Path, offset: int, length: int) -> Array:
    with located(file):
        try:
            content = np.fromfile(file, np.uint8, length, offset=offset).tobytes()
            inside = onnx.TensorProto(
                dims=tensor.dims, data_type=tensor.data_type, raw_data=content
            )
            return numpy_helper.to_array(inside)
        except (OSError, ValueError) as error:
            raise UsageError(f"the weight {tensor.name!r} cannot be read: {error}") from None
