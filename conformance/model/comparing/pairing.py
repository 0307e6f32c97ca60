"""Evaluates and aligns the two models on each set of inputs."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace

from conformance.core.dtypes import is_float, rounded, widened
from conformance.core.values import is_narrow
from conformance.model.comparing import gaps, interfaces, partings, tables
from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.losses import finite
from conformance.model.comparing.lowering import in_reals
from conformance.model.comparing.original import OriginalValues
from conformance.model.comparing.pair import Pair
from conformance.model.comparing.trial import Trial
from conformance.model.comparing.weights import Restored
from conformance.model.graph.graph import Graph
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.inputs import taking
from conformance.model.layers import tracing
from conformance.model.layers.running import Runner
from conformance.model.simulation.machine import Machine
from reference.numerics import FORMATS, Array

# A changed limit shows only on large values, and a changed epsilon on small ones.
_SCALES = {"×16": 16, "÷64": 1 / 64}
_FEWEST_SCALED = 8  # Elements. A smaller input may hold settings, such as sizes.
_FINEST = 2.0**-46  # For float64, in which we evaluate ourselves.


@dataclass(frozen=True)
class Pairing:
    original: Graph
    machine: Machine
    tell: Callable[[str], None]
    _restored: dict[Hashable, Restored] = field(default_factory=dict)

    def tried(self, runner: Runner) -> Trial:
        pair, label = self._pair(runner), runner.model.label
        if unanswered := [*gaps.unanswered(pair)]:
            return Trial(runner, label, Alignment(pair), gaps=unanswered)
        alignment, changes = partings.aligned(pair, self.tell)
        changes += tables.changes_in_unread_rows(alignment)
        doubts = [gaps.doubt_of(each, alignment) for each in changes]
        sure = [each for each, why in zip(changes, doubts, strict=True) if not why]
        unchecked = filter(None, doubts) if changes else gaps.hidden_by_choices(alignment)
        return Trial(runner, label, alignment, sure, [*unchecked])

    def on_other_scales(self, first: Trial) -> list[Trial]:
        """Those on which the original still gives finite results. Masks and other whole numbers stay."""
        model, found = first.runner.model, []
        reals = {name: array for name, array in model.inputs.items() if _may_be_scaled(array)}
        for mark, scale in _SCALES.items() if reals else ():
            scaled = {name: rounded(widened(a) * scale, a.dtype.name) for name, a in reals.items()}
            other = replace(model, inputs={**model.inputs, **scaled}, label=f"{model.label} {mark}")
            trial = self.tried(replace(first.runner, model=other))
            if trial.has_answers and all(
                finite(a).all() for a in trial.ideal_yardstick.true.values()
            ):
                found.append(trial)
        return found

    def _pair(self, runner: Runner) -> Pair:
        """Inputs that lead through the same nodes share the work on the graphs."""
        model = runner.model
        inputs = interfaces.cast_for(self.original, model.inputs)
        original = replace(model, graph=taking(self.original, inputs), inputs=inputs)
        both = [tracing.unrolled(replace(runner, model=m), None).model for m in (original, model)]
        if (key := tuple(map(_steps_of, both))) not in self._restored:
            self.tell("reading the two models")
            self._restored[key] = Restored(*map(in_reals, both))
        self.tell("evaluating the original")
        true = OriginalValues.of(self._restored[key].original, _wide(inputs), self.machine)
        is_double = model.main_dtype == original.main_dtype == "float64"
        u = _FINEST if is_double else FORMATS["float32"].u
        return Pair(true, self._restored[key], _wide(model.inputs), self.machine, u)


def _steps_of(model: ModelWithInputs) -> Hashable:
    return tuple(model.inputs), tuple(place.address for place in model.graph.unrolling.places)


def _wide(inputs: Mapping[str, Array]) -> dict[str, Array]:
    return {name: a if is_narrow(a.dtype) else widened(a) for name, a in inputs.items()}


def _may_be_scaled(array: Array) -> bool:
    is_large = is_float(array.dtype) and array.size >= _FEWEST_SCALED
    return is_large and bool((widened(array) % 1 > 0).any())
