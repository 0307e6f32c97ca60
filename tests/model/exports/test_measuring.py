"""A whole model's outputs beside eager's."""

import numpy as np
import pytest

from conformance.core.outcome import Outcome
from conformance.model.exports.measuring import measured
from conformance.model.recording.records import EagerRuns


@pytest.mark.parametrize(
    ("actual", "verdict", "detail"),
    [
        (np.float32([1, 2.000001]), "close", ""),
        (np.float32([1, 2.01]), "wrong", "off by 0.01"),
        (np.float32([1, np.nan]), "wrong", "NaN in 1 of 2"),
        (np.float32([1]), "wrong", "shape (1,)"),
        (np.float64([1, 2]), "wrong", "float64 instead of float32"),
    ],
)
def test_the_whole_model_is_measured_beside_eager(actual, verdict, detail):
    own = {"out": np.float32([1, 2])}
    eager = EagerRuns({}, own, own, {"out": np.float64([1, 2])})
    (found,) = measured(eager, Outcome((actual,)), 1, "float32", dict)
    assert found.verdict == verdict
    assert detail in found.detail


@pytest.mark.parametrize(
    ("own", "nudged", "outcome", "verdict"),
    [
        ([1, -np.inf], [1, -np.inf], [1, -np.inf], "close"),
        ([1, -np.inf], [1, -np.inf], [1, np.nan], "wrong"),
        ([1, 2], [2, 1], [0, 0], "inconclusive"),
        ([1, 2], [1, 2], [1, 2 + 1e-7], "inconclusive"),
        ([1, 2], [1, 2], [1, 2 + 1e-4], "wrong"),
        ([1, 2, 3], [2, 1, 3], [2, 1, 0], "wrong"),
        ([], [], [], "inconclusive"),
        ([0, 0], [0, 0], [0, 0], "inconclusive"),
        ([0, 0], [0, 0], [0, 1], "wrong"),
        ([np.nan], [np.nan], [np.nan], "inconclusive"),
        ([1, 2], [1, 2], "timeout", "inconclusive"),
        ([1, 2], [1, 2], "crash", "wrong"),
    ],
)
def test_a_measurement_claims_no_more_than_it_shows(own, nudged, outcome, verdict):
    own, nudged = ({"out": np.float64(values)} for values in (own, nudged))
    result = Outcome(fault=outcome) if isinstance(outcome, str) else Outcome((np.float64(outcome),))
    (found,) = measured(EagerRuns({}, own, nudged, own), result, 1, "float64", dict)
    assert found.verdict == verdict
