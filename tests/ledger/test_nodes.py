"""An entry explains a wrong layer of a model, though its node is no case of the catalogue."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from conformance.backends.registry import REGISTRY
from conformance.core.outcome import Outcome
from conformance.judging.judge import Truth
from conformance.ledger.entries import our_ledger
from conformance.model.graph.subgraph import case_of
from conformance.search.judged import JudgedCase
from tests.helpers import strict_json

ENTRY = "openvino-int64-is-int32"
(PLACE,) = next(entry.in_nodes for entry in our_ledger().divergence if entry.id == ENTRY)
LARGE = np.array([2**30, 2**30 + 5, 7, 2**33 + 1, -(2**34)])
OTHER = np.array([3, 2**30, 2**32 + 1, 1, 1])


def checked(command, folder, kind, *options):
    """The entry that the check names for a model of this one node."""
    inputs = {"x": LARGE} if kind in ("Abs", "Neg", "CumSum") else {"x": LARGE, "y": OTHER}
    axis = [numpy_helper.from_array(np.array(0), "axis")] * (kind == "CumSum")
    attrs = {"axis": 0} if kind == "Concat" else {}
    node = helper.make_node(kind, [*inputs, *(each.name for each in axis)], ["z"], **attrs)
    *given, z = (
        helper.make_tensor_value_info(n, onnx.TensorProto.INT64, [n]) for n in (*inputs, "z")
    )
    graph, opsets = helper.make_graph([node], "g", given, [z], axis), [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "m.onnx")
    np.savez(folder / "x.npz", **inputs)
    status, output = command("check", "m.onnx", "--inputs=x.npz", "--out=out", *options)
    (found,) = strict_json(folder / "out/results.json")["check"]["configurations"]
    (layer,) = found["wrong_layers"]
    assert (status, (layer["entry"] or "No ledger entry") in output) == (1, True), output
    return layer["entry"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=[pytest.mark.nightly] * (k != "CumSum")) for k in PLACE.ops]
)
def test_check_names_openvinos_narrow_integers(kind, command, tmp_path):
    assert checked(command, tmp_path, kind, "--backend=openvino") == ENTRY


def status(ledger, values, result, backend="openvino-graph", kind="CumSum"):
    node = helper.make_node("CumSum", ["input", "second"], ["z"])
    case = case_of([node], 18, {"input": values, "second": np.array(0)}, ["z"])
    scoped = ledger.for_node(kind, values.dtype.name, REGISTRY.backends[backend].at(18))
    return JudgedCase.of(Truth.of(case), Outcome((result.astype(values.dtype),)), scoped).status


def test_it_excuses_no_other_fault(ledger):
    right = np.cumsum(LARGE)
    wrapped, small = right.astype(np.int32), np.array([1, 2, 3])
    assert status(ledger, LARGE, right) == "pass"
    assert status(ledger, LARGE, wrapped) == "known"
    for wrong in (wrapped + 1, np.clip(right, -(2**31), 2**31 - 1), right - LARGE, 0 * right):
        assert status(ledger, LARGE, wrong) == "fail"
    assert status(ledger, small, small) == "fail"
    assert status(ledger, LARGE, wrapped, backend="ort-graph") == "fail"
    assert status(ledger, LARGE, wrapped, kind="ReduceSum") == "fail"


@pytest.mark.slow
@pytest.mark.nightly
@pytest.mark.parametrize(("low", "entry"), [(2**33, "mine"), (2**34, None)])
def test_a_users_entry_has_conditions_on_a_nodes_values(low, entry, command, tmp_path):
    (tmp_path / "mine.toml").write_text(f"""
        [[divergence]]
        id = "mine"
        title = "Large sums are wrong"
        component = "OpenVINO"
        kind = "bug"
        ops = ["cumsum"]
        backends = ["openvino-*"]
        symptoms = ["value"]
        cause = "Not known."
        workaround = "None."
        witness.backend = "openvino-graph"
        witness.case = {{ op = "neg", dtype = "float32", inputs = {{ input = [1] }} }}
        [[divergence.in_nodes]]
        ops = ["CumSum"]
        when = [
            {{ is = "input_between", input = "input", low = {low} }},
            {{ is = "expected_between", low = {2**31}, magnitude = true }},
            {{ is = "actual_between", high = {2**31}, magnitude = true }},
        ]
    """)
    options = ("--backend=openvino", "--no-ledger", "--ledger=mine.toml")
    assert checked(command, tmp_path, "CumSum", *options) == entry
