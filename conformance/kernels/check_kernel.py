"""Searches for an input on which a user's kernel does not conform to their formula."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from conformance.frontends.aten.tensors import NoRule
from conformance.kernels.backward import GradientSearch, GradientTrials, Seen
from conformance.kernels.backward_plan import other_ways, planned
from conformance.kernels.controls import KernelCheck, check_of
from conformance.kernels.costs import Costs
from conformance.kernels.coverage import KernelCoverage, KernelRecord
from conformance.kernels.failure import message
from conformance.kernels.gradients import BackwardPass
from conformance.kernels.parameters import parameters_of
from conformance.kernels.reply import Conclusion
from conformance.kernels.search import InputSearch, Tried
from conformance.kernels.trials import Trial, Trials

_NOTHING = KernelRecord(0, 0, 0)


class _Wrong(Exception):
    pass


def reply(
    kernel: Callable[..., Any],
    function: Callable[..., Any],
    examples: Sequence[Any],
    said: Mapping[str, Any],
) -> tuple[Conclusion, KernelRecord]:
    """`said` has each keyword of `check_kernel`."""
    with warnings.catch_warnings(action="ignore"):  # About inputs that the user never chose.
        check = check_of(kernel, function, examples, said)
        plan = planned(check, said["backward"], said["cotangents"])
        try:
            return _checked(check, plan)
        except _Wrong as wrong:
            return Conclusion(wrong=str(wrong)), _NOTHING
        except NoRule as error:
            return Conclusion(unchecked=str(error)), _NOTHING


def _checked(check: KernelCheck, plan: BackwardPass | None) -> tuple[Conclusion, KernelRecord]:
    if plan:  # A kernel may take another path when it is to be differentiated.
        flagged = [name for name in plan.wanted if name not in plan.written]
        check = replace(check, formula=check.formula.asking_for(flagged))
    trials = Trials.of(check.kernel, check.formula, check.example, check.options)
    costs = Costs.of(check.formula, check.example.variant().inputs, check.options)
    forward = _searched(trials, InputSearch(trials, costs))
    unchecked, record = [forward.shortfall()], forward.record
    if plan:
        try:
            backward = _backward(check, plan, costs, forward.output_shapes)
        except ValueError as error:
            unchecked.append(f"the backward pass of {trials.name} cannot be judged: {error}")
            unchecked.append("To check the forward pass alone, say backward=False.")
        else:
            unchecked += [backward.shortfall(), _unpaired(check, plan)]
            found = replace(backward.record, gradients=(*plan.wanted, *plan.parameters))
            is_deterministic = record.is_deterministic and found.is_deterministic
            record = replace(record, backward=found, is_deterministic=is_deterministic)
    return Conclusion(unchecked="\n".join(filter(None, unchecked))), record


def _searched(trials: Trials, search: InputSearch) -> KernelCoverage:
    coverage = KernelCoverage(trials)
    with trials.session():
        coverage.add_example(_on_examples(trials))
        for recipe, trial in _unless_wrong(trials, search.tried()):
            coverage.add(recipe, trial)
    return coverage


def _backward(check: KernelCheck, plan: BackwardPass, costs: Costs, seen: Seen) -> KernelCoverage:
    if not plan.cotangents:
        raise ValueError("no result of the formula has a gradient")
    trials = GradientTrials.planned(check, plan, seen)
    coverage = _searched(trials, GradientSearch(trials, costs, plan.written))
    for words, other in other_ways(plan, bool(check.options.scratch)):
        trials = GradientTrials.planned(check, other, seen)
        trials.repeats = None  # The first way has had them.
        search = GradientSearch(trials, costs, plan.written)
        with trials.session():
            if check.options.cases == 1:
                coverage.count(_on_examples(trials, words))
            for _, trial in _unless_wrong(trials, search.until_one_is_judged(), words):
                coverage.count(trial)
    return coverage


def _on_examples(trials: Trials, way: str = "") -> Trial:
    trial = trials.run(trials.example, even_undefined=True)
    _raise_if_wrong(trials, trial, "the examples", way)
    return trial


def _unless_wrong(trials: Trials, tried: Iterable[Tried], way: str = "") -> Iterable[Tried]:
    for recipe, trial in tried:
        _raise_if_wrong(trials, trial, recipe.label, way)
        yield recipe, trial


def _raise_if_wrong(trials: Trials, trial: Trial, *origin: str) -> None:
    if trial.status == "wrong":
        words = [*filter(None, origin), f"with seed={trials.options.seed}"]
        raise _Wrong(message(trials, trial, ", ".join(words)))


def _unpaired(check: KernelCheck, plan: BackwardPass) -> str:
    names = [name for name in parameters_of(check.formula.function) if name not in plan.parameters]
    return (
        f"the gradients of {', '.join(names)} were not checked, since the kernel has no parameters "
        "of those names or values. To leave them out, let the formula's not require a gradient"
        if names
        else ""
    )
