"""Inputs that few seeds draw, on which a ledger entry's model must still follow its bug."""

import math
import sys
from dataclasses import replace

import numpy as np
import pytest

from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.search.judged import JudgedCase, Subject
from tests.helpers import case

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
        case(
            "cross_entropy_grad",
            "float64",
            grad_output=1,
            input=[[0, -sys.float_info.max, math.nan]],
            target=[0],
        ),
        id="the lowest number is beside the NaN",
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
