"""A Gemm's third operand, which may have more axes than the catalogue's bias."""

import pytest

from conformance.core.outcome import Outcome
from conformance.graphs import onnx as language
from conformance.graphs.trials import Trial
from conformance.ledger.matching import Ledger
from tests.graphs.written import backend, expectation

X = {"x": [[1, 2], [3, 4]]}


def test_it_must_broadcast_even_if_beta_is_0():
    with pytest.raises(ValueError, match="does not broadcast"):
        expectation("y = Gemm(x, x, c, beta=0.0)", X, {"c": [1, 2, 3]})


def test_a_fault_with_a_matrix_for_it_is_new():
    expected = expectation("y = Gemm(x, x, c)", X, {"c": [[1, 2], [3, 4]]})
    failure = Outcome(fault="exception", message="unheard of")
    trial = Trial.failed(expected, backend("ort-graph"), failure, "run")
    assert language.known_as_an_op(trial, Ledger.load()) is None
