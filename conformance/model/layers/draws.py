"""A model's random draws, as further inputs. No two runs could be compared otherwise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx

from conformance.frontends.onnx.protos import subgraphs, type_of
from conformance.model.graph.graph import Graph, declared
from conformance.model.layers.grouping import layers_between
from conformance.model.layers.running import Runner
from reference.numerics import Array

_DRAWS = {
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
    "Bernoulli",
    "Multinomial",
}


def with_draws_as_inputs(runner: Runner, seed: int) -> Runner:
    """The runtime draws once, since a draw's shape may depend on all that comes before it. A draw that
    cannot be an input, as inside a loop, keeps its node and gets a seed.
    """
    model = runner.model
    if not random_nodes(model.graph.nodes):
        return runner
    proto = onnx.ModelProto()
    proto.CopyFrom(model.graph.proto)
    for at, node in enumerate(random_nodes(proto.graph.node)):
        if all(each.name != "seed" for each in node.attribute):
            number = (seed + at + 1) % 2**24
            kind = int if node.op_type == "Dropout" else float
            node.attribute.append(onnx.helper.make_attribute("seed", kind(number)))
    seeded = replace(model, graph=Graph(proto, model.graph.outside))
    drawn = _drawn(replace(runner, model=seeded))
    others = onnx.GraphProto(
        node=[n for n in proto.graph.node if drawn.keys().isdisjoint(n.output)]
    )
    proto.graph.ClearField("node")
    proto.graph.node.extend(others.node)
    proto.graph.input.extend(declared(name, array) for name, array in drawn.items())
    graph = Graph(proto, model.graph.outside)
    return replace(runner, model=replace(model, graph=graph, inputs={**model.inputs, **drawn}))


def reached_by_draws(graph: Graph) -> list[bool]:
    """For each output, whether a random node comes before it."""
    drawing = {at for at, node in enumerate(graph.nodes) if random_nodes([node])}
    return [not drawing.isdisjoint(graph.before([name])) for name in graph.outputs]


def random_nodes(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    own = [n for n in nodes if type_of(n) in _DRAWS or (type_of(n) == "Dropout" and n.input[2:])]
    bodies = (body for node in nodes for body in subgraphs(node))
    return own + [node for body in bodies for node in random_nodes(body.node)]


def _drawn(runner: Runner) -> dict[str, Array]:
    """A runtime that draws NaN, or one real again and again, would leave nothing to check."""
    graph = runner.model.graph
    kinds = {node.output[0]: node.op_type for node in graph.nodes if type_of(node) in _DRAWS}
    layers = layers_between(graph, kinds)
    outputs = runner.part(layers, runner.model.inputs).outputs if layers else ()
    found = zip((layer.outputs[0] for layer in layers), outputs, strict=False)
    return {
        name: array
        for name, array in found
        if np.isfinite(array).all()
        and not (kinds[name].startswith("Random") and array.size > 1 and array.min() == array.max())
    }
