"""A formula and its arguments as a case."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.core.case import Case
from conformance.core.outcome import Outcome
from conformance.formulas.formula import Formula, dtype_under_test
from conformance.formulas.spec import spec_of
from conformance.judging.judge import Truth
from reference.bounds import Format, Precision


def truth_of(
    function: Callable[..., Any],
    given: Sequence[Any],
    named: Mapping[str, Any],
    outcome: Outcome,
    operands: Format | None,
) -> Truth:
    formula = Formula(function, given, named)
    arrays = formula.arrays()
    case = Case(spec_of(formula, None), dtype_under_test([*arrays.values()]), arrays, {})
    return Truth.of(case, precision_for(case, outcome, operands))


def precision_for(case: Case, outcome: Outcome, operands: Format | None) -> Precision:
    """Long double is slow, so it is kept for a result in float64."""
    work = (
        np.longdouble if any(each.dtype == np.float64 for each in outcome.outputs) else np.float64
    )
    return replace(Precision.of(case.dtype), work=work, operands=operands)
