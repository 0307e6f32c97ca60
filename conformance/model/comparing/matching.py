"""Finds the original's tensors that one of the converted model's agrees with."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance.core.values import outline
from conformance.model.comparing import agreement
from conformance.model.comparing.pair import Pair
from conformance.model.comparing.shaking import Shaking
from conformance.model.layers.distance import gaps, numbers
from reference.numerics import Array

# The rough distances up to which two may be the same: plainly, but for cancellation, but for quantization.
_SAME, _NEAR, _NEAR_IF_COARSE = 1e-3, 1e-2, 0.6
_MOST_SAME, _MOST_NEAR = 12, 4
_DEEPEST = 24  # Past so many nodes in a row, only an output is worth shaken runs.
# The errors of many quantized layers would hide a change in one. So those of no more than these count.
_MOST_COARSE_LAYERS = 3


@dataclass(frozen=True)
class Tensor:
    """Of the converted model. It agrees with the original's `matches`, and `is_loose` if that takes
    quantization to explain. Since the last match, so many nodes have computed in a row, and so many of
    them with `coarse` weights.
    """

    read: Callable[[], Array]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    matches: tuple[str, ...] = ()
    is_loose: bool = False
    depth: int = 0
    coarse: int = 0


@dataclass(frozen=True)
class Matcher:
    """`tensors` are those that have been evaluated so far."""

    pair: Pair
    tensors: Mapping[str, Tensor]

    def value(self, name: str) -> Array:
        own = self.tensors.get(name)
        return own.read() if own else self.pair.restored.graph.weight(name)

    def matches(self, name: str) -> tuple[str, ...]:
        return self.tensors[name].matches if name in self.tensors else ()

    def met(self) -> set[str]:
        """The original's tensors that have a match."""
        return {name for tensor in self.tensors.values() for name in tensor.matches}

    def outputs(self, at: int, given: Mapping[str, Array]) -> dict[str, Array]:
        first = next(iter(self.pair.converted.graph.reads[at]), "")
        return self.pair.outputs(at, given, self.matches(first))

    def plainly_same(self, name: str, array: Array) -> list[str]:
        """The nearest first."""
        own, found = numbers(array), {}
        for other in self._candidates(name, array, _SAME)[:_MOST_SAME]:
            if agreement.is_plainly_same(own, true := self._true(other, own), self.pair.u):
                found[other] = _apart(own, true)
        return sorted(found, key=found.__getitem__)

    def same_but_for_constants(self, name: str, array: Array) -> list[str]:
        converted, tensor, own = self.pair.converted, self.tensors[name], numbers(array)
        computes = converted.computes[converted.graph.writers[name]]
        if not (name in self.pair.ends or (computes and tensor.depth <= _DEEPEST)):
            return []
        near = self._candidates(name, array, _NEAR_IF_COARSE if tensor.coarse else _NEAR)
        apart = {other: _apart(own, self._true(other, own)) for other in near[:_MOST_NEAR]}
        # A quantizer that drops an activation gives its name to the tensor before it.
        best = [name] * (name in apart) + sorted(apart, key=apart.__getitem__)[:1]
        return next(([other] for other in dict.fromkeys(best) if self._agree(name, own, other)), [])

    def _candidates(self, name: str, array: Array, farthest: float) -> list[str]:
        """Among equals, those first that follow the last match. A product may give its result in another
        shape, but a move that does so would hide a wrong one.
        """
        true, converted = self.pair.true, self.pair.converted
        if end := self.pair.ends.get(name):
            is_alike = true.shapes.get(end) == array.shape
            return [end] * (
                is_alike and (not array.dtype.hasobject or outline(array) == outline(true[end]))
            )
        at, writers = converted.graph.writers[name], self.pair.original.graph.writers
        any_shape, distances = (
            converted.computes[at] or converted.rounding(at),
            true.distances(array),
        )
        near = (n for n in distances if distances[n] <= farthest)
        taken = (other for each in converted.graph.reads[at] for other in self.matches(each)[:1])
        here = max((writers.get(other, 0) for other in taken), default=0)
        return sorted(
            (other for other in near if any_shape or true.shapes[other] == array.shape),
            key=lambda n: (n != name, round(distances[n], 6), abs(writers.get(n, 0) - here)),
        )

    def _true(self, name: str, like: Array) -> Array:
        return numbers(self.pair.true[name]).reshape(like.shape)

    def _agree(self, name: str, own: Array, other: str) -> bool:
        (converted, original), true = self._shakings, self._true(other, own)
        shared = {each for each, tensor in self.tensors.items() if tensor.matches}
        theirs = self.met()
        fewer = math.sqrt(max(self.tensors[name].coarse / _MOST_COARSE_LAYERS, 1))

        def moves(run: int) -> list[Array]:
            return [
                agreement.moved_by(converted.shaken(name, run, shared), own) / fewer,
                agreement.moved_by(original.shaken(other, run, theirs), true),
            ]

        return agreement.is_within_spread(own, true, self.pair.u, moves)

    @functools.cached_property
    def _shakings(self) -> tuple[Shaking, Shaking]:
        pair = self.pair
        evaluate = functools.partial(pair.machine.outputs, pair.original.graph)
        return (
            Shaking(pair.converted, self.outputs, self.value, pair.restored.doubt, pair.u, 0),
            Shaking(pair.original, evaluate, pair.true.__getitem__, lambda name: None, pair.u, 1),
        )


@np.errstate(all="ignore")
def _apart(own: Array, true: Array) -> float:
    return float(np.square(gaps(own, true)).sum())
