"""Unusual operands, which make a node invalid or undefined, or leave it outside the catalogue."""

import pytest

from conformance.core.outcome import Outcome
from conformance.graphs import onnx as language
from conformance.graphs.trials import Trial
from conformance.ledger.matching import Ledger
from tests.graphs.written import backend, expectation, of

X = {"x": [[1, 2], [3, 4]]}


def test_a_gemms_bias_must_broadcast_even_if_beta_is_0():
    with pytest.raises(ValueError, match="does not broadcast"):
        expectation("y = Gemm(x, x, c, beta=0.0)", X, {"c": [1, 2, 3]})


def test_a_fault_of_a_gemm_with_a_matrix_for_a_bias_is_new():
    expected = expectation("y = Gemm(x, x, c)", X, {"c": [[1, 2], [3, 4]]})
    failure = Outcome(fault="exception", message="unheard of")
    trial = Trial.failed(expected, backend("ort-graph"), failure, "run")
    assert language.known_as_an_op(trial, Ledger.load()) is None


def test_a_slices_ends_must_be_a_vector():
    with pytest.raises(ValueError, match="must be vectors"):
        expectation("y = Slice(x, a, b)", X | {"b": of("int64", [[1]])}, {"a": of("int64", [0])})


def test_output_padding_must_be_below_the_stride():
    with pytest.raises(ValueError, match="below the stride"):
        expectation("y = ConvTranspose(x, x, output_padding=[1])", {"x": [[[1, 2]]]})


def test_a_real_that_may_round_past_the_largest_integer_may_give_anything():
    nodes = "a = Cast(x, to='float32'); y = Cast(a, to='uint32')"
    (answer,) = expectation(nodes, {"x": of("uint32", [2**32 - 5, 2**31])}).truth.answers
    assert (answer.bound >= 2**32).tolist() == [True, False]


def test_a_named_axis_has_one_size():
    inputs = {"x": {"values": [1, 2], "axes": ["n"]}, "z": {"values": [3], "axes": ["n"]}}
    with pytest.raises(ValueError, match="the axis n has the size"):
        expectation("y = Add(x, z)", inputs)


def test_gathered_data_and_indices_must_have_the_same_batch():
    with pytest.raises(ValueError, match="same batch"):
        expectation("y = GatherND(x, i, batch_dims=1)", X, {"i": of("int64", [[0]])})


def test_a_scattered_index_must_lie_inside_its_axis():
    with pytest.raises(ValueError, match="outside its data"):
        expectation("y = ScatterElements(x, i, x)", X, {"i": of("int64", [[0, 0], [3, 1]])})
