"""Judges what a model's run gave, with the model itself as the formula."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from conformance.core.dtypes import widened
from conformance.core.outcome import Outcome
from conformance.frontends.aten.tensors import Tensor
from conformance.judging.judge import Truth
from conformance.kernels.depth import smallest_error_caught
from conformance.kernels.expectation import expected_of
from conformance.kernels.reply import too_wide
from conformance.kernels.wording import explanation
from conformance.ledger.matching import Ledger
from conformance.model.compiled import running
from conformance.model.compiled.records import RunVerdict, Subject
from conformance.model.pytorch.loading import fresh
from conformance.search.judged import JudgedCase
from reference.numerics import Array, Bounded
from reports.format.checks import NO_EVIDENCE, Measurement
from reports.format.setup import ON_CPU


def judged(subject: Subject, tensors: Mapping[str, Array]) -> RunVerdict:
    """Eager only shows which tensors the model writes to, and its error is told beside the run's."""
    eager = running.run(Subject(subject.model, "", ON_CPU)).tensors if subject.compiler else tensors
    try:
        truths = _truths(subject, {*tensors, *eager}, tensors)
    except ValueError as error:
        return RunVerdict(gaps=(str(error).replace("the formula", "the model", 1),))
    found, gaps, shares = [*_misplaced(truths, tensors)], [], []
    for name, truth in truths.items():
        if (actual := tensors[name] if name in tensors else _unchanged(subject, name)) is None:
            continue
        found.append(each := _measurement(name, truth, actual, eager.get(name)))
        if each.verdict == "close" and (why := too_wide(truth)):
            found[-1] = Measurement(1, name, "inconclusive", f"is not judged: {why}")
            gaps.append(f"the bound of {name} is too wide to reject much")
        elif each.verdict == "close" and not _has_a_number(truth):
            found[-1] = Measurement(
                1, name, "inconclusive", f"has no finite value but 0, {NO_EVIDENCE}"
            )
        elif each.verdict == "close" and truth.answers[0].value.dtype.kind == "f":
            shares.append(smallest_error_caught(truth, 0) or 1)
    return RunVerdict(tuple(found), tuple(gaps), max(shares, default=None))


def _truths(subject: Subject, names: Collection[str], actual: Any) -> dict[str, Truth]:
    def model(*inputs: Tensor) -> dict[str, Tensor]:
        # It may be evaluated twice, and must start from the same state each time.
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            flat = fresh(subject.model)
        with torch.no_grad():
            return running.results(flat, flat.model, inputs, names)

    with torch.compiler.set_stance("force_eager"):  # A part of it may be compiled already.
        inputs = fresh(subject.model).inputs()
        expected = expected_of(model, inputs, {}, dict(actual), subject.setup.precision)
    truth, pairs = (
        expected.truth,
        zip(expected.evaluation.result, expected.truth.answers, strict=False),
    )
    # Without its inputs, nothing evaluates the model again to guess at a cause.
    case = replace(truth.case, inputs={})
    return {name: Truth(case, truth.precision, (answer,)) for name, answer in pairs}


def _misplaced(truths: Collection[str], tensors: Collection[str]) -> Iterator[Measurement]:
    for name in (*truths, *tensors):
        if (name in truths) != (name in tensors) and not name.endswith(running.WRITTEN):
            yield Measurement(
                1, name, "wrong", "is missing" if name in truths else "is one too many"
            )


def _unchanged(subject: Subject, name: str) -> Array | None:
    """What a tensor holds that the run has left alone."""
    return running.as_made(subject).get(name) if name.endswith(running.WRITTEN) else None


def _measurement(name: str, truth: Truth, actual: Array, eager: Array | None) -> Measurement:
    found = JudgedCase.of(truth, Outcome((actual,)), Ledger())
    true = truth.answers[0].value
    errors = _largest(actual, true), _largest(eager, true), _largest(np.zeros(true.shape), true)
    if found.parts:
        return Measurement(1, name, "wrong", f"({explanation(found)[1]})", *errors)
    return Measurement(1, name, "close", "", *errors)


def _has_a_number(truth: Truth) -> bool:
    """Whole numbers may well be all 0, as a class is."""
    answer = truth.answers[0]
    if not isinstance(answer, Bounded) or answer.value.dtype.kind != "f":
        return bool(answer.value.size)
    return bool((np.isfinite(answer.value) & (answer.value != 0)).any())


@np.errstate(all="ignore")
def _largest(values: Array | None, true: Array) -> float | None:
    """Of the finite differences."""
    if values is None or values.shape != true.shape:
        return None
    apart = np.abs(widened(values).astype(np.float64) - true)
    return min(float(np.max(apart, where=np.isfinite(apart), initial=0)), 1e308)
