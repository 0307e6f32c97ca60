"""Programs on the real backends, and whose fault a divergence is."""

import pickle
from dataclasses import replace

import pytest

from conformance.backends.registry import REGISTRY
from conformance.graphs import pytorch as language
from conformance.graphs.causes import Examiner
from conformance.graphs.trials import Wanted
from conformance.ledger.entries import Pattern
from conformance.ledger.graphs import found_in
from conformance.ledger.matching import Ledger
from tests.graphs.pytorch.written import expectation
from tests.graphs.written import of

X = {"x": of("float32", [[1, -2, 3], [4, 5, -6]], axes=["n", 3])}
THROUGH_A_VIEW = (
    "s = abs(x); v = getitem(s, index=':, 1:'); w = add_(v, other=2); y = mul(s, other=3)"
)
TO_BOTH = "a = setitem_(x, c, index='0'); b = mul_(c, other=2); y = sum(a, dim=0)"
SIGMOID = """
[[divergence]]
id = "small"
title = "It loses digits"
kind = "accuracy"
ops = ["graph"]
backends = ["ort-graph"]
symptoms = ["value"]
component = "onnxruntime"
cause = "It is an approximation."
workaround = "None."
witness.backend = "ort-graph"
witness.case = { op = "graph", nodes = ["y = Sigmoid(x)"], inputs = { x = [-15] } }
in_graphs = [{ nodes = ["y = Sigmoid(x)"], when = [{ is = "between", tensor = "x", high = -9 }] }]
"""


def tried(name, found, pool):
    return language.tried(found, REGISTRY.backends[name], pool)


def causes(name, found, pool, ledger):
    backend = pickle.loads(pickle.dumps(REGISTRY.backends[name]))  # As a worker of `-n` gets it.
    examiner = Examiner(language, backend, pool, ledger)
    return [*examiner.causes(examiner.tried(found))]


def test_eager_is_right_on_generated_programs(pool):
    for number in range(40):
        assert tried("torch", language.generated(7, number, Wanted((18,))), pool).conforms


@pytest.mark.parametrize(
    "name",
    ["torch", "ort-torchscript", "ort-dynamo", pytest.param("inductor", marks=pytest.mark.nightly)],
)
def test_writes_to_an_input_and_to_a_buffer_are_part_of_the_result(name, pool):
    trial = tried(name, expectation(TO_BOTH, X, {"c": [7, 8, 9]}, opset=17), pool)
    assert trial.conforms
    assert [each.tolist() for each in trial.outcome.outputs] == [
        [11, 13, 3],
        [[7, 8, 9], [4, 5, -6]],
        [14, 16, 18],
    ]
    assert trial.target.opset == {"ort-dynamo": 18, "ort-torchscript": 17}.get(name)


def test_a_write_that_the_program_does_not_make_is_a_finding(pool):
    found, faulty = expectation("y = neg(x)", X), expectation("y = neg_(x)", X)
    found = replace(found, program=replace(found.program, text=faulty.program.text))
    assert tried("torch", found, pool).symptom == "mutation"


def test_a_lost_write_is_shrunk_laid_on_the_exporter_and_known(pool, ledger):
    found = expectation(THROUGH_A_VIEW, X)
    (new,) = causes("ort-torchscript", found, pool, Ledger())
    assert [node.kind for node in new.trial.case.nodes] == ["getitem", "add_"]
    assert new.blame.component == "the TorchScript exporter"
    (known,) = causes("ort-torchscript", found, pool, ledger)
    assert known.entry.id == "torchscript-loses-writes-through-views"


def test_a_runtime_s_fault_is_its_own_and_known_by_the_nodes_of_the_model(pool):
    found = expectation("t = neg(x); y = sigmoid(t)", {"x": [15]})
    (new,) = causes("ort-torchscript", found, pool, Ledger())
    assert new.blame.component == "onnxruntime"
    own = Ledger.load([("mine.toml", SIGMOID)], divergences=False)
    assert [each.entry.id for each in causes("ort-torchscript", found, pool, own)] == ["small"]


def test_one_call_is_matched_against_the_entries_of_its_op(pool, ledger):
    trial = tried(
        "ort-torchscript", expectation("y = remainder(x, z)", {"x": [1e9], "z": [3]}), pool
    )
    assert (
        language.known_as_an_op(trial, ledger).parts[0][1].id
        == "exported-remainder-rounds-its-product"
    )
    assert not language.known_as_an_op(trial, Ledger())


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("nodes", "component", "id"),
    [
        (
            "y = index_add(x, i, x, dim=0)",
            "onnxscript's optimiser",
            "onnxscript-drops-a-scatters-reduction",
        ),
        (
            "t = clamp_max(x, max=0.0); y = clamp_min(t, min=2.0)",
            "onnxscript's optimiser",
            "onnxscript-intersects-disjoint-clips",
        ),
        ("y = copy_(x, one)", "the dynamo exporter", "dynamo-copy-does-not-broadcast"),
    ],
)
def test_the_optimiser_is_told_from_the_exporter(nodes, component, id, pool, ledger):
    found = expectation(nodes, {"x": [1, 2]}, {"i": of("int64", [0, 1]), "one": [1]})
    assert language.blamed(tried("ort-dynamo", found, pool), pool).component == component
    assert [each.entry.id for each in causes("ort-dynamo", found, pool, ledger)] == [id]


@pytest.mark.parametrize(
    ("nodes", "condition", "holds"),
    [
        ("y = neg_(x)", {"is": "written"}, True),
        ("y = neg(x)", {"is": "written"}, False),
        ("y = gt(x, other=0)", {"is": "mixes_dtypes"}, True),
        ("y = neg(x)", {"is": "mixes_dtypes"}, False),
        ("y = flip(x, dims=[0, -1])", {"is": "call_attribute_between", "name": "dims", "high": -1}, True),
        ("y = flip(x, dims=[0])", {"is": "call_attribute_between", "name": "dims", "high": -1}, False),
        ("y = getitem(x, index='::2')", {"is": "attribute_like", "name": "index", "text": "::"}, True),
        ("y = getitem(x, index='1')", {"is": "attribute_like", "name": "index", "text": "::"}, False),
        ("y = squeeze(x, dim=-1)", {"is": "size_along", "low": 3}, True),
        ("y = squeeze(x, dim=0)", {"is": "size_along", "low": 3}, False),
        ("y = getitem(x, index='..., 2:1')", {"is": "selects_nothing"}, True),
        ("y = getitem(x, index='None, -1')", {"is": "selects_nothing"}, False),
        ("y = narrow(x, dim=0, start=0, length=2)", {"is": "passes_its_axis", "name": "length"}, False),
        ("y = unfold(x, dim=0, size=1, step=3)", {"is": "passes_its_axis", "name": "step"}, True),
    ],
)  # fmt: skip
def test_the_conditions_on_a_call(nodes, condition, holds):
    pattern = Pattern(("y = Any(x)",), ({**condition, "tensor": "y"},))
    assert any(found_in(expectation(nodes, X).wiring, pattern)) == holds
