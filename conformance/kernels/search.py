"""Which inputs a kernel meets. They depend on the seed, the arguments and what it declines."""

import itertools
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace

import numpy as np

from conformance.core.layouts import LAYOUTS
from conformance.core.op import Sizes
from conformance.inputs import around
from conformance.kernels import special
from conformance.kernels.costs import Costs
from conformance.kernels.drawing import Undrawn
from conformance.kernels.lengths import snapped
from conformance.kernels.recipes import EXAMPLES, NORMAL, POSITIVE, InputMaker, Recipe
from conformance.kernels.trials import Trial, Trials

_ROUNDS = 8  # Through the kinds of values. The first is always finished.
_FURTHER_WORK = 60_000_000  # For the others together: a few seconds.
_SMALL = around.MOST_ELEMENTS // 32  # In one step of the formula.
_MULTIPLES = (2, 3, 8, 32)
_LISTED_LENGTHS = 16  # Of those that a caller allows an axis, so many are tried.
_IDLE_ROUNDS = 2  # In a row without an input, after which no more are expected.

Tried = tuple[Recipe, Trial]
Choices = Iterable[Recipe]  # For one purpose. Each stands in for the last, until one is judged.


class NotDrawn(Trial):
    """A function of the caller's gave nothing, so its case only stands in for one."""


class InputSearch:
    _share_of_work = 1.0

    def __init__(self, trials: Trials, costs: Costs) -> None:
        self._trials, self._costs, self._own = trials, costs, costs.own
        options, self._count = trials.options, 1  # The examples are the first input.
        rng = np.random.default_rng(options.seed)
        self._maker = InputMaker(trials.example.inputs, trials.written, costs, rng, options)

    def tried(self) -> Iterator[Tried]:
        taken = yield from self.until_one_is_judged()
        base = taken[0].sizes if taken else snapped(self._costs.allowed, self._ladder()[0])
        purposes, cases = self._first_purposes(base), self._trials.options.cases
        if cases:  # However few there are, each purpose should have its share.
            purposes = [filter(None, itertools.chain(*itertools.zip_longest(*purposes)))]
        planned = iter([each for purpose in purposes for each in purpose])
        for choices in itertools.islice(planned, cases and cases // 2):
            yield from self._until_judged(choices)
        if taken and not self._has_enough:
            yield from itertools.islice(self._special(*taken), cases and cases // 4)
        for choices in planned:
            yield from self._until_judged(choices)
        yield from self._up_to_the_count(base) if cases else self._up_to_the_work(base)

    def until_one_is_judged(self) -> Generator[Tried, None, Tried | None]:
        recipes = (Recipe(kind, sizes) for sizes in self._ladder() for kind in (NORMAL, EXAMPLES))
        return self._until_judged(recipes)

    def _first_purposes(self, base: Sizes) -> list[Iterator[Choices]]:
        return [
            self._layouts(base),
            self._every_kind(0, base),
            self._long_axes(0),
            self._multiples(base),
            self._allowed_lengths(base),
        ]

    def _special(self, recipe: Recipe, plain: Trial) -> Iterator[Tried]:
        """They change a few values of an input, which what was drawn from those would not follow."""
        if self._trials.options.draws.reads_others:
            return
        for kind, trial in special.tried(self._trials, plain.case):
            self._count += trial.status != "outside"
            yield Recipe(kind, recipe.sizes), trial
            if self._has_enough:
                return

    def _up_to_the_work(self, base: Sizes) -> Iterator[Tried]:
        limit = self._trials.work + self._share_of_work * _FURTHER_WORK
        for choices in (each for turn in range(1, _ROUNDS) for each in self._round(turn, base)):
            if self._trials.work > limit:
                return
            yield from self._until_judged(choices)

    def _up_to_the_count(self, base: Sizes) -> Iterator[Tried]:
        turns, idle = itertools.count(1), 0
        while idle < _IDLE_ROUNDS and not self._has_enough:
            before = self._count
            for choices in self._round(next(turns), base):
                yield from self._until_judged(choices)
            idle = idle + 1 if self._count == before else 0

    @property
    def _has_enough(self) -> bool:
        cases = self._trials.options.cases
        return cases is not None and self._count >= cases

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

    def _allowed_lengths(self, base: Sizes) -> Iterator[Choices]:
        """The longest and the shortest that the caller allows, and others between them."""
        for axis, lengths in self._costs.allowed.items():
            places = self._maker.rng.choice(len(lengths), min(len(lengths), _LISTED_LENGTHS), False)
            ends = dict.fromkeys([lengths[-1], lengths[0]], 8 * around.MOST_ELEMENTS)
            most = around.MOST_ELEMENTS * (1 if len(lengths) > _LISTED_LENGTHS else 8)
            between = {lengths[at]: most for at in places if lengths[at] not in ends}
            for length, limit in (ends | between).items():
                others = [dict.fromkeys(base, 2), base]
                sizes = [each | {axis: length} for each in map(dict, others)]
                affordable = [each for each in sizes if self._costs.largest(each) <= limit]
                yield [Recipe(kind, each) for each in affordable for kind in (NORMAL, EXAMPLES)]

    def _round(self, turn: int, base: Sizes) -> Iterator[Choices]:
        yield from self._every_kind(turn, base)
        yield from self._long_axes(turn)

    def _every_kind(self, turn: int, base: Sizes) -> Iterator[Choices]:
        """Every other round is small."""
        maker, costs, own = self._maker, self._costs, self._own
        most = around.MOST_ELEMENTS // 2 if turn % 2 else _SMALL
        for number, kind in enumerate(around.KINDS):
            as_given = number < 2 if turn == 0 else number == turn and costs.largest(own) <= most
            sizes = own if as_given else maker.other_sizes(most)
            multiples = {axis: size * int(maker.rng.integers(1, 5)) for axis, size in base.items()}
            others = [multiples] if costs.largest(multiples) <= around.MOST_ELEMENTS else []
            first = maker.varied(Recipe(kind, sizes)) if turn else Recipe(kind, sizes)
            yield [first, *(Recipe(kind, each) for each in (*others, base))]

    def _long_axes(self, turn: int) -> Iterator[Choices]:
        lengths = [0, 1, *around.LONG]
        for kind in around.LONG_KINDS[turn : turn + 1]:
            recipes = list(self._maker.along_each_axis(kind, lengths))
            if self._trials.options.cases:  # Few may be tried, so each axis is long early on.
                order = [around.LONG[0], 1, around.LONG[-1], 0, *around.LONG[1:-1]]
                recipes = [each for n in order for each in self._maker.along_each_axis(kind, [n])]
            yield from ([recipe] for recipe, _ in itertools.groupby(map(self._allowed, recipes)))

    def _allowed(self, recipe: Recipe) -> Recipe:
        return replace(recipe, sizes=snapped(self._costs.allowed, recipe.sizes))

    def _until_judged(self, choices: Choices) -> Generator[Tried, None, Tried | None]:
        seen = []
        for recipe in map(self._allowed, choices):
            if recipe not in seen and not self._has_enough:
                seen.append(recipe)
                trial = self._trial(recipe)
                self._count += trial.status != "outside"
                yield recipe, trial
                if trial.status == "judged":
                    return recipe, trial
        return None

    def _trial(self, recipe: Recipe) -> Trial:
        example = self._trials.example
        trial = Trial(example, "outside", "the formula fails")
        try:
            for made in self._maker.candidates(recipe):
                case = replace(example, inputs=made.inputs, layouts=made.layouts)
                if (trial := self._trials.run(case)).status != "outside":
                    break
        except Undrawn as error:
            return NotDrawn(example, "outside", str(error))
        return trial
