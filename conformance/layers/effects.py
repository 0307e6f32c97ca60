"""How far a deviation moves the model's outputs, and how far honest rounding does.

The exact model is evaluated with what a layer got wrong added to that layer's output. With every
deviation added, what is left between it and the runtime is honest rounding.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.core.dtypes import is_float, widened
from conformance.layers.distance import distance
from conformance.layers.survey import ACTUAL, EXACT, TRUE, Seen, Survey
from reference.bounds import FORMATS, Array

Tensors = Mapping[str, Array]
_TIMES_ROUNDING = 2  # Two draws of the same rounding noise differ by as much.
_LEAST_ROUNDINGS = 4
_MOST_ALONE = 16  # Each takes a pass through the model.
_SHAKES, _TIMES_SHAKEN = 3, 4


@dataclass(frozen=True)
class Effect:
    moved: float
    rounding: float
    together: bool = False

    @property
    def matters(self) -> bool:
        return self.moved > _TIMES_ROUNDING * self.rounding


@dataclass(frozen=True)
class Effects:
    survey: Survey

    def of_each(self) -> dict[Seen, Effect]:
        """Of each deviation that has values. Those that matter only all together are each given that."""
        every = sorted(self._deviating, key=self._own_size, reverse=True)
        if not every:
            return {}
        joint = self._effect(self._with_all, together=len(every) > 1)
        if len(every) == 1 or not joint.matters:
            return dict.fromkeys(every, joint)
        found = {each: self._effect(self._with([each])) for each in every[:_MOST_ALONE]}
        if rest := every[_MOST_ALONE:]:
            found |= dict.fromkeys(rest, self._effect(self._with(rest), together=len(rest) > 1))
        return (
            found if any(each.matters for each in found.values()) else dict.fromkeys(every, joint)
        )

    def is_rounding(self, name: str, apart: float) -> bool:
        """Whether two honest evaluations may lie so far apart in this output."""
        if apart <= _TIMES_SHAKEN * self._rounding.get(name, 0):
            return True
        return apart <= _TIMES_SHAKEN * self._shaken.get(name, 0)

    @cached_property
    def exact(self) -> Tensors:
        survey = self.survey
        if all((EXACT, name) in survey.kept for name in survey.watched):
            return {name: survey.kept[EXACT, name] for name in survey.watched}
        return self._with([])

    @cached_property
    def _deviating(self) -> list[Seen]:
        kept = self.survey.kept
        return [
            each
            for each in self.survey.deviating
            if all(
                kept[ACTUAL, name].shape == kept[TRUE, name].shape for name in each.layer.outputs
            )
            and each.judged.symptom != "dtype"
        ]

    @cached_property
    def _with_all(self) -> Tensors:
        return self._with(self._deviating) if self._deviating else self.exact

    @cached_property
    def _rounding(self) -> dict[str, float]:
        found = {}
        for name, array in self._with_all.items():
            actual = self.survey.kept[ACTUAL, name]
            form = FORMATS.get(actual.dtype.name)
            found[name] = max(distance(actual, array), _LEAST_ROUNDINGS * form.u) if form else 0
        return found

    @cached_property
    def _shaken(self) -> dict[str, float]:
        """One run's rounding can be small by luck, so this moves each layer as far as it likely may be."""
        rng, roughness = (
            np.random.default_rng(0),
            {s.layer.last: s.judged.roughness for s in self.survey.seen},
        )

        def shake(at: int, name: str, array: Array) -> Array:
            if not (roughness.get(at) and is_float(array.dtype)):
                return array
            return array * (1 + roughness[at] * rng.standard_normal(array.shape))

        runs = [evaluated(self.survey, shake) for _ in range(_SHAKES)]
        reals = [name for name, array in self.exact.items() if is_float(array.dtype)]
        return {
            n: max(distance(run.get(n, self.exact[n]), self.exact[n]) for run in runs)
            for n in reals
        }

    def _own_size(self, seen: Seen) -> float:
        kept = self.survey.kept
        return max(distance(kept[ACTUAL, name], kept[TRUE, name]) for name in seen.layer.outputs)

    def _with(self, deviating: Sequence[Seen]) -> Tensors:
        kept, names = self.survey.kept, {name for each in deviating for name in each.layer.outputs}

        def deviate(at: int, name: str, array: Array) -> Array:
            if name not in names or array.shape != (actual := widened(kept[ACTUAL, name])).shape:
                return array
            true = widened(kept[TRUE, name])
            if not is_float(array.dtype):
                return np.where(actual == true, array, actual)
            return np.where(np.isfinite(actual - true), array + (actual - true), actual)

        return evaluated(self.survey, deviate)

    def _effect(self, changed: Tensors, together: bool = False) -> Effect:
        """In the output where it stands out most. One that can no longer be worked out has moved."""
        found = [
            Effect(
                distance(changed[name], array) if name in changed else 1,
                self._rounding.get(name, 0),
                together,
            )
            for name, array in self.exact.items()
        ]
        return max(
            found, key=lambda each: (each.matters, each.moved), default=Effect(1, 0, together)
        )


@np.errstate(all="ignore")
def evaluated(survey: Survey, change: Callable[[int, str, Array], Array]) -> Tensors:
    """The watched tensors of the exact model, with a `change` to what each node gives."""
    found: dict[str, Array] = {}
    for at, outputs in survey.walk():
        outputs |= {name: change(at, name, array) for name, array in outputs.items()}
        found |= {name: array for name, array in outputs.items() if name in survey.watched}
    return found
