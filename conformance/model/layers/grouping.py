"""Which tensors are looked at, and the layers that lie between them."""

from collections.abc import Collection
from dataclasses import dataclass

import onnx

from conformance.frontends.onnx.evaluation import unknown
from conformance.model.graph.graph import Graph
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers import qdq

PROBABILITIES = {"Sigmoid", "Softmax"}
PRODUCTS = {"MatMul", "Gemm", "Conv", "ConvTranspose", "Einsum"}
PRODUCTS |= {"FusedMatMul", "FusedGemm", "FusedConv"}


@dataclass(frozen=True)
class Layer:
    """A node whose `outputs` are exposed, last in `nodes`, after those that lead to it unseen.

    `inputs` are the exposed tensors that they take, and `weights` the constant ones.
    """

    nodes: tuple[int, ...]
    inputs: tuple[str, ...]
    weights: tuple[str, ...]
    outputs: tuple[str, ...]

    @property
    def last(self) -> int:
        return self.nodes[-1]

    def named(self, model: ModelWithInputs) -> list[onnx.NodeProto]:
        """The nodes that a user would call the layer: not those that prepare its constants and shapes,
        nor those around a QDQ group.
        """
        found = [model.graph.nodes[at] for at in self.nodes if model.varies[at] or at == self.last]
        return [node for node in found if node.op_type not in qdq.AROUND] or found

    def working(self, model: ModelWithInputs) -> list[str]:
        """The types of the nodes that compute on what the inputs give."""
        own = (at for at in self.nodes if model.computes[at] and model.varies[at])
        return [model.graph.nodes[at].op_type for at in own]

    def kind(self, model: ModelWithInputs) -> str:
        """As in "Conv + Relu"."""
        return " + ".join(self.working(model)) or model.graph.nodes[self.last].op_type


def exposed(model: ModelWithInputs, survivors: Collection[str] | None, any_value: bool) -> set[str]:
    """The `survivors` of the runtime's fusions, or all if it cannot tell, but none inside a QDQ group.

    A node that has no reference stands alone, so that its neighbours are judged.
    Shapes and weights that are only moved stay unseen, since an importer needs them as constants.
    What no node takes is always exposed. Strings and narrow numbers are, if it takes `any_value`.
    """
    graph, found = model.graph, set(model.graph.outputs) & model.graph.writers.keys()
    survivors = set(graph.writers if survivors is None else survivors) - qdq.inside_groups(model)
    alone = (at for at, node in enumerate(graph.nodes) if unknown(node, graph.opset))
    ends = (name for at in alone for name in (*graph.reads[at], *graph.nodes[at].output))
    survivors = {*survivors, *ends, *qdq.codes(graph)}
    for at, node in enumerate(graph.nodes):
        names = {name for name in node.output if name and model.can_pass(name, any_value)}
        if not any(name in graph.readers for name in node.output):
            found |= names
        elif model.computes[at] and not model.varies[at] and not any(map(model.is_real, names)):
            found |= names  # A rounding may decide it, so no bound could be carried past it.
        elif node.op_type == "DequantizeLinear" and not model.varies[at]:
            continue  # Handed such a weight as reals, an optimiser would quantize it anew.
        elif model.varies[at] or model.computes[at]:
            found |= names & survivors
    return found


def layers_between(graph: Graph, exposed: Collection[str]) -> list[Layer]:
    """In the order of execution. A product starts from its codes even if their reals are an output."""
    ends = sorted({graph.writers[name] for name in exposed})
    passed = set(qdq.operands_of_products(graph)).intersection(graph.outputs)
    return [_layer(graph, exposed, at, passed) for at in ends]


def taken_apart(model: ModelWithInputs, layer: Layer, any_value: bool) -> list[Layer]:
    """A layer for each of its nodes that computes on what the inputs give, or dequantizes a weight."""
    graph = model.graph
    own = [
        at
        for at in layer.nodes[:-1]
        if model.computes[at] and (model.varies[at] or graph.nodes[at].op_type == qdq.DEQUANTIZE)
    ]
    names = (name for at in own for name in graph.nodes[at].output if name)
    inner = {name for name in names if model.can_pass(name, any_value)}
    ends = sorted({*(graph.writers[name] for name in inner), layer.last})
    return [_layer(graph, {*inner, *layer.inputs, *layer.outputs}, at) for at in ends]


def _layer(
    graph: Graph, exposed: Collection[str], last: int, passed: Collection[str] = ()
) -> Layer:
    nodes, waiting = {last}, [last]
    while waiting:
        unseen = (n for n in graph.reads[waiting.pop()] if n not in exposed or n in passed)
        earlier = {graph.writers[name] for name in unseen if name in graph.writers} - nodes
        nodes |= earlier
        waiting += earlier
    order = sorted(nodes)
    taken = dict.fromkeys(name for at in order for name in graph.reads[at])
    given = (
        n for n in taken if n in graph.inputs or (n in exposed and graph.writers[n] not in nodes)
    )
    weights = (name for name in taken if name in graph.weights)
    outputs = (name for name in graph.nodes[last].output if name in exposed)
    return Layer(tuple(order), tuple(given), tuple(weights), tuple(outputs))
