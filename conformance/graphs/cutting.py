"""Parts of a graph as graphs. A tensor that is cut off becomes an input, with its true value."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from conformance.core.graph_case import GraphCase, writes_in_place
from conformance.graphs.trials import Expectation
from reports.format.graphs import GraphNode


def only(whole: Expectation, names: Collection[str], keeps_uses: bool = True) -> GraphCase:
    """The nodes with these names. With `keeps_uses`, what another node took becomes an output."""
    nodes = [node for node in whole.case.nodes if node.name in names]
    read = {name for node in nodes for name in node.inputs}
    others = {name for node in whole.case.nodes if node not in nodes for name in node.inputs}
    wanted = {*whole.case.outputs, *(others if keeps_uses else others - read)}
    outputs = [name for node in nodes for name in node.outputs if name and name in wanted]
    passed_on = (name for name in whole.case.outputs if name in read and name in whole.case.given)
    written = [node.name for node in nodes if writes_in_place(node)]
    return rebuilt(whole, nodes, [*outputs, *passed_on] or written[-1:])


def without(whole: Expectation, names: Collection[str]) -> GraphCase:
    return only(whole, [node.name for node in whole.case.nodes if node.name not in names])


def rebuilt(whole: Expectation, nodes: Sequence[GraphNode], outputs: Sequence[str]) -> GraphCase:
    """What was computed from constants alone stays a constant."""
    wiring, made = whole.wiring, {name for node in nodes for name in node.outputs}
    read = (name for node in nodes for name in node.inputs)
    taken = [name for name in dict.fromkeys((*whole.case.given, *read, *outputs)) if name]
    cut = {name: wiring.values[name] for name in taken if name not in made}
    return replace(
        whole.case,
        nodes=tuple(nodes),
        inputs={name: array for name, array in cut.items() if name not in wiring.constants},
        constants={name: array for name, array in cut.items() if name in wiring.constants},
        outputs=tuple(dict.fromkeys(outputs)),
        axes=whole.axes,
    ).pruned()


def renamed(node: GraphNode, names: Mapping[str, str]) -> GraphNode:
    inputs, outputs = (tuple(names.get(n, n) for n in each) for each in (node.inputs, node.outputs))
    return replace(node, inputs=inputs, outputs=outputs)
