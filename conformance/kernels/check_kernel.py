"""Searches for an input on which a user's kernel does not conform to their formula."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from conformance.core.case import Case
from conformance.frontends.aten.tensors import NoRule
from conformance.kernels.arguments import declared_by
from conformance.kernels.coverage import KernelCoverage, KernelRecord
from conformance.kernels.failure import message
from conformance.kernels.formula import Formula, dtype_under_test
from conformance.kernels.options import Options
from conformance.kernels.reply import Conclusion
from conformance.kernels.search import InputSearch
from conformance.kernels.spec import spec_of
from conformance.kernels.trials import Trials


def reply(
    kernel: Callable[..., Any],
    function: Callable[..., Any],
    examples: Sequence[Any],
    axes: Any,
    seed: int,
    precision: Any,
    finite: bool,
) -> tuple[Conclusion, KernelRecord]:
    if not callable(kernel):
        raise ValueError(f"the kernel must be a function, not {type(kernel).__name__}")
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"seed takes a whole number from 0 up, not {seed!r}")
    formula = Formula(function, examples, {})
    arrays = formula.arrays()
    example = Case(spec_of(formula, axes), dtype_under_test([*arrays.values()]), arrays, {})
    options = Options(seed, declared_by(precision), finite)
    coverage = KernelCoverage(Trials.of(kernel, formula, example, options))
    try:
        with warnings.catch_warnings(action="ignore"):  # About inputs that the user never chose.
            found = _searched(coverage, seed)
    except NoRule as error:
        found = Conclusion(unchecked=str(error))
    return found, coverage.record


def _searched(coverage: KernelCoverage, seed: int) -> Conclusion:
    trials = coverage.trials
    trial = trials.run(trials.example, even_undefined=True)
    if trial.status == "wrong":
        return Conclusion(wrong=message(trials, trial, f"the examples, with seed={seed}"))
    coverage.add_example(trial)
    for recipe, trial in InputSearch(trials, seed).tried():
        if trial.status == "wrong":
            return Conclusion(wrong=message(trials, trial, f"{recipe.kind}, with seed={seed}"))
        coverage.add(recipe, trial)
    if gaps := list(coverage.gaps()):
        head = f"nothing wrong was seen in {trials.name}, but not all of it could be checked"
        return Conclusion(unchecked="\n  ".join([head, *gaps]) + f"\n{coverage.summary()}")
    return Conclusion()
