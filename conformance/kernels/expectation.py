"""What a formula expects of a kernel on one input."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from conformance.backends.user.calling import outputs_like, outputs_of
from conformance.backends.user.results import leaves, matched, places_in
from conformance.core.case import Case
from conformance.core.op import Place
from conformance.core.outcome import Fault, Outcome
from conformance.frontends.aten.evaluation import Evaluation
from conformance.frontends.aten.tensors import NoRule, Undecided
from conformance.judging.judge import Truth
from conformance.kernels.formula import Formula, dtype_under_test
from conformance.kernels.reply import Conclusion, reply_on
from conformance.kernels.spec import spec_of
from conformance.kernels.stored import as_judged
from conformance.ledger.matching import Ledger
from conformance.search.judged import JudgedCase
from reference.numerics import Precision

_PLAIN = (type(None), bool, int, float, str, torch.dtype, torch.device)
_FOUR_ULP = 2.0**-50  # As for any elementary function.


@dataclass(frozen=True)
class Expected:
    """`places` says how the formula's result is built."""

    truth: Truth
    evaluation: Evaluation
    places: tuple[Place, ...]

    @staticmethod
    def of(formula: Formula, case: Case, precision: Precision) -> "Expected":
        found = formula.evaluated(precision, case.inputs)
        for _, leaf in leaves(found.result):
            if not isinstance(leaf, (torch.Tensor, *_PLAIN)):
                raise NoRule(
                    f"the formula returns a {type(leaf).__name__}, which cannot be compared; "
                    "return its tensors in a tuple or a dict"
                )
        places = places_in(found.result)
        names = [".".join(keys) for keys, kind in places if kind == "tensor"]
        names += [f"{name}, written in place" for name in found.written]
        named = {output: name for output, name in enumerate(names) if name}
        return Expected(Truth(case, precision, found.answers, names=named), found, places)

    def outcome(self, result: Any, written: Sequence[Any]) -> Outcome:
        """`written` holds what became of the arguments that the formula writes to."""
        try:
            result, written = as_judged(result, self.evaluation.result), as_judged(written)
            outputs = (*outputs_like(result, self.places), *outputs_of(tuple(written)))
        except Fault as fault:
            return Outcome(fault=fault.fault, message=str(fault))
        wanted = leaves(self.evaluation.result)
        for number, leaf in (matched(result, self.places) or {}).items():
            if self.places[number][1] == "value" and not _is_same(leaf, wanted[number][1]):
                return Outcome(
                    fault="selection", message=f"{leaf!r} instead of {wanted[number][1]!r}"
                )
        return Outcome(outputs)


def _is_same(found: Any, wanted: Any) -> bool:
    found = found.item() if getattr(found, "ndim", None) == 0 else found
    if isinstance(found, float) and isinstance(wanted, float):
        return math.isclose(found, wanted, rel_tol=_FOUR_ULP) or repr(found) == repr(wanted)
    return isinstance(found, _PLAIN) and bool(found == wanted)


def reply_on_result(
    function: Callable[..., Any],
    given: Sequence[Any],
    named: Mapping[str, Any],
    actual: Any,
    declared: str,
) -> Conclusion:
    try:
        expected = expected_of(function, given, named, actual, declared)
    except (NoRule, Undecided) as error:
        return Conclusion(unchecked=str(error))
    truth, outcome = _compared(expected, actual)
    if not truth.answers:
        written = ", ".join(expected.evaluation.written)
        return Conclusion(
            unchecked=f"the formula returns no tensor, so give what became of {written}"
        )
    return reply_on(JudgedCase.of(truth, outcome, Ledger()))


def expected_of(
    function: Callable[..., Any],
    given: Sequence[Any],
    named: Mapping[str, Any],
    actual: Any,
    declared: str,
) -> Expected:
    formula = Formula(function, given, named)
    arrays = formula.arrays()
    case = Case(spec_of(formula, None), dtype_under_test([*arrays.values()]), arrays, {})
    return Expected.of(formula, case, precision_for(case, actual, declared))


def _compared(expected: Expected, actual: Any) -> tuple[Truth, Outcome]:
    """The arguments that were written to are judged if they follow the result in `actual`."""
    truth, count = expected.truth, len(expected.evaluation.written)
    arrays = [leaf for _, leaf in leaves(actual) if hasattr(leaf, "__array__")]
    if count and len(arrays) == len(truth.answers):
        parts = actual if isinstance(actual, tuple | list) else [actual]
        return truth, expected.outcome(tuple(parts[:-count]), parts[-count:])
    returned = replace(truth, answers=truth.answers[: len(truth.answers) - count])
    return returned, expected.outcome(actual, ())


def precision_for(case: Case, outputs: Any, declared: str) -> Precision:
    """Long double is slow, so it is kept for a result in float64."""
    dtypes = {str(getattr(leaf, "dtype", type(leaf).__name__)) for _, leaf in leaves(outputs)}
    work = np.longdouble if dtypes & {"float", "float64", "torch.float64"} else np.float64
    return replace(Precision.of(case.dtype), work=work, declared=declared)
