"""Is a 16-bit dtype enough? And if not, which nodes must be kept in float32?"""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from conformance.core.dtypes import is_float
from conformance.model.layers.distance import gaps, multiples, numbers
from conformance.model.layers.effects import Effects
from conformance.model.layers.survey import Survey, Tensors
from conformance.model.simulation.element_sizes import ElementSizes, masked
from conformance.model.simulation.narrowing import SIMULATED, Narrowing
from reference.numerics import FORMATS
from reports.format.checks import Configuration
from reports.format.layers import NOT_FINITE, Loss, Simulation

_MOST_TRIALS = 40  # To shorten the list. Each is a pass through the model.


def simulated(
    found: Configuration,
    effects: Effects | None,
    dtype: str,
    tell: Callable[[str], None],
    others: Sequence[Effects] = (),
) -> Configuration:
    """The check of a model, as one of the same model in `dtype`. If that is its own, it is simulated
    only where it computes in 16 bits. The `others` are of its further inputs.
    """
    converts, found = dtype != found.dtype, replace(found, dtype=dtype)
    if not (effects and found.inspection):
        return found.lacking(*[f"{dtype} could not be simulated"] * converts)
    survey = effects.survey
    if not (narrow := dtype if converts else _own_narrow_dtype(survey)):
        return found
    tell(f"simulating {narrow}")
    simulation, kept = Simulator(survey, narrow, converts, tell).result()
    outcome = found.outcome if simulation.is_enough else "wrong"
    return replace(found, outcome=outcome, simulation=simulation, keep_float32=kept)


def _own_narrow_dtype(survey: Survey) -> str:
    """One that only the outputs are cast to costs nothing but their own rounding."""
    model = survey.model
    dtypes = {
        survey.dtype(name)
        for node in itertools.compress(model.graph.nodes, model.computes)
        for name in node.output
        if "Cast" not in node.op_type or name in model.graph.readers
    }
    return next((each for each in reversed(SIMULATED) if each in dtypes), "")


@dataclass(frozen=True)
class Simulator(Narrowing):
    tell: Callable[[str], None]

    @property
    def limit(self) -> float:
        return self._sizes.limit

    def result(self) -> tuple[Simulation, tuple[str, ...]]:
        """With the names of the nodes to keep."""
        graph = self.survey.model.graph
        losses, clamped, gains = self.traced()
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
        return found, tuple(dict.fromkeys(graph.nodes[at].name for at in sorted(kept)))

    def _enough(self, losses: Sequence[Loss], gains: Sequence[float]) -> tuple[list[int], float]:
        """First the nodes at each tensor that leaves the range. Then more and more of those that
        enlarge the error most, each with what it takes.
        """
        graph = self.survey.model.graph
        kept = self._around([loss.tensor for loss in losses])
        suspects, count = sorted(range(len(gains)), key=lambda at: -gains[at]), 1
        while (error := self._error(kept)) > self.limit and count < 4 * len(suspects):
            kept |= {
                *suspects[:count],
                *self._around([n for at in suspects[:count] for n in graph.reads[at]]),
            }
            count *= 4
        return sorted({self.first_runs[at] for at in kept}), error

    def _around(self, tensors: Sequence[str]) -> set[int]:
        graph = self.survey.model.graph
        reals = list(filter(self.survey.model.is_real, tensors))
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
    def _sizes(self) -> ElementSizes:
        return ElementSizes(self.survey, self._exact, FORMATS[self.dtype])

    def _is_real(self, name: str) -> bool:
        return is_float(numbers(self._exact[name]).dtype)

    def _evaluated(self, kept: Collection[int]) -> Tensors:
        walk = self.walk(set(kept))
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
        still_hides = self._sizes.masks(name) & (found < masked(FORMATS[self.dtype]))
        shares = multiples(np.where(still_hides, 0, gaps(found, true)), self._sizes.of(name))
        return min(float(shares.max(initial=0)), NOT_FINITE)

    def _changed(self, name: str, narrow: Tensors) -> int:
        true = numbers(self._exact[name])
        if name not in narrow or (found := numbers(narrow[name])).shape != true.shape:
            return max(true.size, 1)
        differs = found != true
        return int(np.count_nonzero(differs & ~self._sizes.ties(name))) if differs.any() else 0
