"""Judges one result that the caller already has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.backends.stages import describe
from conformance.core.case import Case
from conformance.core.dtypes import dtype_name, is_float, rounded
from conformance.core.errors import UsageError, known_name
from conformance.core.op import Input, Op
from conformance.core.outcome import Outcome
from conformance.files.arrays import from_tensor
from conformance.files.cases import attributes, checked, named_values
from conformance.judging.judge import Truth
from conformance.kernels.arguments import declared_by, outcome_of
from conformance.kernels.reply import Conclusion, reply_on
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.search.judged import JudgedCase
from reference.numerics import FORMATS, Array, Bounded, Definition, Precision

_HALVES = ("float16", "bfloat16")
_SUMS = ("sum", "cumsum")  # PyTorch and numpy give those of integers in 64 bits.


def reply(op: Any, actual: Any, inputs: Sequence[Any], named: Mapping[str, Any]) -> Conclusion:
    named = dict(named)
    declared = declared_by(named.pop("precision", None))
    if callable(op) and not isinstance(op, Definition):
        # Only a formula needs PyTorch.
        from conformance.kernels.expectation import reply_on_result

        return reply_on_result(op, inputs, named, actual, declared)
    try:
        known = CATALOGUE.named(str(getattr(op, "name", op)))
        judged = _judged(known, outcome_of(actual), inputs, named, declared)
    except UsageError as error:
        raise ValueError(str(error)) from None
    return reply_on(judged)


def _judged(
    op: Op, outcome: Outcome, inputs: Sequence[Any], named: dict[str, Any], declared: str
) -> JudgedCase:
    """Under mixed precision, a kernel may also round its wider inputs to the dtype first."""
    stated = named.get("dtype") is not None
    case = _case(op, inputs, named)
    reals = [name for name, each in op.inputs_like(case.inputs).items() if not each.dtypes]
    wider = {case.inputs[name].dtype.name for name in reals} | {
        "float32" if case.dtype in _HALVES else case.dtype
    }

    def judged(given: Case) -> JudgedCase:
        truth = Truth.of(given, Precision.of(given.dtype, declared))
        return JudgedCase.of(
            truth if stated else _returning(truth, outcome, wider), outcome, Ledger()
        )

    first = judged(case)
    if not first.parts or all(case.inputs[name].dtype.name == case.dtype for name in reals):
        return first
    try:
        second = judged(
            case.with_inputs(**{name: rounded(case.inputs[name], case.dtype) for name in reals})
        )
    except ValueError:
        return first
    return first if second.parts else second


def _returning(truth: Truth, outcome: Outcome, dtypes: set[str]) -> Truth:
    """Lets each real output have one of these dtypes. Its bound stays that of the dtype under test."""
    answers = list(truth.answers)
    for output, (answer, actual) in enumerate(zip(answers, outcome.outputs, strict=False)):
        if not isinstance(answer, Bounded):
            continue
        is_sum = truth.case.op.of_integers and truth.case.op.name in _SUMS
        if (answer.value.dtype.kind == "f" and actual.dtype.name in dtypes) or (
            is_sum and actual.dtype.name in ("int64", "uint64")
        ):
            answers[output] = replace(answer, dtype=actual.dtype.name)
    return replace(truth, answers=tuple(answers))


def _case(op: Op, positional: Sequence[Any], named: dict[str, Any]) -> Case:
    declared, dtype = op.definition.inputs, named.pop("dtype", None)
    if len(positional) > len(declared):
        raise UsageError(f"{op.name} takes the inputs {', '.join(declared)}; attributes go by name")
    given = dict(zip(declared, positional, strict=False))
    for word in list(named):
        name = known_name("argument", word, [*declared, *op.definition.attributes])
        if name in given:
            raise UsageError(f"the input {name!r} is given twice")
        if name in declared:
            given[name] = named.pop(word)
    values = {k: v for k, v in named_values("input", given, declared).items() if v is not None}
    typed = {k: _readable(k, v) for k, v in values.items() if hasattr(v, "dtype")}
    found = {name: np.asarray(typed.get(name, value)) for name, value in values.items()}
    kinds = op.inputs_like(found)
    tested = _dtype(op, dtype, {name: typed[name] for name in typed if not kinds[name].dtypes})
    op = op.in_dtype(tested)
    inputs = {
        name: _input(kinds[name], name, array, _kept_dtype(typed.get(name), tested))
        for name, array in found.items()
    }
    attrs = {k: v.item() if getattr(v, "ndim", None) == 0 else v for k, v in named.items()}
    return checked(Case(op, tested, inputs, attributes(op, attrs)))


def _readable(name: str, value: Any) -> Array:
    try:
        return from_tensor(value)
    except Exception as error:
        raise UsageError(f"the input {name!r} cannot be read: {describe(error)}") from None


def _dtype(op: Op, named: Any, typed: Mapping[str, Array]) -> str:
    found = {name: array.dtype.name for name, array in typed.items()}
    dtypes = {dtype_name(name, op.every_dtype) for name in found.values()}
    if named is not None:
        stated = getattr(named, "__name__", str(named).removeprefix("torch."))
        found["dtype"] = dtype_name(stated, op.every_dtype)
    if not found:
        raise UsageError(
            'no input is an array, so name the dtype under test, as in dtype="float32"'
        )
    if len(set(found.values())) > 1 and not set(found.values()) <= FORMATS.keys():
        listed = ", ".join(f"{name} is {dtype}" for name, dtype in found.items())
        what = "integers" if op.integers else "codes"
        raise UsageError(f"{what} must have the dtype under test, but {listed}")
    return found.get("dtype") or min(
        dtypes, key=lambda name: FORMATS[name].digits if name in FORMATS else 0
    )


def _kept_dtype(array: Array | None, tested: str) -> str:
    """An array keeps its own, and a list takes the dtype under test."""
    return array.dtype.name if array is not None and is_float(array.dtype) else tested


def _input(kind: Input, name: str, array: Array, dtype: str) -> Array:
    if not (is_float(array.dtype) or array.dtype.kind in "iub"):
        raise UsageError(f"the input {name!r} must hold real numbers")
    if own := kind.dtypes:
        return array if array.size or not is_float(array.dtype) else rounded(array, own[0])
    found = rounded(array, dtype)
    if not (is_float(found.dtype) or np.array_equal(found, array)):
        raise UsageError(f"the input {name!r} must hold whole numbers in the range of {dtype}")
    return found
