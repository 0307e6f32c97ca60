"""Is a 16-bit dtype enough? And if not, which nodes must be kept in float32?"""

import functools
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from conformance.core.dtypes import is_float
from conformance.model.layers.distance import gaps, multiples, numbers
from conformance.model.layers.effects import Effects
from conformance.model.layers.survey import Survey, Tensors
from conformance.model.simulation.casting import Casting, inputs_for
from conformance.model.simulation.element_sizes import ElementSizes, masked
from conformance.model.simulation.keeping import KeepSearch
from conformance.model.simulation.narrowing import SIMULATED, Narrowing
from conformance.model.simulation.step_costs import StepCosts, operations_of
from conformance.model.simulation.switching import Owners, Sample
from reference.numerics import FORMATS
from reports.format.checks import Configuration
from reports.format.layers import NOT_FINITE, Simulation

_NEGLIGIBLE = 0.25  # Of the limit.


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
    simulators = [Simulator(each.survey, narrow, converts) for each in (effects, *others)]
    simulation = max((each.result for each in simulators), key=lambda each: each.error)
    kept: tuple[str, ...] = ()
    if not simulation.is_enough:
        kept, error = _to_keep(simulators, tell)
        simulation = replace(simulation, error_kept=error)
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


def _to_keep(
    simulators: Sequence["Simulator"], tell: Callable[[str], None]
) -> tuple[tuple[str, ...], float]:
    """In the order of execution, with the error that is left."""
    castings, samples, suspected = dict[Hashable, Casting](), [], set[Owners]()
    for each in simulators:
        survey = each.survey
        if (key := (survey.model.graph, *survey.watched, *survey.opaque)) not in castings:
            castings[key] = Casting(each)
        casting = castings[key]
        ends = dict(zip(casting.model.outputs, survey.watched, strict=True))
        samples.append(
            Sample(casting.model, inputs_for(each), functools.partial(each.error_of_ends, ends))
        )
        lost = (loss.tensor for loss in each.result.losses if not loss.is_mask)
        suspected.update(owners for name in lost for owners in casting.edges.get(name, ()))
    first = simulators[0]
    operations = operations_of(
        first.survey.model.graph, first.survey.shapes, first.survey.model.computes
    )
    costs = StepCosts(samples, operations, first.limit, _NEGLIGIBLE * first.limit, tell, suspected)
    kept, error = KeepSearch(costs).shortest()
    names = (node.name for each in simulators for node in each.survey.model.graph.nodes)
    return tuple(filter(kept.__contains__, dict.fromkeys(names))), error


@dataclass(frozen=True)
class Simulator(Narrowing):
    @property
    def limit(self) -> float:
        return self._sizes.limit

    @cached_property
    def result(self) -> Simulation:
        """With no node kept."""
        graph, (losses, clamped) = self.survey.model.graph, self.traced()
        narrow = {
            name: a for _, each in self.walk() for name, a in each.items() if name in self._exact
        }
        choices = [n for n in graph.outputs if n in self._exact and not self._is_real(n)]
        return Simulation(
            error := self._error_of(narrow),
            error,
            self.limit,
            tuple(sorted(losses, key=lambda each: (each.is_mask, each.kind != "overflows"))),
            tuple(clamped),
            unsimulated=len({graph.writers[name] for name in self.survey.opaque}),
            chosen=sum(numbers(self._exact[name]).size for name in choices),
            changed=sum(self._changed(name, narrow) for name in choices),
            dtype=self.dtype,
        )

    def error_of_ends(self, ends: Mapping[str, str], found: Tensors) -> float:
        return self._error_of({ends[name]: array for name, array in found.items()})

    @cached_property
    def _exact(self) -> Tensors:
        """With its own choices, and not the runtime's."""
        return self.survey.evaluated() if self.survey.choices else self.survey.exact

    @cached_property
    def _sizes(self) -> ElementSizes:
        return ElementSizes(self.survey, self._exact, FORMATS[self.dtype])

    def _is_real(self, name: str) -> bool:
        return is_float(numbers(self._exact[name]).dtype)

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
