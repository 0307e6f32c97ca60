"""A node that has no rule of its own is the steps of the function that ONNX defines it by."""

from collections.abc import Iterator, Mapping

import numpy as np
import onnx
from onnx import helper

from conformance.core.dtypes import dtype_under
from conformance.frontends.onnx.node import Node
from conformance.frontends.onnx.protos import subgraphs
from reference.numerics import Array, Tracked, domain


def steps_of(kind: str, node: Node) -> onnx.FunctionProto:
    """With the node's attributes in place, and without the inputs that it lacks."""
    schema = onnx.defs.get_schema(kind, node.opset)
    for name in sorted(node.attrs.keys() - schema.attributes.keys()):
        raise ValueError(f"{kind} has no {name}")
    if isinstance(node[0], np.ndarray) and kind == "Shrink":
        is_whole = all(each % 1 == 0 for each in node.attrs.values())
        domain.require(
            is_whole, "its text and its function differ on a fraction beside whole numbers"
        )
    attributes = {
        name: helper.make_attribute(name, value, attr_type=schema.attributes[name].type.value)
        for name, value in node.attrs.items()
    }
    body = _body(schema, node, attributes)
    absent = {name for at, name in enumerate(body.input) if node[at] is None}
    for step in body.node:
        _bind(step, attributes, absent)
    return body


def _body(
    schema: onnx.defs.OpSchema, node: Node, attributes: Mapping[str, onnx.AttributeProto]
) -> onnx.FunctionProto:
    """The last one that ONNX has, which may depend on the attributes and on the inputs' types."""
    if plain := schema.function_opset_versions:
        return onnx.FunctionProto.FromString(schema.get_function_with_opset_version(max(plain)))
    versions = schema.context_dependent_function_opset_versions
    domain.require(versions, f"opset {node.opset} does not define {schema.name} by other nodes")
    names = [f"input {at}" * (x is not None) for at, x in enumerate(node.inputs)]
    proto = helper.make_node(schema.name, names, [f"output {at}" for at in range(node.outputs)])
    proto.attribute.extend(attributes.values())
    found = schema.get_context_dependent_function_with_opset_version(
        max(versions),
        proto.SerializeToString(),
        [_type(x).SerializeToString() for x in node.inputs],
    )
    domain.require(found, f"its inputs and attributes are not those of a {schema.name}")
    return onnx.FunctionProto.FromString(found)


def _type(x: Tracked | Array | None) -> onnx.TypeProto:
    if x is None:
        return onnx.TypeProto()
    dtype = dtype_under(x.p) if isinstance(x, Tracked) else x.dtype
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), x.shape)


def _bind(
    step: onnx.NodeProto, attributes: Mapping[str, onnx.AttributeProto], absent: set[str]
) -> None:
    """Gives a step the attributes of the node that it refers to, and leaves out what the node lacks."""
    step.input[:] = [name * (name not in absent) for name in step.input]
    for own in [each for each in step.attribute if each.ref_attr_name]:
        if own.ref_attr_name in attributes:
            name = own.name
            own.CopyFrom(attributes[own.ref_attr_name])
            own.name = name
        else:
            step.attribute.remove(own)
    for inner in (inner for body in subgraphs(step) for inner in body.node):
        _bind(inner, attributes, absent)


def _functions() -> Iterator[str]:
    """Not those that draw at random, or take a graph."""
    for schema in onnx.defs.get_all_schemas_with_history():
        has_body = schema.has_function or schema.has_context_dependent_function
        kinds = {each.type for each in schema.attributes.values()}
        is_plain = "seed" not in schema.attributes and schema.AttrType.GRAPH not in kinds
        if has_body and is_plain and not schema.domain:
            yield schema.name


FUNCTIONS = frozenset(_functions())
