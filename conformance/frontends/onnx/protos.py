"""What ONNX's messages say of a node, and how its tensors get other names."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper

from reports.format.graphs import GraphNode

# The keys of our own notes on a node: why it could not be taken apart, and which function it is from.
LEFT_WHOLE, FUNCTION = "opconform.left_whole", "opconform.function"
UNNAMED = "opconform.unnamed"  # Its name is ours, and not the file's.
NAMING_A_DTYPE = ("to", "output_dtype")  # Attributes that a line of text gives by name.


def type_of(node: onnx.NodeProto) -> str:
    """With its domain, unless that is ONNX's own."""
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def dtype_of(element_type: int) -> np.dtype[Any]:
    return np.dtype(helper.tensor_dtype_to_np_dtype(element_type))


def plain_node(node: onnx.NodeProto) -> GraphNode:
    """Without its attributes that are tensors or graphs."""
    attrs: dict[str, Any] = {}
    for each in node.attribute:
        value = helper.get_attribute_value(each)
        if each.name in NAMING_A_DTYPE and value in helper.get_all_tensor_dtypes():
            attrs[each.name] = dtype_of(value).name
        elif each.type in (each.INT, each.FLOAT, each.INTS, each.FLOATS):
            attrs[each.name] = tuple(value) if isinstance(value, list) else value
        elif each.type == each.STRING:
            attrs[each.name] = value.decode(errors="replace")
    return GraphNode(type_of(node), tuple(node.input), tuple(node.output), attrs)


def note_on(node: onnx.NodeProto, key: str) -> str:
    return next((each.value for each in node.metadata_props if each.key == key), "")


def bodies(node: onnx.NodeProto) -> Iterator[tuple[str, onnx.GraphProto]]:
    """Its subgraphs, each with the name of its attribute."""
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.name, attribute.g
        yield from ((f"{attribute.name}_{at}", each) for at, each in enumerate(attribute.graphs))


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (body for _, body in bodies(node))


def inner_nodes(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """Those of its subgraphs, at any depth."""
    for body in subgraphs(node):
        yield from every_node(body.node)


def every_node(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield from (node, *inner_nodes(node))


def defined_in(body: onnx.GraphProto) -> list[str]:
    """The tensors that it does not take from an outer graph."""
    given = [each.name for each in (*body.input, *body.initializer)]
    return given + [name for node in body.node for name in node.output if name]


def read_by(node: onnx.NodeProto) -> list[str]:
    """The tensors that it or its subgraphs take."""
    captured = (name for body in subgraphs(node) for name in captured_by(body))
    return list(dict.fromkeys((*filter(None, node.input), *captured)))


def captured_by(body: onnx.GraphProto) -> list[str]:
    own, taken = set(defined_in(body)), (name for node in body.node for name in read_by(node))
    names = dict.fromkeys((*taken, *(each.name for each in body.output)))
    return [name for name in names if name not in own]


def renamed(
    node: onnx.NodeProto, names: Mapping[str, str], fresh: Callable[[str], str]
) -> onnx.NodeProto:
    """A copy, whose tensors have these `names`. Those that its subgraphs define get `fresh` ones."""
    found = onnx.NodeProto()
    found.CopyFrom(node)
    rename(found, names, fresh)
    return found


def rename(node: onnx.NodeProto, names: Mapping[str, str], fresh: Callable[[str], str]) -> None:
    node.input[:] = [names.get(name, name) for name in node.input]
    node.output[:] = [names.get(name, name) for name in node.output]
    for body in subgraphs(node):
        own = {name: fresh(name) for name in dict.fromkeys(defined_in(body))}
        inner = ChainMap(own, names)  # type: ignore[arg-type]
        for each in (*body.input, *body.initializer, *body.output, *body.value_info):
            each.name = inner.get(each.name, each.name)
        for each in body.node:
            rename(each, inner, fresh)
