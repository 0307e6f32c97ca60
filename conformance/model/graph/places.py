"""Where the nodes of an unrolled graph are in the user's own."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import onnx

from conformance.frontends.onnx.protos import bodies
from reference.numerics import Array

# A node's number in its graph. Inside a subgraph, that follows its control node's and the attribute.
Address = tuple[int | str, ...]


@dataclass(frozen=True)
class BodyRun:
    """One run of a subgraph. A branch has no iteration."""

    control: str
    attribute: str
    iteration: int | None


@dataclass(frozen=True)
class Place:
    """`inside` has the outermost run first. A node that `is_link` is ours: it hands a tensor to a body,
    or gathers what the bodies gave, and has the address of their control node.
    """

    address: Address
    inside: tuple[BodyRun, ...] = ()
    is_link: bool = False

    @property
    def is_repeated(self) -> bool:
        return any(each.iteration is not None for each in self.inside)


@dataclass(frozen=True, eq=False)
class Passage:
    """One run of a control node, which the nodes at `span` stand for.

    `names` has the unrolled graph's name for each tensor that it takes or gives, and `decisions` the
    values for which these are its steps. It `ran` the bodies of these attributes. Unless it is empty,
    `doubt` says why other steps may be right too.
    """

    node: onnx.NodeProto
    place: Place
    span: range
    names: Mapping[str, str]
    decisions: Mapping[str, Array]
    ran: Collection[str]
    doubt: str = ""

    @property
    def outputs(self) -> list[str]:
        return [self.names[name] for name in self.node.output if name]

    def holds(self, other: "Passage") -> bool:
        return (
            other is not self
            and other.span.start in self.span
            and (len(other.place.inside) > len(self.place.inside))
        )


@dataclass(frozen=True, eq=False)
class Unrolling:
    """`source` has the user's nodes, and `places` one for each of the unrolled graph's.

    The `borders` are the tensors that enter or leave a body, and the `survivors` those that the
    runtime's fusions leave, if it can tell. `changing` are the links that a loop's runs get, which are no
    constants to a runtime. The `loose` tensors come from steps that were given up, and lead nowhere.
    """

    source: Sequence[onnx.NodeProto]
    places: Sequence[Place]
    passages: Sequence[Passage] = ()
    borders: set[str] = field(default_factory=set)
    survivors: set[str] | None = None
    changing: set[str] = field(default_factory=set)
    loose: set[str] = field(default_factory=set)

    @cached_property
    def ends(self) -> set[str]:
        """What the control nodes take and give."""
        return {name for each in self.passages for name in each.names.values()}


def addressed(
    nodes: Iterable[onnx.NodeProto], start: Address = ()
) -> Iterator[tuple[Address, onnx.NodeProto]]:
    """At any depth, each before those inside it."""
    for at, node in enumerate(nodes):
        yield (*start, at), node
        for attribute, body in bodies(node):
            yield from addressed(body.node, (*start, at, attribute))
