"""The message of a failed assertion."""

import numpy as np

from conformance.files.arrays import listed_size
from conformance.files.cases import case_table
from conformance.judging.causes import likely_cause
from conformance.judging.judge import Divergence
from conformance.search.describing import detail
from conformance.search.judged import JudgedCase
from reports.text import wording

_MOST_SHOWN = 64


def explanation(judged: JudgedCase) -> list[str]:
    case = judged.truth.case
    lines = [f"{case.op.name} does not conform in {case.dtype}"]
    lines += [line for divergence, _ in judged.parts for line in _explained(judged, divergence)]
    if sum(listed_size(array.shape) for array in case.inputs.values()) <= _MOST_SHOWN:
        lines += wording.input_lines(case_table(case))
    return lines


def _explained(judged: JudgedCase, divergence: Divergence) -> list[str]:
    if divergence.mask is None:
        return [f"{divergence.symptom}: {detail(judged, divergence)}"]
    at, mask, case = judged.worst_element(divergence)[0], divergence.mask, judged.truth.case
    count = f"{np.count_nonzero(mask):,} of {wording.counted(mask.size, 'element')}"
    lines = [f"{divergence.symptom}: {count}; at {list(at)}, {detail(judged, divergence)}"]
    actual = judged.outcome.outputs[divergence.output]
    if divergence.symptom == "value" and (cause := likely_cause(judged.truth, divergence, actual)):
        lines[0] += f"; {cause}"
    there = [f"{k} = {float(v[at]):.9g}" for k, v in case.inputs.items() if v.shape == mask.shape]
    if there and case.op.is_elementwise:
        lines.append(f"  where {', '.join(there)}")
    return lines
