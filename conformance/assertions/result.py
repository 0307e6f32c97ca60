"""Judges one result that the caller already has."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conformance.backends.stages import describe
from conformance.backends.user.calling import outputs_of
from conformance.core.case import Case
from conformance.core.dtypes import dtype_name, is_float, rounded
from conformance.core.errors import UsageError, known_name
from conformance.core.op import Op
from conformance.core.outcome import Fault, Outcome
from conformance.files.arrays import from_tensor, listed_size
from conformance.files.cases import attributes, case_table, checked, named_values
from conformance.judging.judge import Divergence, Truth
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.search.describing import detail, weakness
from conformance.search.judged import JudgedCase
from reference.bounds import Array
from reports.text import wording

_MOST_SHOWN = 64


def objection(op: str, actual: Any, inputs: Sequence[Any], named: Mapping[str, Any]) -> str:
    """Why the result does not conform; empty if it does."""
    try:
        case = _case(CATALOGUE.named(str(op)), inputs, dict(named))
    except UsageError as error:
        raise ValueError(str(error)) from None
    try:
        outcome = Outcome(tuple(outputs_of(actual)))
    except Fault as fault:
        outcome = Outcome(fault=fault.fault, message=str(fault))
    judged = JudgedCase.of(Truth.of(case), outcome, Ledger())
    if judged.status == "unchecked":
        warnings.warn(f"{case.op.name} in {case.dtype}: {weakness(judged.truth)}", stacklevel=3)
    if not judged.parts:
        return ""
    lines = [f"{case.op.name} does not conform in {case.dtype}"]
    lines += [line for divergence, _ in judged.parts for line in _explained(judged, divergence)]
    if sum(listed_size(array.shape) for array in case.inputs.values()) <= _MOST_SHOWN:
        lines += wording.input_lines(case_table(case))
    return "\n  ".join(lines)


def _explained(judged: JudgedCase, divergence: Divergence) -> list[str]:
    if divergence.mask is None:
        return [f"{divergence.symptom}: {detail(judged, divergence)}"]
    at, mask, case = judged.worst_element(divergence)[0], divergence.mask, judged.truth.case
    count = f"{np.count_nonzero(mask):,} of {wording.counted(mask.size, 'element')}"
    lines = [f"{divergence.symptom}: {count}; at {list(at)}, {detail(judged, divergence)}"]
    there = [f"{k} = {float(v[at]):.9g}" for k, v in case.inputs.items() if v.shape == mask.shape]
    if there and case.op.is_elementwise:
        lines.append(f"  where {', '.join(there)}")
    return lines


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
    tested = _dtype(op, dtype, typed)
    inputs = {
        name: _input(op, name, typed.get(name, value), tested) for name, value in values.items()
    }
    attrs = {k: v.item() if getattr(v, "ndim", None) == 0 else v for k, v in named.items()}
    return checked(Case(op, tested, inputs, attributes(op, attrs)))


def _readable(name: str, value: Any) -> Array:
    try:
        return from_tensor(value)
    except Exception as error:
        raise UsageError(f"the input {name!r} cannot be read: {describe(error)}") from None


def _dtype(op: Op, named: Any, typed: Mapping[str, Array]) -> str:
    found = {name: array.dtype.name for name, array in typed.items() if not op.inputs[name].dtypes}
    if named is not None:
        found["dtype"] = getattr(named, "__name__", str(named).removeprefix("torch."))
    dtypes = {dtype_name(name, tuple(op.dtypes)) for name in found.values()}
    if not dtypes:
        raise UsageError(
            'no input is an array, so name the dtype under test, as in dtype="float32"'
        )
    if len(dtypes) > 1:
        listed = ", ".join(f"{name} is {dtype}" for name, dtype in found.items())
        raise UsageError(f"the real inputs must share the dtype under test, but {listed}")
    return dtypes.pop()


def _input(op: Op, name: str, value: Any, dtype: str) -> Array:
    array = np.asarray(value)
    if not (is_float(array.dtype) or array.dtype.kind in "iub"):
        raise UsageError(f"the input {name!r} must hold real numbers")
    if own := op.inputs[name].dtypes:
        return array if array.size or not is_float(array.dtype) else rounded(array, own[0])
    found = rounded(array, dtype)
    if not (is_float(found.dtype) or np.array_equal(found, array)):
        raise UsageError(f"the input {name!r} must hold whole numbers in the range of {dtype}")
    return found
