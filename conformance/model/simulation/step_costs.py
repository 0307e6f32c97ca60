"""Measures the outputs' error with some steps of a conversion taken, and what each step costs alone."""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from conformance.model.graph.graph import Graph
from conformance.model.layers import coverage
from conformance.model.simulation.switching import Owners, Sample

_LOST = 1e3  # An error past this tells no more.
_FAN = 8
# The trials are limited by counted work, and not by a clock, so that a result can be found again.
_MOST_WORK, _WORK_OF_A_STEP, _EXACT_IS_SLOWER = 1.2e12, 4e5, 8
_LEAST_TRIALS, _MOST_TRIALS = 200, 4000


@dataclass
class StepCosts:
    """`operations` are each node's. An error below `negligible` is not split up among its steps. The
    `suspected` steps are taken to lose all, unmeasured.
    """

    samples: Sequence[Sample]
    operations: Mapping[str, int]
    limit: float
    negligible: float
    tell: Callable[[str], None]
    suspected: Collection[Owners] = ()
    _errors: dict[tuple[Sample, frozenset[Owners]], float] = field(default_factory=dict)

    @cached_property
    def steps(self) -> list[Owners]:
        return [*dict.fromkeys(each for sample in self.samples for each in sample.model.switches)]

    def error(self, sample: Sample, on: Iterable[Owners]) -> float:
        if (key := (sample, frozenset(on))) not in self._errors:
            measure = sample.quick_error if self._is_quick else sample.exact_error
            self._errors[key] = min(measure(key[1]), _LOST)
        return self._errors[key]

    def worst_error(self, on: Collection[Owners]) -> float:
        return max(self.error(sample, on) for sample in self.samples)

    def worst_sample_for(self, step: Owners) -> Sample:
        """Of those on which it was measured alone."""
        alone = frozenset([step])
        return max(self.worst_first, key=lambda sample: self._errors.get((sample, alone), 0))

    @cached_property
    def worst_first(self) -> list[Sample]:
        return sorted(self.samples, key=lambda sample: -self.error(sample, self.steps))

    @cached_property
    def alone(self) -> dict[Owners, float]:
        """Further inputs cost few trials, unless they show something new."""
        found = {step: _LOST * (step in self.suspected) for step in self.steps}
        last = self.trials + self.most_trials
        for count, sample in enumerate(self.worst_first):
            # The last inputs must not go without trials.
            own = last - _FAN**2 * min(len(self.samples) - count - 1, 2)
            found |= self._raised(found, sample, self.negligible * (10 if count else 1), own)
        return found

    def _raised(
        self, known: Mapping[Owners, float], sample: Sample, negligible: float, last: int
    ) -> dict[Owners, float]:
        """Steps are measured in groups, and the worst group that is not yet explained is split next."""
        unknown = [at for at, step in enumerate(self.steps) if step not in self.suspected]
        found, waiting = dict[Owners, float](), [(-math.inf, unknown)]
        while waiting and self.trials < last:
            self.tell(f"what each conversion costs, trial {self.trials:,}")
            for group in _split(heapq.heappop(waiting)[1]):
                steps = [self.steps[at] for at in group]
                error = self.error(sample, steps)
                is_new = error > 1.5 * math.hypot(*(known[step] for step in steps))
                each = is_new * error / math.sqrt(len(steps))
                found |= {step: max(known[step], each) for step in steps}
                if is_new and steps[1:] and error > negligible:
                    heapq.heappush(waiting, (-error, group))
        return found

    @property
    def trials(self) -> int:
        return len(self._errors)

    @property
    def most_trials(self) -> int:
        steps = len(self.samples[0].model.steps)
        work = sum(self.operations.values()) + _WORK_OF_A_STEP * steps
        most = _MOST_WORK / work / (1 if self._is_quick else _EXACT_IS_SLOWER)
        return int(min(max(most, _LEAST_TRIALS), _MOST_TRIALS))

    @cached_property
    def _is_quick(self) -> bool:
        """The runtime is a guide only if it gives the true result when nothing is converted."""
        return all(sample.quick_error(frozenset()) <= self.limit / 8 for sample in self.samples)


def operations_of(graph: Graph, shapes: coverage.Shapes, computes: Sequence[bool]) -> Counter[str]:
    """By the name of each node that computes."""
    found = Counter[str]()
    sizes = {name: tuple(weight.dims) for name, weight in graph.weights.items()} | dict(shapes)
    for node in itertools.compress(graph.nodes, computes):
        found[node.name] += coverage.operations(node, sizes)
    return found


def _split(group: list[int]) -> list[list[int]]:
    """Into runs whose length is a power of the fan, so that the last split gives single steps."""
    length = 1
    while length * _FAN < len(group):
        length *= _FAN
    return [group[start : start + length] for start in range(0, len(group), length)]
