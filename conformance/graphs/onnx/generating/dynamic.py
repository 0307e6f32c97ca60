"""Which axes of a graph's inputs are declared dynamic."""

from collections.abc import Container
from dataclasses import replace

import onnx
from onnx import helper, numpy_helper

from conformance.core.graph_case import GraphCase
from conformance.core.op import Axis
from conformance.graphs.onnx.generating.draws import Draws
from conformance.graphs.onnx.protos import REFUSALS, proto_of

# An axis by its distance from the last and its size, so that those that broadcast go together.
Place = tuple[int, int]
_MOST_TRIALS = 4


def with_free_axes(g: Draws, case: GraphCase) -> GraphCase:
    """Mostly those that could have another size, as in a real model. One of size 1 may broadcast."""
    shapes = [case.inputs[name].shape for name in _data(case)]
    leading = [(len(shape), shape[0]) for shape in shapes if shape]
    every = [(len(shape) - at, size) for shape in shapes for at, size in enumerate(shape)]
    places = [*dict.fromkeys(g.shuffled(g.pick(leading, every, every)))][:_MOST_TRIALS]
    model = _outline(case)
    free = [
        each for each in places if g.chance(0.2 * (each[1] == 1)) or _is_free(model, case, each)
    ]
    return _declared(g, case, free)


def with_every_axis(g: Draws, case: GraphCase) -> GraphCase:
    return _declared(g, case, None)


def _data(case: GraphCase) -> list[str]:
    """The length of a list of sizes or axes is a rank, which stays fixed."""
    first = {node.inputs[0] for node in case.nodes if node.kind != "ConstantOfShape"}
    return [
        name
        for name, array in case.inputs.items()
        if array.dtype != "int64" or array.ndim != 1 or name in first
    ]


def _declared(g: Draws, case: GraphCase, places: Container[Place] | None) -> GraphCase:
    """Axes share a name only if they have one size, and need not even then."""
    shares_names, names = g.chance(0.65), dict[object, str]()

    def axis(name: str, place: Place) -> Axis:
        if places is not None and place not in places:
            return place[1]
        return names.setdefault(place if shares_names else (name, place), f"n{len(names)}")

    shapes = {name: case.inputs[name].shape for name in _data(case)}
    axes = {
        name: tuple(axis(name, (len(shape) - at, size)) for at, size in enumerate(shape))
        for name, shape in shapes.items()
    }
    return replace(case, axes={name: own for name, own in axes.items() if own != shapes[name]})


def _outline(case: GraphCase) -> onnx.ModelProto:
    nodes = [proto_of(node, case.opset) for node in case.nodes]
    constants = [numpy_helper.from_array(array, name) for name, array in case.constants.items()]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in case.inputs.items()
    ]
    graph = helper.make_graph(nodes, "graph", inputs, [], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", case.opset)])


def _is_free(model: onnx.ModelProto, case: GraphCase, place: Place) -> bool:
    (back, size), data = place, _data(case)
    shapes = [each.type.tensor_type.shape.dim for each in model.graph.input if each.name in data]
    axes = [
        shape[-back] for shape in shapes if len(shape) >= back and shape[-back].dim_value == size
    ]
    for axis in axes:
        axis.dim_value = 7 * size
    try:
        onnx.shape_inference.infer_shapes(model, strict_mode=True)
    except REFUSALS:
        return False
    finally:
        for axis in axes:
            axis.dim_value = size
    return True
