"""Cuts two aligned models into regions: the nodes of each that lie between the tensors that they share."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.in_reals import InReals


@dataclass(frozen=True, eq=False)
class Region:
    """The converted model's `nodes` give its `outputs`, each with its counterpart. The `original` nodes
    give those, from tensors that are `taken` from the converted model.
    """

    nodes: Sequence[int]
    outputs: Mapping[str, str]
    original: Sequence[int]
    taken: Mapping[str, str]


def regions_of(alignments: Sequence[Alignment]) -> Iterator[Region]:
    """In the order of execution. A tensor is shared only if it is so on all of the inputs."""
    pair = alignments[0].pair
    graph, shared = pair.converted.graph, {n: n for n in pair.inputs if alignments[0].matches(n)}
    latest = dict(shared)
    for at, node in enumerate(graph.nodes):
        own = {name: _counterpart(alignments, name, shared, latest) for name in node.output}
        if not (outputs := {name: other for name, other in own.items() if other}):
            continue
        nodes = between(pair.converted, outputs, shared)
        read = (name for each in nodes for name in graph.reads[each] if name in shared)
        at_hand = latest | {shared[name]: name for name in read}
        original = between(
            pair.original, [n for n in outputs.values() if n not in at_hand], at_hand
        )
        needed = [
            *outputs.values(),
            *(n for each in original for n in pair.original.graph.reads[each]),
        ]
        yield Region(
            nodes or [at], outputs, original, {n: at_hand[n] for n in needed if n in at_hand}
        )
        shared |= outputs
        latest |= {other: name for name, other in outputs.items()}


def between(model: InReals, names: Iterable[str], shared: Container[str]) -> list[int]:
    """The nodes that make these tensors of the shared ones, but for those that make constants."""
    graph, found, waiting = model.graph, set[int](), [*names]
    while waiting:
        at = graph.writers.get(waiting.pop())
        if at is not None and at not in found and model.varies[at]:
            found.add(at)
            waiting += (name for name in graph.reads[at] if name not in shared)
    return sorted(found)


def _counterpart(
    alignments: Sequence[Alignment], name: str, shared: Mapping[str, str], used: Mapping[str, str]
) -> str:
    """Of several with the same values, the first that is new. A rounding only hands its own on."""
    first, converted = alignments[0], alignments[0].pair.converted
    every = [n for n in first.matches(name) if all(n in each.matches(name) for each in alignments)]
    if not every:
        return ""
    node = converted.graph.nodes[converted.graph.writers[name]]
    if node.op_type == "Identity" and shared.get(node.input[0]) in every:
        return shared[node.input[0]]
    shapes, shape = first.pair.true.shapes, first.tensors[name].shape
    return min(every, key=lambda other: (other != name, other in used, shapes[other] != shape))
