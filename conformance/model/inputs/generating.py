"""Draws a model's inputs, and draws again in other ways those that leave nothing to judge."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from conformance.frontends.onnx.evaluation import holds_reals
from conformance.model.graph.graph import Graph
from conformance.model.inputs import memory
from conformance.model.inputs.decoders import PAST, batches_one_token, with_branch_taken
from conformance.model.inputs.distributions import Distribution, distributions_for, vocabulary
from conformance.model.inputs.kinds import element_dtype, element_of, kind_of
from conformance.model.inputs.other_sizes import OpenAxes, Sizes
from conformance.model.inputs.resizing import resizings
from conformance.model.inputs.shapes import Sizing, sizing_of
from conformance.model.inputs.trial import Failure, InputTrial, tried
from conformance.model.inputs.uses import Uses
from reference.numerics import Array

Choice = dict[str, int]  # For each input, the number of its distribution.
_SEQUENCE_LENGTH = 3
_MOST_KEYS = 64
# The search may take this many elements, or so many times the first trial's if that is more.
_LEAST_WORK, _TRIALS = 20_000_000, 4
_MOST_SIZINGS = (
    24  # For one node. Each reads the weights before it again, which is not counted as work.
)


def generated_inputs(
    graph: Graph, options: Sequence[str], seed: int, memory_limit: float = math.inf
) -> dict[str, Any]:
    """The best draw that was found. `options` are those of `--shape`, and the limit is in GB."""
    return drawing_for(graph, options, seed, memory_limit).inputs


def drawing_for(graph: Graph, options: Sequence[str], seed: int, memory_limit: float) -> "Drawing":
    sizing = sizing_of(uses := Uses(graph), options)
    types = memory.types_that_fit(graph, sizing.shapes, memory_limit)
    if sizing.parts:
        uses = Uses(with_branch_taken(graph, has_past=sizing.sizes[PAST] > 0))
    draws, trial = _best_sizes(_Draws(uses, sizing, types, seed))
    if draws.sizing is not sizing:
        memory.types_that_fit(graph, draws.sizing.shapes, memory_limit)
    return Drawing(draws, *_best_choice(draws, trial), memory_limit)


@dataclass(frozen=True)
class _Draws:
    uses: Uses
    sizing: Sizing
    types: Mapping[str, onnx.ValueInfoProto]
    seed: int

    @property
    def graph(self) -> Graph:
        return self.uses.graph

    @cached_property
    def distributions(self) -> dict[str, list[Distribution]]:
        names = self.graph.inputs
        return {name: distributions_for(self.uses, name, self.sizing, self.types) for name in names}

    @property
    def first_choice(self) -> Choice:
        return dict.fromkeys(self.graph.inputs, 0)

    def first_trial(self, until_failure: bool) -> InputTrial:
        return tried(self.graph, self.inputs(self.first_choice), until_failure=until_failure)

    def work(self, trial: InputTrial) -> int:
        """With that of drawing."""
        return trial.work + sum(map(math.prod, self.sizing.shapes.values()))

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
            drawn = self.distributions[name][number](rng, self.sizing.shapes[name])
            return _cast(drawn, element_dtype(self.graph.inputs[name]))

        def element() -> Any:
            return self._value(name, element_of(declared), number, rng)

        if kind == "map":
            return {key: element().item() for key in self._keys(name, declared)}
        return element() if kind == "optional" else [element() for _ in range(_SEQUENCE_LENGTH)]

    def _keys(self, name: str, declared: onnx.TypeProto) -> Sequence[str | int]:
        kind = str if declared.map_type.key_type == onnx.TensorProto.STRING else int
        known = [key for key in vocabulary(self.uses, name) if isinstance(key, kind)]
        return known[:_MOST_KEYS] or [kind(key) for key in range(_SEQUENCE_LENGTH)]


@dataclass(frozen=True)
class Drawing:
    """The best way that was found to draw a model's inputs, with its `trial` at the first sizes."""

    _draws: _Draws
    _choice: Choice
    trial: InputTrial
    _memory_limit: float

    @property
    def graph(self) -> Graph:
        """Of a merged decoder, only the branch that these inputs take."""
        return self._draws.graph

    @property
    def inputs(self) -> dict[str, Any]:
        return self._draws.inputs(self._choice)

    @cached_property
    def axes(self) -> OpenAxes:
        draws = self._draws
        return OpenAxes(draws.sizing, draws.work(self.trial), batches_one_token(draws.uses))

    def at(self, sizes: Sizes) -> dict[str, Any]:
        """Drawn in the same way. Raises `UsageError` if they are too large."""
        sizing = self.axes.at(sizes)
        types = memory.types_that_fit(self.graph, sizing.shapes, self._memory_limit)
        draws = replace(self._draws, sizing=sizing, types=types)
        # Distributions of lengths come first, and equal sizes have only one.
        lost = {
            n: len(own) - len(draws.distributions[n])
            for n, own in self._draws.distributions.items()
        }
        return draws.inputs({n: at and max(at - lost[n], 0) for n, at in self._choice.items()})


def _cast(drawn: Array, dtype: np.dtype[Any]) -> Array:
    if holds_reals(dtype) and dtype.itemsize == 1:  # Past its range, such a type may have only NaN.
        limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
        signed = drawn if float(limits.min) < 0 else np.abs(drawn)
        drawn = np.clip(signed, float(limits.min), float(limits.max))
    return np.asarray(drawn).astype(dtype, order="C")


def _best_sizes(draws: _Draws) -> tuple[_Draws, InputTrial]:
    """Takes any sizes on which the graph gets further, until no node fails. With their whole trial."""
    best = draws.first_trial(until_failure=True)
    while best.failure and (further := _further(draws, best.failure, draws.work(best))):
        draws, best = further
    return draws, draws.first_trial(until_failure=False) if best.failure else best


def _further(draws: _Draws, failure: Failure, work: int) -> tuple[_Draws, InputTrial] | None:
    seen, work_left = [draws.sizing.shapes], max(_LEAST_WORK, _TRIALS * work)
    for sizing in resizings(draws.uses, draws.sizing, failure):
        if sizing.shapes in seen:
            continue
        seen.append(sizing.shapes)
        other = replace(draws, sizing=sizing)
        trial = other.first_trial(until_failure=True)
        if not trial.failure or trial.failure.at > failure.at:
            return other, trial
        work_left -= other.work(trial)
        if work_left <= 0 or len(seen) > _MOST_SIZINGS:
            break
    return None


def _best_choice(draws: _Draws, best: InputTrial) -> tuple[Choice, InputTrial]:
    """Takes any change that does less harm, until none is left. Only the seed decides, never a clock."""
    seen = [choice := draws.first_choice]
    work_left = max(_LEAST_WORK, _TRIALS * best.work)
    while work_left > 0:
        other = next((each for each in _changes(draws, choice, best) if each not in seen), None)
        if other is None:
            break
        seen.append(other)
        trial = tried(draws.graph, draws.inputs(other), best)
        work_left -= draws.work(trial)
        if trial.harms < best.harms:
            choice, best = other, trial
    return choice, best


def _changes(draws: _Draws, choice: Choice, trial: InputTrial) -> Iterator[Choice]:
    """Each suspect by itself, and then all together, as the root of a product needs."""
    for suspects in trial.suspects:
        counts = {name: len(each) for name, each in draws.distributions.items() if name in suspects}
        for number in range(max(counts.values())):
            names = [name for name, count in counts.items() if number < count]
            yield from (choice | {name: number} for name in names)
            yield choice | dict.fromkeys(names, number)
