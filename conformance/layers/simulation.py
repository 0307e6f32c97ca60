"""Is a 16-bit dtype enough? The exact model, with each tensor rounded as a device would hold it.

A tensor that the file has in 16 bits is rounded to them, and so is one in float32 if the model is to be
converted. A node that is kept takes and gives float32. Any other rounds its inputs and its outputs, and is
exact in between. A constant is cut to the dtype's range, as onnxruntime's converter cuts it.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from conformance.core.dtypes import is_float, rounded, widened
from conformance.core.values import is_narrow
from conformance.layers.distance import distance, gaps, multiples, numbers
from conformance.layers.effects import Effects
from conformance.layers.sizes import Sizes
from conformance.layers.survey import Survey, Tensors
from reference.bounds import FORMATS, Array
from reports.format.checks import Configuration
from reports.format.layers import NOT_FINITE, Loss, Simulation

SIMULATED = ("float16", "bfloat16")
_MOST_TRIALS = 40  # To shorten the list. Each is a pass through the model.
_CONSTANTS = ("Constant", "ConstantOfShape")
Walk = Iterator[tuple[int, dict[str, Array]]]


def simulated(
    found: Configuration, effects: Effects | None, dtype: str, tell: Callable[[str], None]
) -> Configuration:
    """The check of a model, as one of the same model in `dtype`. If that is its own, it is simulated
    only where it computes in 16 bits.
    """
    converts, found = dtype != found.dtype, replace(found, dtype=dtype)
    if not (effects and found.inspection):
        return found.lacking(*[f"{dtype} could not be simulated"] * converts)
    survey = effects.survey
    if not (narrow := dtype if converts else _own_narrow_dtype(survey)):
        return found
    tell(f"simulating {narrow}")
    simulation, kept = Simulator(survey, narrow, converts, tell).result()
    outcome = "wrong" if simulation.error > simulation.limit else found.outcome
    return replace(found, outcome=outcome, simulation=simulation, keep_float32=kept)


def _own_narrow_dtype(survey: Survey) -> str:
    """One that only the outputs are cast to costs nothing but their own rounding."""
    fed = survey.fed
    nodes = (node for node, computes in zip(fed.graph.nodes, fed.computes, strict=True) if computes)
    dtypes = {
        survey.dtype(name)
        for node in nodes
        for name in node.output
        if "Cast" not in node.op_type or name in fed.graph.readers
    }
    return next((each for each in reversed(SIMULATED) if each in dtypes), "")


@dataclass(frozen=True)
class Simulator:
    """If it `converts`, float32 tensors become `dtype` too."""

    survey: Survey
    dtype: str
    converts: bool
    tell: Callable[[str], None]

    @property
    def limit(self) -> float:
        return self._sizes.limit

    def result(self) -> tuple[Simulation, tuple[str, ...]]:
        """With the names of the nodes to keep."""
        graph = self.survey.fed.graph
        losses, clamped, gains = self._compared
        narrow = self._evaluated(())
        error = error_kept = self._error_of(narrow)
        kept: Sequence[int] = ()
        if error > self.limit:
            kept, error_kept = self._shortened(*self._enough(losses, gains))
        choices = [n for n in graph.outputs if n in self._exact and not self._is_real(n)]
        found = Simulation(
            error,
            error_kept,
            self.limit,
            tuple(sorted(losses, key=lambda each: (each.is_mask, each.kind != "overflows"))),
            tuple(clamped),
            unsimulated=len({graph.writers[name] for name in self.survey.opaque}),
            chosen=sum(numbers(self._exact[name]).size for name in choices),
            changed=sum(self._changed(name, narrow) for name in choices),
            dtype=self.dtype,
        )
        return found, tuple(graph.nodes[at].name for at in sorted(kept))

    def _enough(self, losses: Sequence[Loss], gains: Sequence[float]) -> tuple[list[int], float]:
        """First the nodes at each tensor that leaves the range. Then more and more of those that
        enlarge the error most, each with what it takes.
        """
        graph = self.survey.fed.graph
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
        graph = self.survey.fed.graph
        reals = list(filter(self.survey.fed.is_real, tensors))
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

    @cached_property
    def _exact(self) -> Tensors:
        """With its own choices, and not the runtime's."""
        return self.survey.evaluated() if self.survey.choices else self.survey.exact

    @cached_property
    def _sizes(self) -> Sizes:
        return Sizes(self.survey, self._exact, FORMATS[self.dtype])

    def _is_real(self, name: str) -> bool:
        return is_float(numbers(self._exact[name]).dtype)

    def _evaluated(self, kept: Collection[int]) -> Tensors:
        walk = self._walk(set(kept))
        return {name: a for _, each in walk for name, a in each.items() if name in self._exact}

    def _error(self, kept: Collection[int]) -> float:
        return self._error_of(self._evaluated(kept))

    def _error_of(self, narrow: Tensors) -> float:
        """A choice that changes is off by all of itself."""
        errors = (
            self._real_error(name, narrow)
            if self._is_real(name)
            else min(self._changed(name, narrow), 1)
            for name in self._exact
        )
        return float(max(errors, default=0))

    def _real_error(self, name: str, narrow: Tensors) -> float:
        true = numbers(self._exact[name])
        if name not in narrow or (found := numbers(narrow[name])).shape != true.shape:
            return NOT_FINITE
        still_hides = self._sizes.masks(name) & (found < self._sizes.masked)
        shares = multiples(np.where(still_hides, 0, gaps(found, true)), self._sizes.of(name))
        return min(float(shares.max(initial=0)), NOT_FINITE)

    def _changed(self, name: str, narrow: Tensors) -> int:
        true = numbers(self._exact[name])
        if name not in narrow or (found := numbers(narrow[name])).shape != true.shape:
            return max(true.size, 1)
        differs = found != true
        return int(np.count_nonzero(differs & ~self._sizes.ties(name))) if differs.any() else 0

    def _walk(self, kept: Collection[int]) -> Walk:
        graph = self.survey.fed.graph

        def reading(at: int, name: str, array: Array) -> Array:
            if name in graph.weights:
                # The converter leaves one alone only if no node needs it converted.
                is_wide = not self.converts or all(each in kept for each in graph.readers[name])
                return array if is_wide else self._narrow(name, array, is_constant=True)
            is_rounded = name in graph.writers and graph.writers[name] not in kept
            return array if at in kept or is_rounded else self._narrow(name, array)

        for at, outputs in self.survey.walk(reading):
            if at not in kept:
                is_constant = graph.nodes[at].op_type in _CONSTANTS
                outputs |= {n: self._narrow(n, a, is_constant) for n, a in outputs.items()}
            yield at, outputs

    def _narrow(self, name: str, array: Array, is_constant: bool = False) -> Array:
        if not (dtype := self._narrow_dtype(name, array)):
            return array
        form = FORMATS[dtype]
        if is_constant and array.size and not np.abs(array).max() <= form.largest:
            array = np.where(np.isinf(array), array, array.clip(-form.largest, form.largest))
        found = rounded(array, dtype)
        if is_constant and (lost := (found == 0) & (array != 0)).any():
            found = np.where(lost, rounded(np.sign(array) * form.tiny, dtype), found)
        return found

    def _narrow_dtype(self, name: str, array: Array) -> str:
        """Empty if the tensor stays as it is."""
        if not is_float(array.dtype) or is_narrow(array.dtype):
            return ""
        own = self.survey.dtype(name)
        if self.converts and own == "float32":
            return self.dtype
        return own if own in SIMULATED else ""

    @cached_property
    @np.errstate(all="ignore")
    def _compared(self) -> tuple[list[Loss], list[str], list[float]]:
        """What leaves the range, the constants that are cut, and how much each node enlarges the error."""
        fed = self.survey.fed
        graph, errors, gains = fed.graph, dict[str, float](), list[float]()
        masks = {name for name, array in fed.inputs.items() if self._holds_mask(array)}
        losses = [x for n, a in fed.inputs.items() for x in self._loss(n, "", a, n in masks)]
        clamped = []
        for name in graph.weights:
            clamped += [name] * self._is_cut(name, weight := graph.weight(name))
            masks |= {name} if self._holds_mask(weight) else set()
        for (at, true), (_, narrow) in zip(self.survey.walk(), self._walk(()), strict=True):
            node = graph.nodes[at]
            for name, array in true.items():
                is_masked = node.op_type in _CONSTANTS or not masks.isdisjoint(graph.reads[at])
                masks |= {name} if is_masked and self._holds_mask(array) else set()
                if node.op_type in _CONSTANTS:
                    clamped += [name] * self._is_cut(name, array)
                else:
                    losses += self._loss(name, node.name, array, name in masks)
                # A mask's size is not its error.
                ends = (
                    np.maximum(a, self._sizes.masked) if name in masks else a
                    for a in (narrow.get(name, array), array)
                )
                errors[name] = min(distance(*ends), 1e3) if name in narrow else 1e3
            before = max((errors.get(name, 0) for name in graph.reads[at]), default=0)
            gains.append(max((errors[name] for name in true), default=0) - before)
        return losses, clamped, gains

    def _holds_mask(self, array: Array) -> bool:
        return is_float(array.dtype) and bool((array < self._sizes.masked).any())

    def _is_cut(self, name: str, array: Array) -> bool:
        return any(loss.kind == "overflows" for loss in self._loss(name, "", array))

    def _loss(self, name: str, node: str, array: Array, has_mask: bool = False) -> list[Loss]:
        """It vanishes if even its largest value is subnormal."""
        if not (dtype := self._narrow_dtype(name, array)):
            return []
        form, values = FORMATS[dtype], widened(array)
        finite = np.isfinite(values)
        largest = float(np.abs(values).max(where=finite, initial=0))
        if largest > form.largest:
            is_mask = has_mask and bool(values.max(where=finite, initial=0) <= form.largest)
            return [Loss(name, node, "overflows", largest, is_mask)]
        return [Loss(name, node, "vanishes", largest)] if 0 < largest < form.smallest_normal else []
