"""The trials of a backward pass, and the search for an input and a cotangent on which it is wrong."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.core.case import Case
from conformance.core.layouts import LAYOUTS, Operands, fits
from conformance.core.op import Sizes
from conformance.core.outcome import Outcome
from conformance.inputs import around
from conformance.kernels.controls import KernelCheck
from conformance.kernels.costs import Costs
from conformance.kernels.drawing import Undrawn
from conformance.kernels.expectation import Expected
from conformance.kernels.gradients import BackwardPass, GradientFormula
from conformance.kernels.kinks import with_the_formulas_choices
from conformance.kernels.options import COTANGENT
from conformance.kernels.recipes import EXAMPLES, NORMAL, POSITIVE, InputMaker, Recipe, in_layouts
from conformance.kernels.reply import too_wide
from conformance.kernels.search import Choices, InputSearch, Tried
from conformance.kernels.spec import spec_of
from conformance.kernels.trials import Trial, Trials
from conformance.ledger.matching import Ledger
from conformance.search.judged import JudgedCase
from reference.numerics import Array

Seen = Sequence[
    tuple[Sizes, Sequence[tuple[int, ...]]]
]  # Lengths, with the outputs' shapes at them.
_CONSTANT = "one constant"
# An infinite cotangent has no one right gradient: a mask gives 0 for it, and a product NaN.
_COTANGENT_KINDS = [kind for kind in around.KINDS if kind not in (NORMAL, "masked values")]


class GradientTrials(Trials):
    formula: GradientFormula

    @staticmethod
    def planned(check: KernelCheck, plan: BackwardPass, seen: Seen) -> "GradientTrials":
        formula, options, cotangents = (
            GradientFormula(check.formula, plan),
            check.options,
            plan.cotangents,
        )
        patterns = [each.axes for each in check.example.op.inputs.values()]
        patterns += [_pattern(seen, c.output, c.example.ndim) for c in cotangents.values()]
        example = replace(check.example, op=spec_of(formula, patterns), inputs=formula.arrays())
        scratch = (*options.scratch, *(cotangents if COTANGENT in options.scratch else ()))
        layouts = dict.fromkeys(cotangents, options.layouts.get(COTANGENT, LAYOUTS))
        options = replace(
            options, finite=True, scratch=scratch, layouts={**options.layouts, **layouts}
        )
        return GradientTrials.of(check.kernel, formula, example, options)

    @property
    def name(self) -> str:
        return f"the backward pass of {super().name}"

    def _judged(self, case: Case, expected: Expected, outcome: Outcome) -> Trial:
        trial = super()._judged(case, expected, outcome)
        if trial.status != "wrong" or not trial.judged or outcome.fault:
            return trial
        judged, truth = trial.judged, trial.judged.truth
        outcome = replace(judged.outcome, outputs=with_the_formulas_choices(self.formula, judged))
        judged = JudgedCase.of(truth, outcome, Ledger())
        if not judged.parts:
            why = too_wide(truth)
            return Trial(case, "weak" if why else "judged", why, judged)
        wrong = {truth.names.get(each.output) for each, _ in judged.parts if each.mask is not None}
        if absent := sorted(self.formula.absent & wrong):
            said = f"{absent[0]} is None. If it should have none, let its example not require one"
            judged = JudgedCase.of(truth, Outcome(fault="missing", message=said), Ledger())
        return replace(trial, judged=judged)


def _pattern(seen: Seen, output: int, rank: int) -> str:
    """An axis of a cotangent has the name of an axis whose length it always had."""

    def is_always(axis: str, place: int) -> bool:
        return all(shapes[output][place : place + 1] == (sizes[axis],) for sizes, shapes in seen)

    axes = list(seen[0][0]) if seen else []
    return " ".join(next((a for a in axes if is_always(a, place)), "_") for place in range(rank))


@dataclass(frozen=True)
class _WithCotangents(InputMaker):
    formula: GradientFormula = field(kw_only=True)
    cotangents: Mapping[str, Array] = field(kw_only=True)

    def candidates(self, recipe: Recipe) -> Iterator[Operands]:
        own = {k: v for k, v in recipe.layouts.items() if k not in self.cotangents}
        for made in super().candidates(replace(recipe, layouts=own)):
            with contextlib.suppress(Undrawn):
                shapes = self.formula.cotangent_shapes(made.inputs)
                drawn = around.drawn(
                    self.rng, self.cotangents, shapes, recipe.cotangent or NORMAL, False
                )
                yield in_layouts({**made.inputs, **drawn}, recipe.layouts)

    def varied(self, recipe: Recipe) -> Recipe:
        is_hard = self.rng.random() < 0.3
        kind = str(self.rng.choice(_COTANGENT_KINDS)) if is_hard else ""
        return replace(super().varied(recipe), cotangent=kind)


class GradientSearch(InputSearch):
    _share_of_work = 0.25  # Its first round is twice as long, and each input costs more.

    def __init__(self, trials: GradientTrials, costs: Costs, written: Sequence[str]) -> None:
        super().__init__(trials, costs)
        arrays, options = dict(trials.example.inputs), trials.options
        self._cotangents = {name: arrays.pop(name) for name in trials.formula.plan.cotangents}
        self._maker = _WithCotangents(
            arrays,
            written,
            costs,
            np.random.default_rng([options.seed, 1]),
            options,
            formula=trials.formula,
            cotangents=self._cotangents,
        )

    def _first_purposes(self, base: Sizes) -> list[Iterator[Choices]]:
        return [self._hard_cotangents(base), *super()._first_purposes(base)]

    def _special(self, recipe: Recipe, plain: Trial) -> Iterator[Tried]:
        """What NaN does to a gradient is not settled, and low scores are for the forward pass."""
        return iter(())

    def _hard_cotangents(self, base: Sizes) -> Iterator[Choices]:
        kinds = (NORMAL, EXAMPLES, POSITIVE)
        for name, example in self._cotangents.items():
            for layout in (
                each for each in LAYOUTS[::-1] if each in self._maker.options.layouts[name]
            ):
                if example.ndim and (layout == "broadcast" or fits(layout, example)):
                    yield [Recipe(kind, base, {name: layout}) for kind in kinds]
                if example.ndim > 1 and layout == "broadcast":  # As from a sum of the result.
                    yield [
                        Recipe(kind, base, {name: layout}, cotangent=_CONSTANT) for kind in kinds
                    ]
        for cotangent in _COTANGENT_KINDS:
            yield [Recipe(kind, base, cotangent=cotangent) for kind in kinds]
