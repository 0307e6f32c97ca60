"""Evaluates a part of a model again, with its constants shaken as a converter may have rounded them."""

import functools
import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from conformance.core.dtypes import is_float
from conformance.model.comparing.in_reals import InReals
from reference.numerics import Array

ROUNDINGS = 4  # Allowed to each constant: a converter folds in several steps.
_FEW = 8  # Elements. So small a constant may have become an attribute, or part of a fused node.
_SIGNS, _MOST_REMEMBERED_BYTES = 1_000_003, 256 << 20


@dataclass
class Shaking:
    """`doubt` gives the likely error of a weight, or None for one that the other model has too."""

    model: InReals
    evaluate: Callable[[int, Mapping[str, Array]], Mapping[str, Array]]
    value: Callable[[str], Array]
    doubt: Callable[[str], Array | float | None]
    u: float
    seed: int
    _remembered: dict[tuple[str, int], Array] = field(default_factory=dict)
    _bytes: int = 0

    def shaken(self, name: str, run: int, shared: Collection[str]) -> Array | None:
        """From the `shared` tensors, which are exact. None if that gives no result."""
        graph, nodes = self.model.graph, self._needed(name, run, shared)
        live = {n: a for (n, own), a in self._remembered.items() if own == run and n not in shared}
        last = {each: at for at in nodes for each in graph.reads[at]}
        for at in nodes:
            given = {n: live[n] if n in live else self._taken(n, run) for n in graph.reads[at]}
            if not (found := self.evaluate(at, given)):
                return None
            if not self.model.varies[at]:  # The converter may have worked it out in float32.
                found = {n: self._roughened(n, run, a, 0) for n, a in found.items()}
            live = {n: a for n, a in live.items() if last.get(n, 0) > at} | dict(found)
            self._remember(found, run)
        return live[name] if name in live else self._taken(name, run)

    def _needed(self, name: str, run: int, shared: Collection[str]) -> list[int]:
        graph, found, waiting = self.model.graph, set[int](), [name]
        while waiting:
            at = graph.writers.get(each := waiting.pop())
            if at is not None and at not in found and (each, run) not in self._remembered:
                found.add(at)
                is_of_shapes = graph.nodes[at].op_type == "Shape"
                waiting += (n for n in graph.reads[at] if not (is_of_shapes or n in shared))
        return sorted(found)

    def _taken(self, name: str, run: int) -> Array:
        if name not in self.model.graph.weights:
            return self.value(name)
        array, doubt = self.value(name), self.doubt(name)
        if doubt is None and array.size > _FEW:
            return array
        return self._roughened(name, run, array, 0 if doubt is None else doubt)

    def _remember(self, found: Mapping[str, Array], run: int) -> None:
        """After a change, each tensor is asked for in turn. The oldest are forgotten."""
        for name, array in found.items():
            self._remembered[name, run], self._bytes = array, self._bytes + array.nbytes
        while self._bytes > _MOST_REMEMBERED_BYTES and self._remembered:
            self._bytes -= self._remembered.pop(next(iter(self._remembered))).nbytes

    @np.errstate(all="ignore")
    def _roughened(self, name: str, run: int, array: Array, doubt: Array | float) -> Array:
        """A small whole number, such as an exponent, has not been rounded."""
        if not is_float(array.dtype):
            return array
        size = np.abs(array)
        likely = np.where(size < np.inf, ROUNDINGS * self.u * size + doubt, 0)
        if array.size <= _FEW or not np.any(doubt):
            likely[(array == np.rint(array)) & (size >= 1) & (size <= 2**11)] = 0
        start = zlib.crc32(f"{name} {run} {self.seed}".encode()) % _SIGNS
        signs = np.resize(_signs()[start : start + min(array.size, _SIGNS)], array.shape)
        return np.add(array, likely * signs, dtype=np.float64)


@functools.cache
def _signs() -> Array:
    """Drawing them anew for each weight would take longer than its product."""
    return np.random.default_rng(0).choice(np.array([-1, 1], np.int8), 2 * _SIGNS)
