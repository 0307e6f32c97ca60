"""Whether two tensors that were evaluated exactly differ by no more than rounding and quantization explain.

What is left between them comes from constants that a converter has worked out or rounded. So both are
evaluated again from the tensors that the models share, with each constant shaken by its own likely error.
"""

import math
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from conformance.core.dtypes import is_float
from conformance.model.graph.graph import Graph
from conformance.model.layers.distance import channel_sizes, gaps, multiples, numbers, pooled
from reference.numerics import Array

ROUNDINGS = 4  # Allowed to each constant and each result: a converter folds in several steps.
_RUNS = (1, 3, 8)  # Fewer make it harder to pass, and take less time.
_MOST_IN_A_CHANNEL, _HOPELESS = 8, 30
_MOST_REMEMBERED = 64  # Nodes.
Evaluate = Callable[[int, Mapping[str, Array]], Mapping[str, Array]]


@dataclass
class Shaking:
    """Of one model. `doubt` gives the likely error of a weight, if that is more than its rounding."""

    graph: Graph
    evaluate: Evaluate
    u: float
    seed: int
    doubt: Callable[[str], Array | None] = lambda name: None
    remembered: dict[tuple[str, int], Array] = field(default_factory=dict)

    def shaken(
        self, name: str, run: int, value: Callable[[str], Array], shared: Collection[str]
    ) -> Array | None:
        """Evaluated from the `shared` tensors, whose `value` is exact."""
        graph, nodes, waiting = self.graph, set[int](), [name]
        while waiting:
            at = graph.writers.get(each := waiting.pop())
            if not (
                at is None
                or at in nodes
                or (each, run) in self.remembered
                or (each in shared and each != name)
            ):
                nodes.add(at)
                waiting += graph.reads[at] if graph.nodes[at].op_type != "Shape" else ()
        live, last = (
            dict[str, Array](),
            {each: at for at in sorted(nodes) for each in graph.reads[at]},
        )
        for at in sorted(nodes):
            given = {
                n: live[n] if n in live else self._taken(n, run, value) for n in graph.reads[at]
            }
            if not (found := self.evaluate(at, given)):
                return None
            found = {n: self._roughened(n, run, a) for n, a in found.items()}
            live = {n: a for n, a in live.items() if last.get(n, 0) > at or n == name} | found
            if len(nodes) <= _MOST_REMEMBERED:
                self.remembered |= {(n, run): a for n, a in found.items()}
        return live[name] if name in live else self._taken(name, run, value)

    def _taken(self, name: str, run: int, value: Callable[[str], Array]) -> Array:
        if name in self.graph.weights:
            return self._roughened(name, run, value(name), self.doubt(name))
        return self.remembered[name, run] if (name, run) in self.remembered else value(name)

    @np.errstate(all="ignore")
    def _roughened(self, name: str, run: int, array: Array, doubt: Array | None = None) -> Array:
        """A whole number has not been rounded, unless it is a code or too large to tell."""
        if not is_float(array.dtype):
            return array
        size = np.abs(array)
        is_rounded = np.isfinite(array) & ((array != np.rint(array)) | (size > 2**11))
        likely = np.where(is_rounded, ROUNDINGS * self.u * size, 0)
        if doubt is not None:
            likely = likely + (
                doubt if array.size > 1 else np.where(is_rounded | (size < 1), doubt, 0)
            )
        rng = np.random.default_rng([run, zlib.crc32(name.encode()), self.seed])
        return np.asarray(
            array + likely * (2.0 * rng.integers(2, size=array.shape, dtype=np.int8) - 1)
        )


def is_plainly_same(own: Array, true: Array, u: float) -> bool:
    """Within a few roundings of each element's channel."""
    apart = gaps(own, true)
    if not (apart.any() and is_float(true.dtype)):
        return not apart.any()
    return bool(
        (apart <= _floor(true, u, of_channels=False)).all() or (apart <= _floor(true, u)).all()
    )


def _floor(true: Array, u: float, of_channels: bool = True) -> Array:
    """A mask's constant says nothing of the size of its neighbours."""
    own = np.nan_to_num(np.abs(true), nan=0, posinf=0)
    if of_channels:
        own = np.maximum(own, channel_sizes(np.where(true > -1e4, true, 0)))
    return 2 * ROUNDINGS * u * own


@np.errstate(all="ignore")
def is_within_spread(
    own: Array, true: Array, u: float, moves: Callable[[int], Iterable[Array]]
) -> bool:
    """`moves` gives how far each of the two moves in a shaken run."""
    apart, squares = gaps(own, true), np.zeros(true.shape)
    floor = _floor(true, u) / 2 if is_float(true.dtype) else 0
    for run in range(_RUNS[-1]):
        squares = squares + sum(np.square(each) for each in moves(run))
        if run + 1 in _RUNS:
            shares = multiples(apart, np.maximum(pooled(np.sqrt(squares / (run + 1))), floor)) ** 2
            # Of few elements, all may be large by chance.
            overall = math.sqrt(shares.mean()) / (2 + 6 / math.sqrt(shares.size))
            others = (
                tuple(a for a in range(shares.ndim) if a != axis) for axis in range(shares.ndim)
            )
            channel = math.sqrt(max((shares.mean(axes).max() for axes in others), default=0))
            if overall <= 1 and channel <= _MOST_IN_A_CHANNEL:
                return True
            if overall > _HOPELESS and np.isfinite(overall):
                return False
    return False


def moved_by(shaken: Array | None, still: Array) -> Array:
    """A run that gives no such tensor shows nothing."""
    if shaken is None or (found := numbers(shaken)).size != still.size:
        return np.zeros(still.shape)
    return gaps(found.reshape(still.shape), still)
