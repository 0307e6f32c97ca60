"""Cuts a model into parts that a runtime takes one at a time, with their layers' outputs exposed."""

from collections.abc import Iterator, Mapping, Sequence

import onnx

from conformance.core.values import as_value
from conformance.model.graph.graph import (
    axes_of,
    declared,
    fits,
    fixed_shape,
    is_tensor,
    without_shapes,
)
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers import qdq
from conformance.model.layers.enclosing import enclose
from conformance.model.layers.grouping import Layer
from reference.numerics import Array

_MOST_ELEMENTS = 6_000_000
_MOST_WEIGHT_BYTES = 32 << 20
_MOST_OF_UNKNOWN_SIZE = 48  # Layers. A size that depends on values may be far larger than we guess.


def parts_of(model: ModelWithInputs, layers: Sequence[Layer]) -> Iterator[list[Layer]]:
    """A runtime may hold a 16-bit tensor in float32, and round only the copy that it hands out. So
    whatever takes one is in a later part, and really gets that copy. So is a body that takes dequantized
    reals from outside, since no QDQ group reaches into it.
    """
    part, apart, elements, weights = list[Layer](), set[str](), 0, 0
    for layer in layers:
        own = sum(model.sizes[name] for name in layer.outputs)
        if any(fixed_shape(model.types.get(name)) is None for name in layer.outputs):
            own = max(own, _MOST_ELEMENTS // _MOST_OF_UNKNOWN_SIZE)
        stored = sum(map(model.graph.weight_bytes, layer.weights))
        is_full = elements + own > _MOST_ELEMENTS or weights + stored > _MOST_WEIGHT_BYTES
        is_other = bool(part) and is_link(model, layer) != is_link(model, part[-1])
        if part and (is_full or is_other or not apart.isdisjoint(layer.inputs)):
            yield part
            part, apart, elements, weights = [], set(), 0, 0
        part.append(layer)
        apart |= {name for name in layer.outputs if "float16" in str(model.dtype(name))}
        if model.graph.nodes[layer.last].op_type == qdq.DEQUANTIZE:
            apart |= model.graph.unrolling.borders.intersection(layer.outputs)
        elements, weights = elements + own, weights + stored
    yield from [part] if part else []


def is_link(model: ModelWithInputs, layer: Layer) -> bool:
    """Whether it only hands a tensor to a body, or gathers what the bodies gave."""
    graph = model.graph
    return graph.place(layer.last).is_link and all(
        graph.place(at).is_link or graph.nodes[at].op_type == "Constant" for at in layer.nodes
    )


def inputs_of(model: ModelWithInputs, part: Sequence[Layer]) -> list[str]:
    own = {at for layer in part for at in layer.nodes}
    taken = dict.fromkeys(name for layer in part for name in layer.inputs)
    return [name for name in taken if model.graph.writers.get(name) not in own]


def model_of(
    model: ModelWithInputs,
    part: Sequence[Layer],
    given: Mapping[str, Array],
    is_open: bool,
    encloses: bool = False,
    compiles: bool = False,
) -> bytes:
    """If it `is_open`, the dynamic axes stay so, since fusions depend on what is known of shapes. An
    importer that `compiles` knows more pairs of codes.
    """
    graph, types = model.graph, model.open_types if is_open else model.types
    nodes = [graph.nodes[at] for at in sorted({at for layer in part for at in layer.nodes})]
    outputs = [name for layer in part for name in layer.outputs]

    def as_input(name: str, array: Array) -> onnx.ValueInfoProto:
        if name in types and not is_tensor(types[name]):
            return without_shapes(types[name])
        axes = axes_of(types[name]) if is_open and name in types else None
        is_known = axes is not None and fits(axes, array.shape) and model.dtype(name) == array.dtype
        return types[name] if is_known else declared(name, array)

    inner = {name for node in nodes for name in node.output}.difference(outputs)
    variable = varying(model, given)
    proto = graph.model_of(
        qdq.with_pairs_whole(model, nodes, {*given, *outputs}, compiles),
        [as_input(name, array) for name, array in variable.items()],
        [types.get(name, onnx.ValueInfoProto(name=name)) for name in outputs],
        dict.fromkeys(name for layer in part for name in layer.weights),
        [graph.known[name] for name in sorted(inner) if is_open and name in graph.known],
    )
    constants = (name for name in given if name not in variable)
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(given[n], n) for n in constants)
    if encloses and (inside := graph.place(part[-1].last).inside):
        enclose(proto, inside[-1])
    return proto.SerializeToString()


def varying(model: ModelWithInputs, given: Mapping[str, Array]) -> dict[str, Array]:
    """The others go into a part as constants, which they are to the runtime in the whole model."""
    return {
        name: array
        for name, array in given.items()
        if not model.is_constant(name) or as_value(array) is not array
    }
