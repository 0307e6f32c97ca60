"""The parts of a loop's body stay loaded, since each iteration runs them again."""

import zlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from conformance.model.graph.graph import axes_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.grouping import Layer
from conformance.workers.pool import Built
from reference.numerics import Array

_MOST_BYTES, _MOST_PARTS = 64 << 20, 256


@dataclass(frozen=True)
class Session:
    """`inputs` have the names of the iteration for which it was built."""

    built: Built
    inputs: Sequence[str]


@dataclass
class Sessions:
    loaded: dict[Hashable, Session] = field(default_factory=dict)

    @property
    def is_full(self) -> bool:
        size = sum(len(each.built.model or b"") for each in self.loaded.values())
        return size > _MOST_BYTES or len(self.loaded) >= _MOST_PARTS


def key_of(model: ModelWithInputs, part: Sequence[Layer], given: Mapping[str, Array]) -> Hashable:
    """The same for two parts that differ only in their tensors' names. None outside loops."""
    graph = model.graph
    places = [graph.place(at) for layer in part for at in layer.nodes]
    if not graph.place(part[-1].last).is_repeated or any(each.is_link for each in places):
        return None

    def sizes(name: str) -> tuple[int | None, ...]:
        axes = axes_of(model.types[name]) if name in model.types else None
        return tuple(each if isinstance(each, int) else None for each in axes or ())

    inputs = (
        (array.dtype, array.shape, model.is_constant(name) and zlib.crc32(array.tobytes()))
        for name, array in given.items()
    )
    outputs = (
        (at, [*graph.nodes[layer.last].output].index(name), sizes(name))
        for at, layer in enumerate(part)
        for name in layer.outputs
    )
    return tuple(each.address for each in places), tuple(inputs), tuple(outputs)
