"""Is a 16-bit dtype enough? The exact model, with each tensor rounded as a converted model's is.

A node that is kept takes and gives float32. Any other rounds its inputs and its outputs, and is exact
in between. A constant is cut to the dtype's range, as onnxruntime's converter cuts it.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from conformance.core.dtypes import is_float, rounded, widened
from conformance.layers.distance import distance
from conformance.layers.effects import Effects
from reference.bounds import FORMATS, Array
from reports.format.checks import SOUND, Configuration
from reports.format.layers import NOT_FINITE, Loss, Simulation

SIMULATED = ("float16", "bfloat16")
_MOST_TRIALS = 40  # To shorten the list. Each is a pass through the model.
_CONSTANTS = ("Constant", "ConstantOfShape")
Walk = Iterator[tuple[int, dict[str, Array]]]


def simulated(
    found: Configuration, effects: Effects | None, dtype: str, tell: Callable[[str], None]
) -> Configuration:
    """The check of a float32 model, as one of the same model in `dtype`."""
    found = replace(found, dtype=dtype)
    if not (effects and any(is_float(array.dtype) for array in effects.exact.values())):
        return replace(found, outcome="not checked") if found.outcome == SOUND else found
    tell(f"simulating {dtype}")
    simulation, kept = Simulator(effects, dtype, tell).result()
    is_wrong = simulation.error > simulation.limit and not found.outcome.startswith("does not")
    outcome = "wrong" if is_wrong else found.outcome
    return replace(found, outcome=outcome, simulation=simulation, keep_float32=kept)


@dataclass(frozen=True)
class Simulator:
    effects: Effects
    dtype: str
    tell: Callable[[str], None]

    @property
    def limit(self) -> float:
        """The outputs must keep half of the dtype's digits."""
        return math.sqrt(FORMATS[self.dtype].u)

    def result(self) -> tuple[Simulation, tuple[str, ...]]:
        """With the names of the nodes to keep."""
        graph = self.effects.survey.fed.graph
        losses, clamped, gains = self._compared
        error = error_kept = self._error(())
        kept: Sequence[int] = ()
        if error > self.limit:
            kept, error_kept = self._shortened(*self._enough(losses, gains))
        opaque = {graph.writers[name] for name in self.effects.survey.opaque}
        found = Simulation(
            error, error_kept, self.limit, tuple(losses), tuple(clamped), len(opaque)
        )
        return found, tuple(graph.nodes[at].name for at in sorted(kept))

    def _enough(self, losses: Sequence[Loss], gains: Sequence[float]) -> tuple[list[int], float]:
        """First the nodes at each tensor that leaves the range. Then more and more of those that
        enlarge the error most, each with what it takes.
        """
        graph = self.effects.survey.fed.graph
        kept = self._around([loss.tensor for loss in losses])
        suspects, count = sorted(range(len(gains)), key=lambda at: -gains[at]), 1
        while (error := self._error(kept)) > self.limit and count < 4 * len(suspects):
            kept |= {
                *suspects[:count],
                *self._around([n for at in suspects[:count] for n in graph.reads[at]]),
            }
            count *= 4
        return sorted(kept), error

    def _around(self, tensors: Sequence[str]) -> set[int]:
        graph = self.effects.survey.fed.graph
        reals = list(filter(self.effects.survey.fed.is_real, tensors))
        writers = {graph.writers[name] for name in reals if name in graph.writers}
        return writers | {at for name in reals for at in graph.readers.get(name, ())}

    def _shortened(self, kept: list[int], error: float) -> tuple[list[int], float]:
        """Drops ever shorter runs of nodes, while the outputs stay about as good."""
        if error > self.limit:
            return [], error
        allowed = min(self.limit, max(2 * error, 8 * FORMATS[self.dtype].u))
        length, trials = len(kept), 0
        while length > 1:
            length, start = (length + 1) // 2, 0
            while start < len(kept) and trials < _MOST_TRIALS:
                fewer, trials = kept[:start] + kept[start + length :], trials + 1
                self.tell(f"simulating {self.dtype} with {len(fewer)} nodes kept")
                if fewer and (new := self._error(fewer)) <= allowed:
                    kept, error = fewer, new
                else:
                    start += length
        return kept, error

    def _error(self, kept: Collection[int]) -> float:
        exact = self.effects.exact
        reals = {name for name, array in exact.items() if is_float(array.dtype)}
        found = {
            n: distance(a, exact[n])
            for _, each in self._walk(set(kept))
            for n, a in each.items()
            if n in reals
        }
        return max((found.get(name, NOT_FINITE) for name in reals), default=0)

    def _walk(self, kept: Collection[int]) -> Walk:
        fed = self.effects.survey.fed
        graph = fed.graph

        def reading(at: int, name: str, array: Array) -> Array:
            if (
                name in graph.weights
            ):  # The converter leaves one alone only if no node needs it converted.
                is_wide = all(each in kept for each in graph.readers[name])
                return array if is_wide else self._narrow(name, array, is_constant=True)
            is_narrow = name in graph.writers and graph.writers[name] not in kept
            return array if at in kept or is_narrow else self._narrow(name, array)

        for at, outputs in self.effects.survey.walk(reading):
            if at not in kept:
                is_constant = graph.nodes[at].op_type in _CONSTANTS
                outputs |= {n: self._narrow(n, a, is_constant) for n, a in outputs.items()}
            yield at, outputs

    def _narrow(self, name: str, array: Array, is_constant: bool = False) -> Array:
        if not self._converts(name, array):
            return array
        form = FORMATS[self.dtype]
        if is_constant and array.size and not np.abs(array).max() <= form.largest:
            array = np.where(np.isinf(array), array, array.clip(-form.largest, form.largest))
        found = rounded(array, self.dtype)
        if is_constant and (lost := (found == 0) & (array != 0)).any():
            found = np.where(lost, rounded(np.sign(array) * form.tiny, self.dtype), found)
        return found

    def _converts(self, name: str, array: Array) -> bool:
        return is_float(array.dtype) and self.effects.survey.fed.dtype(name) in (None, np.float32)

    @cached_property
    @np.errstate(all="ignore")
    def _compared(self) -> tuple[list[Loss], list[str], list[float]]:
        """What leaves the range, the constants that are cut, and how much each node enlarges the error."""
        fed = self.effects.survey.fed
        graph, errors, gains = fed.graph, dict[str, float](), list[float]()
        losses = [
            loss for name, array in fed.inputs.items() for loss in self._loss(name, "", array)
        ]
        clamped = [name for name in graph.weights if self._is_cut(name, graph.weight(name))]
        exact = self.effects.survey.walk()
        for (at, true), (_, narrow) in zip(exact, self._walk(()), strict=True):
            node = graph.nodes[at]
            for name, array in true.items():
                if node.op_type in _CONSTANTS:
                    clamped += [name] * self._is_cut(name, array)
                else:
                    losses += self._loss(name, node.name, array)
                errors[name] = min(distance(narrow[name], array), 1e3) if name in narrow else 1e3
            before = max((errors.get(name, 0) for name in graph.reads[at]), default=0)
            gains.append(max((errors[name] for name in true), default=0) - before)
        return losses, clamped, gains

    def _is_cut(self, name: str, array: Array) -> bool:
        return any(loss.kind == "overflows" for loss in self._loss(name, "", array))

    def _loss(self, name: str, node: str, array: Array) -> list[Loss]:
        """It vanishes if even its largest value is subnormal."""
        if not self._converts(name, array):
            return []
        form, sizes = FORMATS[self.dtype], np.abs(widened(array))
        largest = float(sizes.max(where=np.isfinite(sizes), initial=0))
        if largest > form.largest:
            return [Loss(name, node, "overflows", largest)]
        return [Loss(name, node, "vanishes", largest)] if 0 < largest < form.smallest_normal else []
