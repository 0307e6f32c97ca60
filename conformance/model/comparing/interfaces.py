"""Two models can be compared if they take and give the same."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from conformance.core.dtypes import rounded
from conformance.core.errors import UsageError
from conformance.frontends.onnx.evaluation import holds_reals
from conformance.frontends.onnx.protos import dtype_of
from conformance.model.graph.graph import Graph, axes_of
from reports.text.wording import some


def check_interfaces(original: Graph, converted: Graph) -> None:
    """Raises `UsageError` if they take or give different tensors. A conversion may drop an input that
    nothing reads, change the width of a number, and fix a dynamic axis.
    """
    graphs = (original, converted)
    inputs = [{n for n in g.inputs if n in g.readers or n in g.outputs} for g in graphs]
    _check_names("inputs", inputs[0] - converted.inputs.keys(), inputs[1] - original.inputs.keys())
    outputs = [set(graph.outputs) for graph in graphs]
    _check_names("outputs", outputs[0] - outputs[1], outputs[1] - outputs[0])
    for name in filter(converted.inputs.__contains__, original.inputs):
        first, second = (graph.inputs[name] for graph in graphs)
        if _kind(first) != _kind(second) or not _may_share_a_shape(first, second):
            raise UsageError(
                f"the models take different inputs: {name!r} is {_told(first)} in the original, "
                f"and {_told(second)} in the converted one"
            )
    given = {each.name: each for each in converted.proto.graph.output}
    for first in original.proto.graph.output:
        dtypes = _dtype(first), _dtype(second := given[first.name])
        if all(each is not None for each in dtypes) and _kind(first) != _kind(second):
            raise UsageError(
                f"the models give different outputs: {first.name!r} is {_told(first)} in the "
                f"original, and {_told(second)} in the converted one"
            )


def _check_names(what: str, lost: set[str], new: set[str]) -> None:
    sides = (("original", lost), ("converted one", new))
    told = [f"only the {side} has {some(map(repr, sorted(own)))}" for side, own in sides if own]
    if told:
        raise UsageError(
            f"the models have different {what}, which are matched by name: {', and '.join(told)}"
        )


def _dtype(value: onnx.ValueInfoProto) -> np.dtype[Any] | None:
    kind = value.type.tensor_type.elem_type
    return dtype_of(kind) if kind else None


def _kind(value: onnx.ValueInfoProto) -> str:
    if (dtype := _dtype(value)) is None:
        return str(value.type.WhichOneof("value"))
    return "reals" if holds_reals(dtype) else "indices" if dtype in ("i4", "i8") else dtype.name


def _may_share_a_shape(first: onnx.ValueInfoProto, second: onnx.ValueInfoProto) -> bool:
    if (own := axes_of(first)) is None or (other := axes_of(second)) is None:
        return True
    pairs = zip(own, other, strict=False)
    return len(own) == len(other) and all(a == b or str in (type(a), type(b)) for a, b in pairs)


def _told(value: onnx.ValueInfoProto) -> str:
    axes = ", ".join(str(axis) or "?" for axis in axes_of(value) or ())
    return f"{_dtype(value) or _kind(value)}[{axes}]"


def cast_for(graph: Graph, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The other model's inputs, in this one's dtypes. One that nothing reads may be missing there."""
    own = {each.name for each in graph.proto.graph.input}
    found = {name: value for name, value in inputs.items() if name in own}
    for name, value in graph.inputs.items():
        if (dtype := _dtype(value)) is not None and not dtype.hasobject:
            shape = [axis if isinstance(axis, int) else 1 for axis in axes_of(value) or ()]
            found[name] = rounded(found[name] if name in found else np.zeros(shape), dtype.name)
    return found
