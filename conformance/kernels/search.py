"""Which inputs a kernel meets. They depend on the seed, the arguments and what it declines."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace

import numpy as np

from conformance.core.layouts import LAYOUTS
from conformance.core.op import Sizes
from conformance.inputs import around
from conformance.kernels.costs import Costs
from conformance.kernels.recipes import EXAMPLES, NORMAL, POSITIVE, InputMaker, Recipe
from conformance.kernels.trials import Trial, Trials

_ROUNDS = 8  # Through the kinds of values. The first is always finished.
_FURTHER_WORK = 60_000_000  # For the others together: a few seconds.
_SMALL = around.MOST_ELEMENTS // 32  # In one step of the formula.
_MULTIPLES = (2, 3, 8, 32)

Tried = tuple[Recipe, Trial]
Choices = Iterable[Recipe]  # For one purpose. Each stands in for the last, until one is judged.


class InputSearch:
    def __init__(self, trials: Trials, seed: int) -> None:
        self._trials = trials
        self._costs = Costs.of(trials.formula, trials.example.variant().inputs)
        self._own, rng = self._costs.own, np.random.default_rng(seed)
        self._maker = InputMaker(trials.example.inputs, trials.written, self._costs, rng)

    def tried(self) -> Iterator[Tried]:
        ladder = self._ladder()
        taken = yield from self._until_judged(
            Recipe(kind, sizes) for sizes in ladder for kind in (NORMAL, EXAMPLES)
        )
        base = taken.sizes if taken else ladder[0]
        for choices in (*self._layouts(base), *self._round(0, base), *self._multiples(base)):
            yield from self._until_judged(choices)
        limit = self._trials.work + _FURTHER_WORK
        for choices in (each for turn in range(1, _ROUNDS) for each in self._round(turn, base)):
            if self._trials.work > limit:
                return
            yield from self._until_judged(choices)

    def _ladder(self) -> list[Sizes]:
        """Sizes like the examples', from small ones up. The first that the kernel takes is the base:
        what is declined at other sizes is tried there. An axis of 1 would hide a layout.
        """
        limits = (_SMALL, 8 * _SMALL, 64 * _SMALL)
        rungs = [self._costs.within(self._own, most, aligned=True) for most in limits]
        return [
            {axis: 3 if size < 2 else size for axis, size in rungs[0].items()},
            *rungs,
            self._own,
        ]

    def _layouts(self, base: Sizes) -> Iterator[Choices]:
        """Each on one input at a time, and on all, for a kernel that needs their strides alike."""
        for layout in LAYOUTS:
            names = [name for name in self._maker.examples if self._maker.may_have(name, layout)]
            for group in [*([name] for name in names), *([names] if names[1:] else [])]:
                layouts = dict.fromkeys(group, layout)
                yield [Recipe(kind, base, layouts) for kind in (NORMAL, EXAMPLES, POSITIVE)]

    def _multiples(self, base: Sizes) -> Iterator[Choices]:
        """Other lengths of each axis that keep its alignment, for a kernel that takes only those."""
        for axis, size in base.items():
            always = [(size + 1) // 2, 2 * size]
            longer = [(size * times, around.MOST_ELEMENTS) for times in _MULTIPLES]
            longer += [(self._own[axis] * times, 8 * around.MOST_ELEMENTS) for times in (1, 2)]
            affordable = [n for n, most in longer if self._costs.largest({**base, axis: n}) <= most]
            for length in sorted({*always, *affordable} - {size}):
                yield [Recipe(kind, {**base, axis: length}) for kind in (NORMAL, EXAMPLES)]
        if len(base) > 1:  # It may need two axes to be equal.
            yield [Recipe(NORMAL, {axis: 2 * size for axis, size in base.items()})]

    def _round(self, turn: int, base: Sizes) -> Iterator[Choices]:
        """Every kind of values, and then each axis long. Every other round is small."""
        maker, costs, own = self._maker, self._costs, self._own
        most = around.MOST_ELEMENTS // 2 if turn % 2 else _SMALL
        for number, kind in enumerate(around.KINDS):
            as_given = number < 2 if turn == 0 else number == turn and costs.largest(own) <= most
            sizes = own if as_given else maker.other_sizes(most)
            multiples = {axis: size * int(maker.rng.integers(1, 5)) for axis, size in base.items()}
            others = [multiples] if costs.largest(multiples) <= around.MOST_ELEMENTS else []
            first = maker.varied(Recipe(kind, sizes)) if turn else Recipe(kind, sizes)
            yield [first, *(Recipe(kind, each) for each in (*others, base))]
        if turn < len(around.LONG_KINDS):
            for recipe in maker.along_each_axis(around.LONG_KINDS[turn], (0, 1, *around.LONG)):
                yield [recipe]

    def _until_judged(self, choices: Choices) -> Generator[Tried, None, Recipe | None]:
        seen = []
        for recipe in choices:
            if recipe not in seen:
                seen.append(recipe)
                yield recipe, (trial := self._trial(recipe))
                if trial.status == "judged":
                    return recipe
        return None

    def _trial(self, recipe: Recipe) -> Trial:
        for made in self._maker.candidates(recipe):
            case = replace(self._trials.example, inputs=made.inputs, layouts=made.layouts)
            if (trial := self._trials.run(case)).status != "outside":
                break
        return trial
