"""Draws a model's inputs, and draws again in other ways those that leave nothing to judge."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from conformance.frontends.onnx.evaluation import holds_reals
from conformance.model.graph.graph import Graph
from conformance.model.inputs import memory
from conformance.model.inputs.distributions import Distribution, distributions_for, vocabulary
from conformance.model.inputs.kinds import element_dtype, element_of, kind_of
from conformance.model.inputs.shapes import Shape, shapes_of
from conformance.model.inputs.trial import InputTrial, tried
from reference.numerics import Array

Choice = dict[str, int]  # For each input, the number of its distribution.
_SEQUENCE_LENGTH = 3
_MOST_KEYS = 64
# The search may take this many elements, or so many times the first trial's if that is more.
_LEAST_WORK, _TRIALS = 20_000_000, 4


def generated_inputs(
    graph: Graph, options: Sequence[str], seed: int, memory_limit: float = math.inf
) -> dict[str, Any]:
    """The best draw that was found. `options` are those of `--shape`, and the limit is in GB."""
    shapes = shapes_of(graph, options)
    types = memory.types_that_fit(graph, shapes, memory_limit)
    distributions = {name: distributions_for(graph, name, types) for name in shapes}
    draws = _Draws(graph, shapes, distributions, seed)
    return draws.inputs(_best_choice(draws))


@dataclass(frozen=True)
class _Draws:
    graph: Graph
    shapes: Mapping[str, Shape]
    distributions: Mapping[str, Sequence[Distribution]]
    seed: int

    def inputs(self, choice: Choice) -> dict[str, Any]:
        """Each has a generator of its own, so that a change to one leaves the others as they were."""
        return {
            name: self._value(
                name, value.type, choice[name], np.random.default_rng([self.seed, at])
            )
            for at, (name, value) in enumerate(self.graph.inputs.items())
        }

    def _value(
        self, name: str, declared: onnx.TypeProto, number: int, rng: np.random.Generator
    ) -> Any:
        kind = kind_of(declared)
        if kind == "tensor":
            drawn = self.distributions[name][number](rng, self.shapes[name])
            return _cast(drawn, element_dtype(self.graph.inputs[name]))

        def element() -> Any:
            return self._value(name, element_of(declared), number, rng)

        if kind == "map":
            return {key: element().item() for key in self._keys(name, declared)}
        return element() if kind == "optional" else [element() for _ in range(_SEQUENCE_LENGTH)]

    def _keys(self, name: str, declared: onnx.TypeProto) -> Sequence[str | int]:
        kind = str if declared.map_type.key_type == onnx.TensorProto.STRING else int
        known = [key for key in vocabulary(self.graph, name) if isinstance(key, kind)]
        return known[:_MOST_KEYS] or [kind(key) for key in range(_SEQUENCE_LENGTH)]


def _cast(drawn: Array, dtype: np.dtype[Any]) -> Array:
    if holds_reals(dtype) and dtype.itemsize == 1:  # Past its range, such a type may have only NaN.
        limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
        signed = drawn if float(limits.min) < 0 else np.abs(drawn)
        drawn = np.clip(signed, float(limits.min), float(limits.max))
    return np.asarray(drawn).astype(dtype, order="C")


def _best_choice(draws: _Draws) -> Choice:
    """Takes any change that does less harm, until none is left. Only the seed decides, never a clock."""
    choice = dict.fromkeys(draws.distributions, 0)
    best, seen = tried(draws.graph, draws.inputs(choice)), [choice]
    work_left = max(_LEAST_WORK, _TRIALS * best.work)
    while work_left > 0:
        other = next((each for each in _changes(draws, choice, best) if each not in seen), None)
        if other is None:
            break
        seen.append(other)
        trial = tried(draws.graph, draws.inputs(other), best)
        work_left -= trial.work + sum(map(math.prod, draws.shapes.values()))
        if trial.harms < best.harms:
            choice, best = other, trial
    return choice


def _changes(draws: _Draws, choice: Choice, trial: InputTrial) -> Iterator[Choice]:
    """Each suspect by itself, and then all together, as the root of a product needs."""
    for suspects in trial.suspects:
        counts = {name: len(each) for name, each in draws.distributions.items() if name in suspects}
        for number in range(max(counts.values())):
            names = [name for name, count in counts.items() if number < count]
            yield from (choice | {name: number} for name in names)
            yield choice | dict.fromkeys(names, number)
