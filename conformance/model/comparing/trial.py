"""The two models on one set of inputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.core.dtypes import is_float, widened
from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.in_reals import InReals
from conformance.model.comparing.losses import Yardstick
from conformance.model.comparing.partings import Change
from conformance.model.graph.graph import Graph
from conformance.model.layers.draws import random_nodes
from conformance.model.layers.running import Runner
from reference.numerics import Array

_LEAST_WEIGHT = 16  # Elements. Smaller ones may be the same by chance.


@dataclass(frozen=True, eq=False)
class Trial:
    runner: Runner
    label: str
    alignment: Alignment
    changes: Sequence[Change] = ()
    gaps: Sequence[str] = ()

    @property
    def has_answers(self) -> bool:
        """Whether the original gives all of its outputs."""
        pair = self.alignment.pair
        return all(name in pair.true for name in pair.ends.values())

    @property
    def is_aligned(self) -> bool:
        return all(map(self.alignment.matches, self.alignment.pair.ends))

    @property
    def counts(self) -> tuple[int, int]:
        """The tensors that the converted file computes, and those of them that the original has too."""
        found, converted = self.alignment, self.alignment.pair.converted
        own = [
            n for n in found.tensors if converted.is_varying(n) and n in converted.source.writers
        ]
        return len(own), sum(bool(found.matches(name)) and name not in found.forced for name in own)

    @property
    def has_nothing_in_common(self) -> bool:
        """No result, and no weight. A model of one node may only have been changed."""
        found, pair = self.alignment, self.alignment.pair
        graph, later = pair.restored.graph, set(found.forced)
        for at, node in enumerate(graph.nodes):
            if not later.isdisjoint((*graph.reads[at], *node.output)):
                later.update(node.output)
            elif pair.converted.computes[at] and any(map(found.matches, node.output)):
                return False
        own, theirs = (_large_weights(each) for each in (graph, pair.original.graph))
        is_small = max(sum(pair.converted.computes), sum(pair.original.computes)) < 2
        return not is_small and own.isdisjoint(theirs) and (len(own) > 1 or not found.forced)

    @cached_property
    def ideal_yardstick(self) -> Yardstick:
        true = self.alignment.pair.true
        return Yardstick(true, {name: true[end] for name, end in true.model.ends.items()})

    @cached_property
    def yardstick(self) -> Yardstick:
        """An original may have roundings of its own."""
        true = self.alignment.pair.true
        if not true.model.roundings:
            return self.ideal_yardstick
        return Yardstick(true, self._as_stored(true.model, true.inputs))

    @cached_property
    def stored(self) -> dict[str, Array]:
        """The converted model's outputs, evaluated exactly."""
        return self._as_stored(self.alignment.pair.converted, self.alignment.pair.inputs)

    @cached_property
    def deployed(self) -> dict[str, Array]:
        """A model that draws would not draw the same numbers."""
        graph = self.runner.model.graph
        outputs = () if random_nodes(graph.nodes) else self.runner.deployed().outputs
        return dict(zip(graph.outputs, outputs, strict=False))

    def _as_stored(self, model: InReals, inputs: Mapping[str, Array]) -> dict[str, Array]:
        return model.outputs_of(self.alignment.pair.machine.results(model.as_stored, inputs))


def _large_weights(graph: Graph) -> set[float]:
    """Each by its sum of squares, which is blind to a transposition."""
    large = (n for n, each in graph.weights.items() if math.prod(each.dims) >= _LEAST_WEIGHT)
    reals = (widened(each) for each in map(graph.weight, large) if is_float(each.dtype))
    return {float(f"{np.square(each).sum():.7g}") for each in reals if np.ptp(each)}
