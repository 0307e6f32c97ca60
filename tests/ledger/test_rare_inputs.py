"""Inputs that few seeds draw, on which a ledger entry's model must still follow its bug."""

import functools
import math
import sys
from dataclasses import replace

import numpy as np
import pytest

from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.search.judged import JudgedCase, Subject
from tests.helpers import case

float64_gradient = functools.partial(case, "cross_entropy_grad", "float64", grad_output=1)
_DRIFTING = [103.2, 97.5, 13.8, -7.4, -129, -7, -9.5, 12, -8.8, -6.7, 10, 12, -7.7, -8.5, 17.2]
RARE = [
    pytest.param(
        "torchscript-weighted-l1-mean-is-float32",
        "ort-torchscript",
        case("l1_loss", "float64", input=[[1]], target=[[-0.5]], weight=[[2.0**-149]]),
        id="both sums are subnormal in float32",
    ),
    pytest.param(
        "ort-float64-log-softmax-hides-nan",
        "ort-dynamo",
        float64_gradient(
            input=[[0, -sys.float_info.max, math.nan]],
            target=[0],
        ),
        id="the lowest number is beside the NaN",
    ),
    pytest.param(
        "ort-float64-log-softmax-hides-nan",
        "ort-dynamo",
        float64_gradient(
            input=[[0, 1, math.nan]],
            target={"values": [[0.2, 0.3, 0.5]], "dtype": "float64"},
        ),
        id="the targets are probabilities",
    ),
    pytest.param(
        "dynamo-smooths-float64-in-float32",
        "ort-dynamo",
        float64_gradient(
            input=[[0, 1]],
            target={"values": [[0.2433, 0.7567]], "dtype": "float64"},
            attrs={"label_smoothing": 0.1},
        ),
        id="smoothed probabilities cancel the softmax",
    ),
    pytest.param(
        "tvm-sums-in-16-bits",
        "tvm-export",
        replace(case("var", "float16", input=_DRIFTING), static=True),
        id="the correction is a rounded factor",
    ),
    pytest.param(
        "exported-remainder-rounds-its-product",
        "openvino-torchscript",
        case("remainder", "bfloat16", input=[[-1000]], other=-2.16),
        id="the reciprocal is rounded to bfloat16",
        marks=pytest.mark.nightly,
    ),
]


@pytest.mark.parametrize(("entry", "backend", "given"), RARE)
def test_the_bugs_answer_is_known_and_its_negation_is_not(entry, backend, given, pool, ledger):
    subject = Subject.of(Program(given.variant(), REGISTRY.backends[backend].at(18)), pool, ledger)
    judged = subject.judged(given)
    assert {by and by.name for _, by in judged.parts} == {entry}
    negated = tuple(np.asarray(-output) for output in judged.outcome.outputs)
    outcome = replace(judged.outcome, outputs=negated)
    assert JudgedCase.of(judged.truth, outcome, subject.ledger).status == "fail"
