"""Matches a converted model's tensors with its original's, by what they hold.

The converted model is evaluated node by node. A tensor that agrees with one of the original takes that
one's value, so that no difference gathers. One that agrees with none is no fault: an optimiser computes
by other ways, and what counts is that the two meet again.
"""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from conformance.core.dtypes import is_float
from conformance.core.values import outline
from conformance.model.comparing import agreement
from conformance.model.comparing.agreement import Shaking
from conformance.model.comparing.in_reals import InReals
from conformance.model.comparing.original import OriginalValues
from conformance.model.comparing.weights import Restored
from conformance.model.layers.disk_arrays import DiskArrays
from conformance.model.layers.distance import gaps, numbers
from conformance.model.layers.qdq import FOLDED_INTO_QUANTIZE
from conformance.model.simulation.machine import Machine
from reference.numerics import Array

# Rough distances, up to which a tensor may be the same, may be so but for cancellation, or for quantization.
_SAME, _NEAR, _NEAR_IF_COARSE = 1e-3, 1e-2, 0.6
_MOST_CANDIDATES = 12
_DEEPEST = 24  # Past so many nodes in a row, only an output is worth shaken runs.
# The errors of many quantized layers would hide a change in one. So those of no more than these count.
_MOST_COARSE_LAYERS = 3


@dataclass(frozen=True, eq=False)
class Pair:
    """Two models on one set of inputs. `u` is the unit roundoff of their finest dtype."""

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


@dataclass(frozen=True)
class _Tensor:
    """`matches` are the original's that it agrees with: `is_loose` if that takes quantization to explain.
    Since the last match, so many nodes have computed in a row, of which some had `coarse` weights.
    """

    read: Callable[[], Array]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    matches: tuple[str, ...] = ()
    is_loose: bool = False
    depth: int = 0
    coarse: int = 0


@dataclass(eq=False)
class Alignment:
    """A tensor that is `forced` takes the original's value whatever it holds, and one that is `released`
    keeps its own. The nodes before `position` have been evaluated.
    """

    pair: Pair
    forced: Mapping[str, str] = field(default_factory=dict)
    released: frozenset[str] = frozenset()
    tensors: dict[str, _Tensor] = field(default_factory=dict)
    position: int = 0

    @staticmethod
    def of(pair: Pair) -> "Alignment":
        inputs = {
            name: _Tensor(
                functools.partial(pair.inputs.__getitem__, name),
                array.shape,
                array.dtype,
                (name,) * (name in pair.true),
            )
            for name, array in pair.inputs.items()
        }
        return Alignment(pair, tensors=inputs)

    def value(self, name: str) -> Array:
        return (
            self.tensors[name].read()
            if name in self.tensors
            else self.pair.restored.graph.weight(name)
        )

    def matches(self, name: str) -> tuple[str, ...]:
        return self.tensors[name].matches if name in self.tensors else ()

    def changed(self, name: str, to: str = "") -> "Alignment":
        """A copy in which that tensor is forced, or else released. It has got as far as that node."""
        graph, found = (
            self.pair.converted.graph,
            replace(self, position=self.pair.converted.graph.writers[name] + 1),
        )
        found.forced, found.released = (
            ({**self.forced, name: to}, self.released)
            if to
            else (self.forced, self.released | {name})
        )
        found.tensors = {
            n: each for n, each in self.tensors.items() if graph.writers.get(n, -1) < found.position
        }
        found.evaluate(found.position - 1)
        return found

    def advance(self, patience: float = math.inf) -> None:
        """To the end, or until so many nodes have computed in a row without a match."""
        converted = self.pair.converted
        while self.position < len(converted.graph.nodes):
            self.position += 1
            if self.evaluate(self.position - 1) > patience:
                return

    def evaluate(self, at: int) -> int:
        """Gives the depth of its result."""
        pair, names = self.pair, self.pair.converted.graph.reads[at]
        known = [
            name for name in names if name in self.tensors or name in pair.restored.graph.weights
        ]
        taken = [self.tensors[name] for name in known if name in self.tensors]
        depth = max((each.depth for each in taken), default=0) + pair.converted.computes[at]
        coarse = max((each.coarse for each in taken), default=0) + (
            not pair.restored.loose.isdisjoint(names)
        )
        outputs = self.outputs(at, {name: self.value(name) for name in known})
        for name, array in outputs.items():
            pair.store[key := object()] = array
            self.tensors[name] = _Tensor(
                functools.partial(pair.store.__getitem__, key),
                array.shape,
                array.dtype,
                (),
                False,
                depth,
                coarse,
            )
        for name, array in outputs.items():
            self._match(at, name, array)
        return max((self.tensors[name].depth for name in outputs), default=0)

    def outputs(self, at: int, given: Mapping[str, Array]) -> dict[str, Array]:
        """A quantizer drops an activation whose limits the range of its codes keeps anyway."""
        graph, rounding = self.pair.restored.graph, self.pair.converted.rounding(at)
        found = self.pair.machine.outputs(graph, at, given)
        if not (found and rounding and rounding.limits):
            return found
        ((name, array),), (low, high) = found.items(), rounding.limits
        if not (matches := self.matches(graph.nodes[at].input[0])):
            return (
                {name: array.clip(0, 6 if math.isclose(high, 6, rel_tol=1e-6) else None)}
                if not low
                else found
            )
        for activated in self._activations_of(matches):
            if (
                gaps(activated.reshape(array.shape).clip(low, high), array.clip(low, high)).max(
                    initial=0
                )
                <= rounding.step
            ):
                return {name: activated.reshape(array.shape)}
        return found

    def _activations_of(self, names: Iterable[str]) -> Iterable[Array]:
        graph, true = self.pair.original.graph, self.pair.true
        readers = [
            graph.nodes[graph.readers[name][0]]
            for name in names
            if len(graph.readers.get(name, ())) == 1
        ]
        return (
            true[n.output[0]]
            for n in readers
            if n.op_type in FOLDED_INTO_QUANTIZE and n.output[0] in true
        )

    def _match(self, at: int, name: str, array: Array) -> None:
        pair, own = self.pair, self.tensors[name]
        if name in self.forced:
            true = pair.true[self.forced[name]]
            shape = (
                array.shape
                if array.size == true.size and pair.converted.computes[at]
                else true.shape
            )
            self.tensors[name] = _Tensor(
                lambda: pair.true[self.forced[name]].reshape(shape),
                shape,
                true.dtype,
                (self.forced[name],),
            )
            return
        if name in self.released or not (pair.converted.varies[at] or name in pair.ends):
            return
        distances, flat = self._candidates(at, name, array), numbers(array)
        same = [other for other in distances if distances[other] <= _SAME]
        found = [
            other
            for other in self._nearest(same, distances, name)
            if agreement.is_plainly_same(flat, self._true(other, flat), pair.u)
        ]
        if is_shaken := not found and (
            name in pair.ends or (own.depth <= _DEEPEST and pair.converted.computes[at])
        ):
            near = [
                other
                for other in distances
                if distances[other] <= (_NEAR_IF_COARSE if own.coarse else _NEAR)
            ]
            best = sorted(
                self._nearest(near, distances, name)[:4],
                key=lambda other: (other != name, _apart(flat, self._true(other, flat))),
            )
            found = [other for other in best[:1] if self._agree(name, flat, other)]
        if found:
            first = (
                min(found, key=lambda other: _apart(flat, self._true(other, flat)))
                if found[1:]
                else found[0]
            )
            read = (
                (lambda: pair.true[first].reshape(own.shape)) if is_float(array.dtype) else own.read
            )
            self.tensors[name] = _Tensor(
                read,
                own.shape,
                own.dtype,
                tuple(filter(found.__contains__, distances)),
                is_shaken and own.coarse > 0,
            )
            for each in self._shakings:
                each.remembered.clear()

    def _candidates(self, at: int, name: str, array: Array) -> dict[str, float]:
        """A product may give its result in another shape. A move that does so would hide a wrong one."""
        true = self.pair.true
        if other := self.pair.ends.get(name):
            is_alike = other in true and true.shapes[other] == array.shape
            return (
                {other: 0}
                if is_alike
                and (not array.dtype.hasobject or outline(array) == outline(true[other]))
                else {}
            )
        any_shape = self.pair.converted.computes[at] or self.pair.converted.rounding(at)
        return {
            n: far
            for n, far in true.distances(array).items()
            if any_shape or true.shapes[n] == array.shape
        }

    def _nearest(self, names: list[str], distances: Mapping[str, float], own: str) -> list[str]:
        """Among equals, those first that follow the last match."""
        writers = self.pair.original.graph.writers
        taken = (
            self.matches(name)
            for name in self.pair.converted.graph.reads[self.pair.converted.graph.writers[own]]
        )
        here = max((writers.get(each[0], 0) for each in taken if each), default=0)
        return sorted(
            names, key=lambda n: (n != own, round(distances[n], 6), abs(writers.get(n, 0) - here))
        )[:_MOST_CANDIDATES]

    def _true(self, name: str, like: Array) -> Array:
        return numbers(self.pair.true[name]).reshape(like.shape)

    def _agree(self, name: str, own: Array, other: str) -> bool:
        (converted, original), true = self._shakings, self._true(other, own)
        shared = {n: each.matches for n, each in self.tensors.items() if each.matches}
        theirs = {each for matches in shared.values() for each in matches}
        fewer = math.sqrt(max(self.tensors[name].coarse / _MOST_COARSE_LAYERS, 1))

        def moves(run: int) -> list[Array]:
            return [
                agreement.moved_by(converted.shaken(name, run, self.value, shared), own) / fewer,
                agreement.moved_by(
                    original.shaken(other, run, self.pair.true.__getitem__, theirs), true
                ),
            ]

        return agreement.is_within_spread(own, true, self.pair.u, moves)

    @cached_property
    def _shakings(self) -> tuple[Shaking, Shaking]:
        pair, restored = self.pair, self.pair.restored
        graph = pair.original.graph
        return (
            Shaking(
                restored.graph,
                self.outputs,
                pair.u,
                0,
                lambda n: restored.doubt(n) if n in restored.loose else None,
            ),
            Shaking(graph, functools.partial(pair.machine.outputs, graph), pair.u, 1),
        )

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


@np.errstate(all="ignore")
def _apart(own: Array, true: Array) -> float:
    return float(np.square(gaps(own, true)).sum())
