"""Describes a judged case in the results format."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.core.case import Case
from conformance.core.dtypes import widened
from conformance.core.variant import Variant
from conformance.files.arrays import listed, listed_size, shortest
from conformance.files.cases import case_table
from conformance.judging.causes import likely_cause
from conformance.judging.judge import Divergence, Truth
from conformance.search.judged import JudgedCase
from reference.numerics import Array, Bounded
from reference.numerics.summation import SIGMAS
from reports.format.results import Evidence, Reply

_MOST_SHOWN = 64


def evidence(program: Program, judged: JudgedCase, divergence: Divergence) -> Evidence:
    case = _replayable(judged.truth.case, program.variant)
    file = f"cases/{case.op.name}-{case.dtype}-{case.digest()[:10]}.json"
    return evidence_of(judged, divergence, case_table(case), file, program.target.opset)


def evidence_of(
    judged: JudgedCase, divergence: Divergence, table: dict[str, Any], file: str, opset: int | None
) -> Evidence:
    """`table` is the case as its `file` holds it."""
    case = judged.truth.case
    at, share = judged.worst_element(divergence)
    answer, actual = judged.truth.answers[divergence.output], _output(judged, divergence)
    whole = np.size(answer.value) <= _MOST_SHOWN or divergence.mask is None
    index = None if whole else at
    return Evidence(
        case=table,
        file=file,
        opset=opset,
        detail=detail(judged, divergence),
        size=case.size,
        expected=_shown(answer.value, index, digits=17 if case.dtype == "float64" else 9),
        actual=_shown(actual, index),
        bound=_shown(answer.bound, index, digits=3) if isinstance(answer, Bounded) else None,
        at=index,
        share=share,
    )


def reply(
    target: Target, judged: JudgedCase, divergence: Divergence, at: tuple[int, ...] | None
) -> Reply:
    """What a backend answered, for the output and element that a finding is about."""
    details = [detail(judged, found) for found, _ in judged.parts[:1]]
    return Reply(
        backend=target.backend.name,
        opset=target.opset,
        status=judged.status,
        actual=_shown(_output(judged, divergence), at),
        detail=judged.gap.message if judged.gap else "".join(details),
    )


def detail(judged: JudgedCase, divergence: Divergence) -> str:
    """One sentence on what is wrong."""
    where = _output_name(judged.truth, divergence.output)
    if divergence.mask is None:
        return (where if not judged.outcome.fault else "") + divergence.detail
    at, share = judged.worst_element(divergence)
    found = judged.measured[divergence.output]
    digits = 17 if judged.truth.dtype(divergence.output) == np.float64 else 9
    actual = _number(judged.outcome.outputs[divergence.output][at], digits)
    true = _number(np.asarray(found.value)[at], digits)
    if divergence.symptom == "unwritten":
        return f"{where}an element was never written; expected {true}"
    if divergence.likely is not None:
        likely = np.broadcast_to(divergence.likely, found.error.shape)[at]
        size = (
            f"{SIGMAS * (share or 0):.3g} times the {_number(likely, 3)} that honest rounding gives"
        )
        size += "" if (share or 0) > 1 else ", and too large throughout"
        cause = likely_cause(judged.truth, divergence, judged.outcome.outputs[divergence.output])
        return f"{where}got {actual}, expected {true}, an error {size}" + f"; {cause}" * bool(cause)
    beyond = (
        f", {share:.3g} times the bound of {_number(np.asarray(found.bound)[at], 3)}"
        if share
        else ""
    )
    return f"{where}got {actual}, expected {true}{beyond}"


def values(arrays: Sequence[Array]) -> Any:
    """Nested lists, or a list of them for an op with several outputs."""
    with np.errstate(all="ignore"):
        found = [listed(array) for array in arrays]
    return found[0] if len(found) == 1 else found or None


def _output_name(truth: Truth, output: int) -> str:
    if output in truth.names:
        return f"{truth.names[output]}: "
    return f"output {output}: " if len(truth.answers) > 1 else ""


def _number(value: Any, digits: int) -> str:
    number = widened(np.asarray(value))
    return str(int(number)) if number.dtype.kind in "iub" else f"{float(number):.{digits}g}"


def _output(judged: JudgedCase, divergence: Divergence) -> Array | None:
    outputs = judged.outcome.outputs
    return outputs[divergence.output] if divergence.output < len(outputs) else None


def _shown(array: Any, at: tuple[int, ...] | None, digits: int | None = None) -> Any:
    if array is None:
        return None
    array = np.asarray(array)
    if at is not None:
        if len(at) != array.ndim or any(i >= size for i, size in zip(at, array.shape, strict=True)):
            return None
        array = np.asarray(array[at])
    if listed_size(array.shape) > 4 * _MOST_SHOWN:
        return None
    if digits is None or array.dtype.kind != "f":
        return shortest(array)
    return listed(np.array([float(_number(x, digits)) for x in array.ravel()]).reshape(array.shape))


def _replayable(case: Case, variant: Variant) -> Case:
    """The case with whatever it takes for `replay` to build the same program."""
    derived = case.variant().inputs
    axes = {t.name: t.axes for t, other in zip(variant.inputs, derived, strict=True) if t != other}
    return replace(case, axes={**case.axes, **axes})


def weakness(truth: Truth) -> str:
    """Why a pass on this input is not counted."""
    text = "the bound is too wide on this input for a pass to count"
    for output, answer in enumerate(truth.answers):
        if not isinstance(answer, Bounded):
            continue
        limit = truth.likely_limit(output)
        wide = np.asarray((limit >= np.abs(answer.value)) & (answer.value != 0))
        if wide.any():
            true, bound = (
                np.broadcast_to(a, wide.shape).flat[wide.argmax()] for a in (answer.value, limit)
            )
            sizes = f"it is {_number(bound, 3)} for a true {_number(true, 3)}"
            return f"{text}: {_output_name(truth, output)}{sizes}, so 0 would pass too"
    return text
