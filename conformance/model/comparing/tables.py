"""Inputs look up few rows of a table, so the others are compared as they are stored."""

from collections.abc import Iterator

import numpy as np

from conformance.model.comparing.agreement import is_plainly_same
from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.partings import Change
from conformance.model.graph.graph import Graph
from conformance.model.layers.distance import numbers
from reference.numerics import Array


def changes_in_unread_rows(found: Alignment) -> Iterator[Change]:
    pair, graph = found.pair, found.pair.restored.graph
    for at, node in enumerate(graph.nodes):
        name = node.output[0]
        if name in found.forced or not pair.restored.loose.isdisjoint(node.input):
            continue
        if (own := _table_of(graph, name)) is None:
            continue
        tables = {other: _table_of(pair.original.graph, other) for other in found.matches(name)}
        alike = {n: t for n, t in tables.items() if t is not None and t.shape == own.shape}
        if alike and not any(_is_same(own, each, pair.u) for each in alike.values()):
            yield Change(name, next(iter(alike)), found.value(name), [at], is_placed=True)


def _table_of(graph: Graph, name: str) -> Array | None:
    node = graph.nodes[graph.writers[name]] if name in graph.writers else None
    if node and node.op_type == "Gather" and node.input[0] in graph.weights:
        return graph.weight(node.input[0])
    return None


def _is_same(own: Array, true: Array, u: float) -> bool:
    return np.array_equal(own, true) or is_plainly_same(numbers(own), numbers(true), u)
