"""How far honest rounding moves each element of a model's result.

Bounds that are carried from layer to layer soon accept anything. So the exact model is evaluated a few
times, with each layer's result shaken by that layer's own likely error. Only how the errors travel is
sampled, from a fixed seed. Through a node that has no reference, they travel on the runtime itself.
"""

import zlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from conformance.core.dtypes import is_float, rounded
from conformance.core.values import flattened, is_ordinary
from conformance.model.layers.distance import gaps, numbers, pooled
from conformance.model.layers.survey import ACTUAL, LIKELY, Survey, Tensors
from reference.numerics import FORMATS, Array

MOST_RUNS = 8
_STRENGTH = 4  # Shaken harder than rounding does, a run crosses the ties and corners that are near.
_OPAQUE_ROUNDINGS = 16  # Of its largest value: allowed to a node whose error nobody has derived.
_FOLDED = {"Add", "Sub", "Mul", "Div"}  # A constant of these may have been worked out from others.


@dataclass
class RoundingSpread:
    """`ties` are the nodes that chose differently in some run."""

    survey: Survey
    runs: int = 0
    ties: set[int] = field(default_factory=set)
    _squares: dict[str, Array] = field(default_factory=dict)
    _pooled: dict[str, Array] = field(default_factory=dict)

    def of(self, name: str, runs: int = MOST_RUNS) -> Array | None:
        """The likely error of a watched tensor, from at least so many runs. It is infinite where a run
        changed what is no real number, and None if one changed the shape.
        """
        while self.runs < runs:
            self._add_run()
        if name not in self._pooled and name in self._squares:
            found = np.sqrt(self._squares[name] / self.runs) / _STRENGTH
            if is_float((values := numbers(self._still[0][name])).dtype):
                found = pooled(np.fmax(found, one_rounding(self.survey, name, values)))
            self._pooled[name] = found
        return self._pooled.get(name)

    @cached_property
    def _still(self) -> tuple[Tensors, dict[int, int]]:
        if self.survey.opaque or self.survey.choices or self._has_choices:
            return _ShakenWalk(self.survey, None).result()
        return self.survey.exact, {}

    @property
    def _has_choices(self) -> bool:
        writers, dtypes = self.survey.model.graph.writers, self.survey.dtypes
        return any(
            self.survey.is_choice(writers[name], np.empty(0, dtypes[name]))
            for name in dtypes.keys() & writers.keys()
        )

    @np.errstate(all="ignore")
    def _add_run(self) -> None:
        still, chosen = self._still
        shaken, choices = _ShakenWalk(self.survey, np.random.default_rng(self.runs)).result()
        self.ties |= {at for at in chosen if choices.get(at) != chosen[at]}
        before, self._squares = self._squares, {}
        for name in still.keys() & shaken.keys() & (before if self.runs else still).keys():
            first, second = numbers(shaken[name]), numbers(still[name])
            if first.shape == second.shape:
                self._squares[name] = before.get(name, 0) + gaps(first, second) ** 2
        self.runs, self._pooled = self.runs + 1, {}


def one_rounding(survey: Survey, name: str, values: Array) -> Array:
    """Of a watched tensor, in the dtype that the runtime gave it."""
    form = FORMATS.get(flattened(survey.kept[ACTUAL, name]).dtype.name, FORMATS["float32"])
    return form.u * np.nan_to_num(np.abs(values), nan=0, posinf=0)


@dataclass
class _ShakenWalk:
    """One walk. Without a generator, nothing is shaken."""

    survey: Survey
    rng: np.random.Generator | None
    _choices: dict[int, int] = field(default_factory=dict)
    _live: dict[str, Array] = field(default_factory=dict)

    def result(self) -> tuple[Tensors, dict[int, int]]:
        """With a digest of what each node chose."""
        self._live |= self.survey.model.inputs
        return self.survey.evaluated(self._changed, self._read), self._choices

    @cached_property
    def _needed(self) -> set[str]:
        return {name for layer in self.survey.opaque.values() for name in layer.inputs}

    def _changed(self, at: int, name: str, array: Array) -> Array:
        survey = self.survey
        if name in survey.opaque:
            array = self._on_the_runtime(name, array)
            if array.dtype.name in FORMATS:
                array = numbers(array)
                largest = np.abs(array).max(where=np.isfinite(array), initial=0)
                u = FORMATS[survey.dtypes[name].name].u
                array = self._roughened(array, _OPAQUE_ROUNDINGS * u * largest)
        elif (LIKELY, name) in survey.kept and is_float(array.dtype):
            array = self._shaken(array, survey.kept[LIKELY, name])
        if name in self._needed:
            self._live[name] = array
        if survey.is_choice(at, array) and not array.dtype.hasobject:
            self._choices[at] = zlib.crc32(array.tobytes(), self._choices.get(at, 0))
        return array

    def _read(self, at: int, name: str, array: Array) -> Array:
        model = self.survey.model
        is_folded = model.varies[at] and model.graph.nodes[at].op_type in _FOLDED
        if not (
            is_folded and model.is_constant(name) and (form := FORMATS.get(str(model.dtype(name))))
        ):
            return array
        return self._roughened(array := numbers(array), form.u * np.abs(array))

    def _roughened(self, array: Array, by: Array) -> Array:
        """A whole number has not been rounded."""
        return self._shaken(array, np.where(np.isfinite(array) & (array != np.rint(array)), by, 0))

    def _shaken(self, array: Array, likely: Array) -> Array:
        if self.rng is None or likely.shape != array.shape:
            return array
        noise = self.rng.standard_normal(array.shape, np.float32)
        return np.asarray(array + noise * likely * np.float64(_STRENGTH))

    def _on_the_runtime(self, name: str, as_inspected: Array) -> Array:
        layer, dtypes = self.survey.opaque[name], self.survey.dtypes
        if name not in self._live and self._live.keys() >= set(layer.inputs):
            given = {each: self._live[each] for each in layer.inputs}
            given |= {
                n: rounded(a, dtypes[n].name) for n, a in given.items() if is_ordinary(a.dtype)
            }
            outcome = self.survey.runner.part([layer], given)
            self._live |= zip(layer.outputs, outcome.outputs, strict=False)
        return self._live.get(name, as_inspected)
