"""What a kernel owes on a generated NaN or +inf: not to swallow it.

Honest kernels differ in how far one spreads. One that skips a masked block never multiplies it by 0,
and one that adds a mask, or scans by a matrix product, spreads it further than the formula does.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from conformance.core.dtypes import rounded, widened
from conformance.kernels.expectation import Expected
from conformance.kernels.formula import Formula
from reference.numerics import Answer, Array, Bounded, Discrete


def holds(inputs: Mapping[str, Array], *values: float) -> bool:
    odd = (a for a in inputs.values() if a.dtype.kind in "fV" and not np.isfinite(a).all())
    return any(np.any(np.isnan(a) if np.isnan(v) else a == v) for a in odd for v in values)


def relaxed(formula: Formula, expected: Expected) -> Expected:
    """Raises `ValueError` where the formula is undefined, as on inf − inf."""
    truth, inputs = expected.truth, expected.truth.case.inputs
    has_nan = holds(inputs, np.nan)
    if holds(inputs, np.inf) and (has_nan or any(map(_is_undefined, truth.answers))):
        raise ValueError("the formula is undefined on this infinity")
    precision = replace(truth.precision, values_only=True)
    others = [formula.evaluated(precision, each).answers for each in _with_stand_ins(inputs)]
    eager = _in_pytorch(formula, expected)
    answers = (
        _relaxed(answer, _depends(answer, stood_in), ~np.isfinite(widened(plain)), has_nan)
        for answer, plain, *stood_in in zip(truth.answers, eager, *others, strict=True)
    )
    return replace(expected, truth=replace(truth, answers=tuple(answers)))


def _is_undefined(answer: Answer) -> bool:
    is_lost = isinstance(answer, Bounded) and np.any(answer.overflows)
    return bool(is_lost or np.isnan(answer.value).any())


def _with_stand_ins(inputs: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
    """A number above all others in place of each NaN and +inf, one below them, and one between."""

    def stood_in(array: Array, share: float) -> Array:
        if not holds({"": array}, np.nan, np.inf):
            return array
        values = widened(array)
        highest = np.abs(values).max(where=np.isfinite(values), initial=1)
        number = share * 2 * highest
        return rounded(np.where(values < np.inf, values, number), array.dtype.name)

    for share in (1, -1, 1 / 32):
        yield {name: stood_in(array, share) for name, array in inputs.items()}


def _in_pytorch(formula: Formula, expected: Expected) -> list[Array]:
    tensors = formula.tensors_like(expected.truth.case.inputs)
    try:
        result = formula.apply(formula.function, tensors)
    except Exception as error:
        raise ValueError(f"the formula raises: {error}") from error
    written = [tensors[name] for name in expected.evaluation.written]
    return list(expected.outcome(result, written).outputs)


def _depends(answer: Answer, stood_in: list[Answer]) -> Array:
    """The elements that change with the number in that place."""
    first, *others = values = [each.value for each in stood_in]
    if any(np.shape(each) != np.shape(answer.value) for each in values):
        raise ValueError("the shape of the result depends on a value that is not finite")
    return np.any([(a != first) & ~(np.isnan(a) & np.isnan(first)) for a in others], axis=0)


def _relaxed(answer: Answer, depends: Array, odd_in_pytorch: Array, has_nan: bool) -> Answer:
    """A comparison with NaN may go either way, so a finite result that depends on one is left open.
    Nothing is asked of an element on which PyTorch's own run of the formula falls short.
    """
    if isinstance(answer, Discrete):
        return Discrete(answer.value, lambda result: None, dtype=answer.dtype)
    if odd_in_pytorch.shape != np.shape(answer.value):
        raise ValueError("the shape of the result depends on a value that is not finite")
    odd = ~np.isfinite(answer.value)
    is_open = (odd != odd_in_pytorch) | (odd & ~depends) | (~odd & depends & has_nan)
    if answer.value.dtype.kind != "f":
        is_open |= depends | has_nan
    return replace(
        answer,
        value=np.where(is_open, 0, answer.value),
        bound=np.where(is_open, np.inf, answer.bound),
        likely=None if answer.likely is None else np.where(is_open, np.inf, answer.likely),
        indeterminate=odd | answer.indeterminate,  # A compensated sum turns inf into NaN.
        overflows=is_open | ~depends | answer.overflows,
        unspecified=is_open | answer.unspecified,
        ends=None,
        mismatch=None,
    )
