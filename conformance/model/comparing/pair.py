"""Two models on one set of inputs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from conformance.model.comparing.in_reals import InReals
from conformance.model.comparing.original import OriginalValues
from conformance.model.comparing.weights import Restored
from conformance.model.layers.disk_arrays import DiskArrays
from conformance.model.layers.distance import gaps
from conformance.model.layers.qdq import FOLDED_INTO_QUANTIZE
from conformance.model.simulation.machine import Machine
from reference.numerics import Array


@dataclass(frozen=True, eq=False)
class Pair:
    """`u` is the unit roundoff of the dtype in which a converter works out constants."""

    true: OriginalValues
    restored: Restored
    inputs: Mapping[str, Array]
    machine: Machine
    u: float
    store: DiskArrays = field(default_factory=DiskArrays)

    @property
    def original(self) -> InReals:
        return self.true.model

    @property
    def converted(self) -> InReals:
        return self.restored.converted

    @cached_property
    def ends(self) -> dict[str, str]:
        """The original's output for each of the converted model's."""
        return {own: self.original.ends[name] for name, own in self.converted.ends.items()}

    def outputs(
        self, at: int, given: Mapping[str, Array], matches: Sequence[str]
    ) -> dict[str, Array]:
        """Of a converted node, whose first input has these `matches` in the original.

        A quantizer drops an activation whose limits the range of its codes keeps anyway.
        """
        found, rounding = (
            self.machine.outputs(self.restored.graph, at, given),
            self.converted.rounding(at),
        )
        if not (found and rounding and rounding.limits):
            return found
        ((name, array),), (low, high) = found.items(), rounding.limits
        if not (matches or low):
            return {name: array.clip(0, 6 if math.isclose(high, 6, rel_tol=1e-6) else None)}
        for activated in (each.reshape(array.shape) for each in self._activations_of(matches)):
            apart = gaps(activated.clip(low, high), array.clip(low, high))
            if apart.max(initial=0) <= rounding.step:
                return {name: activated}
        return found

    def _activations_of(self, names: Sequence[str]) -> Iterator[Array]:
        graph = self.original.graph
        for readers in (graph.readers.get(name, ()) for name in names):
            node = graph.nodes[readers[0]] if len(readers) == 1 else None
            if node and node.op_type in FOLDED_INTO_QUANTIZE and node.output[0] in self.true:
                yield self.true[node.output[0]]
