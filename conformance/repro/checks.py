"""What a script checks. Each kind of check is a macro of the same name in `checks.py.jinja`."""

import re
from typing import Any

import numpy as np

from conformance.core.dtypes import widened
from conformance.core.outcome import FATAL
from conformance.judging.judge import Truth
from conformance.judging.sharpness import most_rms
from conformance.repro import accepted
from conformance.repro.diagnosis import Diagnosis
from conformance.repro.literals import Literals
from reference.numerics import Array, Bounded
from reference.numerics.summation import SIGMAS

Check = tuple[str, dict[str, Any]]


def guard(diagnosis: Diagnosis) -> Check:
    """How the script makes the call, which is where these symptoms show."""
    divergence, settings = diagnosis.divergence, diagnosis.request.settings
    symptoms = [divergence.symptom] if divergence else diagnosis.request.symptoms
    if "invalid" in symptoms:
        return "invalid", {}
    if "exception" in symptoms:
        named = re.match(r"(\w+):", diagnosis.judged.outcome.message)
        return "exception", {"kind": named[1] if named else None}
    if "timeout" in symptoms:
        return "timeout", {"seconds": settings.case_timeout}
    if "crash" in symptoms or "memory" in symptoms:
        return "watched", {"gigabytes": settings.memory_limit if "memory" in symptoms else None}
    return "mutation" if "mutation" in symptoms else "plain", {}


def checks(diagnosis: Diagnosis, literals: Literals) -> list[Check]:
    """Only what is at fault, so that another bug on this input does not outlast this one's fix.
    Where nothing is, everything.
    """
    judged, divergence = diagnosis.judged, diagnosis.divergence
    truth, outputs = judged.truth, judged.outcome.outputs
    everything = range(len(truth.answers))
    if divergence is None:
        if guard(diagnosis)[0] in ("watched", "invalid"):  # There are no outputs here to check.
            return []
        # A pass that leaves a graph as it is gives no outputs.
        outputs = outputs or tuple(np.asarray(answer.value) for answer in truth.answers)
        each = [_content(truth, i, None, outputs[i], False, literals) for i in everything]
        return [_shapes(truth), *(_dtype(truth, i) for i in everything), *each]
    if divergence.symptom in ("invalid", "interface", "exception", "mutation", *FATAL):
        return []
    if divergence.symptom == "shape":
        return [_shapes(truth)]
    if divergence.symptom == "dtype":
        return [_dtype(truth, i) for i in ([divergence.output] if outputs else everything)]
    if divergence.likely is not None:
        return [_accuracy(truth, divergence.output, divergence.likely, literals)]
    output, mask = divergence.output, divergence.mask
    at = None if mask is None or mask.all() else np.flatnonzero(mask)
    return [_content(truth, output, at, outputs[output], True, literals)]


def _shapes(truth: Truth) -> Check:
    """A discrete result's length is a matter of selection, so only its rank counts here."""
    if all(isinstance(answer, Bounded) for answer in truth.answers):
        return "shapes", {"field": "shape", "expected": [np.shape(a.value) for a in truth.answers]}
    return "shapes", {"field": "ndim", "expected": [np.ndim(a.value) for a in truth.answers]}


def _dtype(truth: Truth, output: int) -> Check:
    return "dtype", {"output": output, "expected": truth.dtype(output).name}


def _accuracy(truth: Truth, output: int, likely: Array, literals: Literals) -> Check:
    answer = truth.answers[output]
    assert isinstance(answer, Bounded)
    true = np.asarray(answer.value, np.float64)
    return "accuracy", {
        "output": output,
        "expected": literals.of(true, f"value_{output}"),
        "likely": literals.of(
            np.array(np.broadcast_to(likely, true.shape), np.float64), f"likely_{output}"
        ),
        "most": SIGMAS,
        "most_rms": most_rms(answer.draws, true.size),
    }


def _is_exact(truth: Truth, output: int) -> bool:
    """Whether it is whole numbers with one right answer, which float64 may not hold."""
    answer = truth.answers[output]
    is_whole = answer.value.dtype.kind in "iu"
    return is_whole and isinstance(answer, Bounded) and not (np.any(answer.bound) or answer.leeway)


def _content(
    truth: Truth, output: int, at: Array | None, actual: Array, wrong: bool, literals: Literals
) -> Check:
    answer = truth.answers[output]
    if isinstance(answer, Bounded) and (truth.case.op.of_integers or _is_exact(truth, output)):
        true = np.asarray(answer.value)
        return "integers", {
            "output": output,
            "shape": true.shape,
            "at": None if at is None else literals.of(at, f"at_{output}"),
            "expected": literals.of(true if at is None else true.ravel()[at], f"value_{output}"),
        }
    if isinstance(answer, Bounded):
        pairs = [
            [literals.of(array, f"{name}_{output}_{i}") for name, array in vars(band).items()]
            for i, band in enumerate(accepted.bands(truth, output, at))
        ]
        indices = None if at is None else literals.of(at, f"at_{output}")
        shape = np.shape(answer.value)
        return "values", {"output": output, "shape": shape, "at": indices, "bands": pairs}

    def listed(array: Array, name: str) -> str:
        array = widened(np.asarray(array))
        return repr(array.tolist()) if array.size <= 16 else f"{literals.of(array, name)}.tolist()"

    every = accepted.selections(truth, output)
    right = every or [answer.value, *([] if wrong else [actual])]
    return "selection", {
        "output": output,
        "right": list(dict.fromkeys(listed(a, f"right_{i}") for i, a in enumerate(right))),
        "complete": every is not None,
        "wrong": listed(actual, "wrong") if wrong and every is None else None,
    }
