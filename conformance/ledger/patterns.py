"""Finds the places in a graph at which a ledger's pattern holds."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from reference.numerics import Array
from reports.format.graphs import GraphNode
from reports.format.grouping import grouped

ANY_NODE, ANY_TENSOR = "Any", "_"
_EITHER_ORDER = {"Add", "Mul", "Min", "Max", "Sum", "Mean", "And", "Or", "Xor", "Equal"}


@dataclass(frozen=True, eq=False)
class Wiring:
    """A graph, generated or a user's. `values` has the true value of each tensor for which that is
    known, and the `dynamic` ones have an axis whose size the graph leaves open.
    """

    nodes: Sequence[GraphNode]
    values: Mapping[str, Array]
    stored: Collection[str]
    outputs: Collection[str]
    dynamic: Collection[str] = ()

    @cached_property
    def readers(self) -> dict[str, list[GraphNode]]:
        return grouped((name, node) for node in self.nodes for name in dict.fromkeys(node.inputs))

    @cached_property
    def writers(self) -> dict[str, GraphNode]:
        return {name: node for node in self.nodes for name in node.outputs if name}

    @cached_property
    def by_kind(self) -> dict[str, list[GraphNode]]:
        return grouped((node.kind, node) for node in self.nodes)

    @cached_property
    def constants(self) -> set[str]:
        """The `stored` tensors, and what is computed from them alone."""
        found = {"", *self.stored}
        for node in self.nodes:
            found.update(node.outputs if found.issuperset(node.inputs) else ())
        return found - {""}


@dataclass(frozen=True)
class Match:
    """`names` leads from the pattern's tensors to the graph's. A condition takes one of these."""

    wiring: Wiring
    nodes: tuple[GraphNode, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, tensor: str) -> Array:
        """Raises `KeyError` if it is absent or its value is not known. The condition then fails."""
        return self.wiring.values[self.names[tensor]]

    def node(self, tensor: str) -> GraphNode:
        """The one that gives it."""
        return self.wiring.writers[self.names[tensor]]


def matches(pattern: Sequence[GraphNode], wiring: Wiring) -> Iterator[Match]:
    def extended(match: Match, left: Sequence[GraphNode]) -> Iterator[Match]:
        if not left:
            yield match
            return
        # One that touches what is matched has few candidates, however large the graph is.
        wanted = next((e for e in left if match.names.keys() & {*e.inputs, *e.outputs}), left[0])
        rest = [each for at, each in enumerate(left) if at != left.index(wanted)]
        for node in _candidates(wanted, match):
            for names in _bindings(wanted, node, match.names) if node not in match.nodes else ():
                yield from extended(Match(wiring, (*match.nodes, node), names), rest)

    kinds = (each.kind.split("|") for each in pattern if each.kind != ANY_NODE)
    if all(not wiring.by_kind.keys().isdisjoint(each) for each in kinds):
        yield from extended(Match(wiring), pattern)


def _candidates(wanted: GraphNode, match: Match) -> Sequence[GraphNode]:
    wiring = match.wiring
    for name in filter(None, map(match.names.get, wanted.outputs)):
        return [wiring.writers[name]] if name in wiring.writers else ()
    readers = [wiring.readers.get(n, ()) for n in filter(None, map(match.names.get, wanted.inputs))]
    return min(readers, key=len, default=wiring.nodes)


def _bindings(
    wanted: GraphNode, node: GraphNode, names: Mapping[str, str]
) -> Iterator[dict[str, str]]:
    if wanted.kind != ANY_NODE and node.kind not in wanted.kind.split("|"):
        return
    if not all(_is_same(node.attrs.get(name), value) for name, value in wanted.attrs.items()):
        return
    outputs = [name or ANY_TENSOR for name in wanted.outputs]
    swaps = node.kind in _EITHER_ORDER and len(node.inputs) == 2
    for inputs in (node.inputs, node.inputs[::-1])[: 1 + swaps]:
        found = dict(names)
        if _bind(wanted.inputs, inputs, found) and _bind(outputs, node.outputs, found):
            yield found


def _bind(wanted: Sequence[str], given: Sequence[str], names: dict[str, str]) -> bool:
    """A pattern may leave out a node's last inputs. It says None of one that must be absent."""
    for at, name in enumerate(wanted):
        tensor = given[at] if at < len(given) else ""
        if name == ANY_TENSOR:
            continue
        if bool(name) != bool(tensor) or (name and names.setdefault(name, tensor) != tensor):
            return False
    return True


def _is_same(given: Any, wanted: Any) -> bool:
    return bool((tuple(given) if isinstance(given, list) else given) == wanted)
