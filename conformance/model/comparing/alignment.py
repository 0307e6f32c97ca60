"""Matches a converted model's tensors with its original's, by what they hold.

The converted model is evaluated node by node. A tensor that agrees with one of the original takes that
one's value, so that no difference gathers. One that agrees with none is no fault: an optimiser computes
by other ways, and what counts is that the two meet again.
"""

import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from conformance.core.dtypes import is_float
from conformance.model.comparing.matching import Matcher, Tensor
from conformance.model.comparing.pair import Pair
from reference.numerics import Array


@dataclass(eq=False)
class Alignment:
    """A tensor that is `forced` takes the original's value whatever it holds, and one that is `released`
    keeps its own. The nodes before `position` have been evaluated.
    """

    pair: Pair
    forced: Mapping[str, str] = field(default_factory=dict)
    released: frozenset[str] = frozenset()
    tensors: dict[str, Tensor] = field(default_factory=dict)
    position: int = 0

    def __post_init__(self) -> None:
        self._matcher = Matcher(self.pair, self.tensors)
        self.value, self.matches = self._matcher.value, self._matcher.matches
        self.met = self._matcher.met
        for name, array in self.pair.inputs.items():
            read, own = (
                functools.partial(self.pair.inputs.__getitem__, name),
                name in self.pair.true,
            )
            self.tensors[name] = Tensor(read, array.shape, array.dtype, (name,) * own)

    def forcing(self, name: str, other: str) -> "Alignment":
        return replace(self, forced={**self.forced, name: other})._back_at(name)

    def releasing(self, name: str) -> "Alignment":
        return replace(self, released=self.released | {name})._back_at(name)

    def _back_at(self, name: str) -> "Alignment":
        """A copy that has just evaluated that tensor."""
        writers = self.pair.converted.graph.writers
        earlier = {
            n: each for n, each in self.tensors.items() if writers.get(n, -1) < writers[name]
        }
        found = replace(self, tensors=earlier, position=writers[name] + 1)
        found.evaluate(writers[name])
        return found

    def advance(self, patience: float = math.inf) -> None:
        """To the end, or until so many nodes have computed in a row without a match."""
        while self.position < len(self.pair.converted.graph.nodes):
            self.position += 1
            if self.evaluate(self.position - 1) > patience:
                return

    def evaluate(self, at: int) -> int:
        """Gives the depth of its result."""
        pair, reads = self.pair, self.pair.converted.graph.reads[at]
        taken = [self.tensors[name] for name in reads if name in self.tensors]
        depth = max((each.depth for each in taken), default=0) + pair.converted.computes[at]
        coarse = max((each.coarse for each in taken), default=0)
        coarse += not pair.restored.loose.isdisjoint(reads)
        known = (
            name for name in reads if name in self.tensors or name in pair.restored.graph.weights
        )
        outputs = self._matcher.outputs(at, {name: self.value(name) for name in known})
        for name, array in outputs.items():
            read = functools.partial(pair.store.__getitem__, key := object())
            self.tensors[name] = Tensor(read, array.shape, array.dtype, depth=depth, coarse=coarse)
            pair.store[key] = array
            self._match(at, name, array)
        return max((self.tensors[name].depth for name in outputs), default=0)

    def _match(self, at: int, name: str, array: Array) -> None:
        pair, own = self.pair, self.tensors[name]
        if other := self.forced.get(name):
            true = pair.true[other]
            fits = array.size == true.size and pair.converted.computes[at]
            self._take(name, [other], array.shape if fits else true.shape)
        elif name in self.released or not (pair.converted.varies[at] or name in pair.ends):
            return
        elif same := self._matcher.plainly_same(name, array):
            self._take(name, same, array.shape)
        elif near := self._matcher.same_but_for_constants(name, array):
            self._take(name, near, array.shape, is_loose=own.coarse > 0)

    def _take(
        self, name: str, others: list[str], shape: tuple[int, ...], is_loose: bool = False
    ) -> None:
        """The value of the first. Whole numbers that agree keep their own dtype."""
        own, true, writers = self.tensors[name], self.pair.true, self.pair.original.graph.writers
        is_taken = is_float(own.dtype) or name in self.forced
        read = (lambda: true[others[0]].reshape(shape)) if is_taken else own.read
        matches = tuple(sorted(others, key=lambda other: writers.get(other, -1)))
        self.tensors[name] = Tensor(read, shape, own.dtype, matches, is_loose)

    def unmatched_before(self, names: Iterable[str]) -> list[int]:
        """The nodes that make these tensors of matched ones, and of constants."""
        converted, found = self.pair.converted, set[int]()
        waiting = [name for name in names if name in converted.graph.writers]
        while waiting:
            if (at := converted.graph.writers[waiting.pop()]) not in found:
                found.add(at)
                own = (n for n in converted.graph.reads[at] if n in converted.graph.writers)
                waiting += (n for n in own if converted.is_varying(n) and not self.matches(n))
        return sorted(found)
