"""From a diverging graph to its smallest graphs, and to the ledger."""

import pytest

from conformance.graphs import onnx as language
from conformance.graphs import pursuit
from conformance.graphs.causes import Examiner
from conformance.graphs.tally import Tally
from conformance.graphs.trials import Wanted
from conformance.ledger.matching import Ledger
from conformance.workers.pool import Pool
from tests.graphs.test_patterns import ENTRY
from tests.graphs.written import backend, expectation, of, pass_file
from tests.helpers import ROOT

FAULTS = """
if node.op_type == "Abs" and before.op_type == "Neg":
    node.op_type = "Identity"
if node.op_type == "Floor" and any(node.output[0] in each.input for each in model.graph.node):
    node.op_type = "Ceil"
if node.op_type == "Cos":
    os.abort()
if node.op_type == "Sin":
    time.sleep(600)
if node.op_type == "Erf":
    node.input[0] = "nothing"
if node.op_type in ("Cosh", "Sinh"):
    size = {"Cosh": 10**15, "Sinh": 5 * 10**6}[node.op_type]
    model.graph.initializer.append(helper.make_tensor("size", 7, [1], [size]))
    model.graph.node.append(helper.make_node("ConstantOfShape", ["size"], ["zeros"]))
if node.op_type == "Atan":
    model.opset_import[0].version = 99
if node.op_type == "Tan":
    node.domain = "mine"
    model.opset_import.append(helper.make_opsetid("mine", 1))
"""
X = {"x": of("float32", [[0.3125, -1.75, 2.5], [4.25, -0.5, 1.5]], axes=["n", 3])}
BOTH = "a = Floor(x); b = Mul(a, c); d = Add(b, x); e = Neg(d); f = Abs(e); y = Add(f, a)"
NEGATED = ENTRY + 'in_graphs = [{ nodes = ["a = Neg(x)", "y = Abs(a)"] }]'


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    with Pool(case_timeout=1) as pool:
        yield backend(pass_file(tmp_path_factory.mktemp("pass"), FAULTS)), pool


def results(target, pool, ledger, *graphs):
    examiner = Examiner(language, target, pool, ledger)
    tally = Tally([examiner])
    for each in graphs:
        trial = examiner.tried(each)
        tally.add(examiner, trial, [*examiner.causes(trial)] if trial.symptom else [])
    return tally.results()


def test_each_cause_is_found_with_its_fewest_nodes(faulty):
    other = expectation("a = Floor(x); y = Sigmoid(a)", X)
    found = results(*faulty, Ledger(), expectation(BOTH, X, {"c": 3}), other)
    assert {(each.node_types, each.count) for each in found.new} == {
        (("Neg", "Abs"), 1),
        (("Floor", "Identity"), 2),
    }
    assert all(each.smallest.size == 1 for each in found.new)


def test_a_known_cause_does_not_hide_another(faulty):
    ledger = Ledger.load([("mine.toml", NEGATED)], divergences=False)
    found = results(*faulty, ledger, expectation(BOTH, X, {"c": 3}))
    assert {each.node_types[0]: each.entry for each in found.findings} == {
        "Neg": "mine",
        "Floor": None,
    }
    assert found.exit_status == 1


@pytest.mark.parametrize(
    ("kind", "symptom"),
    [
        ("Cos", "crash"),
        ("Sin", "timeout"),
        ("Erf", "invalid"),
        ("Atan", "invalid"),
        ("Cosh", "memory"),
        ("Sinh", "memory"),
    ],
)
def test_a_pass_that_fails_costs_one_graph(faulty, kind, symptom):
    graphs = [expectation(f"a = {each}(x); y = Relu(a)", X) for each in (kind, "Exp")]
    found = results(*faulty, Ledger(), *graphs)
    assert [(each.symptom, each.node_types) for each in found.new] == [(symptom, (kind,))]
    assert [(cell.cases, cell.failed) for cell in found.cells] == [(2, 1)]


def test_a_known_hang_leaves_other_graphs_their_full_time(faulty):
    known = ENTRY + 'in_graphs = [{ nodes = ["y = Sin(x)"], symptoms = ["timeout"] }]'
    ledger, hanging = Ledger.load([("mine.toml", known)]), expectation("y = Sin(x)", X)
    with Pool(case_timeout=1) as pool:
        examiner = Examiner(language, faulty[0], pool, ledger)
        assert [each.entry.id for each in examiner.causes(examiner.tried(hanging))] == ["mine"]
        assert examiner.tried(hanging).outcome.message == "no answer in 1 s"


def test_a_cause_that_has_killed_a_module_often_is_spared(faulty):
    examiner = Examiner(language, *faulty, Ledger())
    fatal, other = (expectation(f"a = {kind}(x); y = Relu(a)", X) for kind in ("Sinh", "Exp"))
    spared = []
    for _ in range(5):
        assert [*examiner.causes(examiner.tried(fatal))]
        spared.append(examiner.is_spared(fatal))
    assert spared == [False] * 4 + [True]
    assert not examiner.is_spared(other)


def test_a_module_that_fails_on_any_graph_has_one_finding(tmp_path, pool):
    graphs = [expectation(nodes, X) for nodes in ("y = Exp(x)", "a = Sin(x); y = Abs(a)")]
    found = results(backend(pass_file(tmp_path, "1 / 0")), pool, Ledger(), *graphs)
    assert [(each.node_types, each.count) for each in found.new] == [(("Identity",), 2)]


def test_a_fault_of_any_graph_at_one_opset_explains_none_at_another(tmp_path, pool):
    body = """
    if (model.opset_import[0].version == 13 and "y" in node.output) or node.op_type == "Abs":
        model.graph.initializer.append(helper.make_tensor("size", 7, [1], [5 * 10**6]))
        model.graph.node.append(helper.make_node("ConstantOfShape", ["size"], ["zeros"]))
    """
    graphs = [expectation("y = Exp(x)", X, opset=13), expectation("y = Abs(x)", X, opset=18)]
    found = results(backend(pass_file(tmp_path, body)), pool, Ledger(), *graphs)
    assert {(each.symptom, *each.node_types) for each in found.new} == {
        ("memory", "Identity"),
        ("memory", "Abs"),
    }


def test_a_node_that_cannot_be_judged_is_no_pass(faulty):
    found = results(*faulty, Ledger(), *(expectation(f"y = {k}(x)", X) for k in ("Tan", "Exp")))
    assert (found.exit_status, found.cells[0].unjudged) == (4, ("mine.Tan",))


def test_a_known_fault_of_one_op_is_not_reported_again(pool, ledger):
    graph = expectation("a = Neg(x); b = Sigmoid(a); y = Log(b)", {"x": [1, 17, 19.5]})
    (known,) = results(backend("ort-graph"), pool, ledger, graph).findings
    (new,) = results(backend("ort-graph"), pool, Ledger(), graph).new
    assert known.entry in {each.id for each in ledger.entries if "sigmoid" in each.ops}
    assert (new.node_types, new.at_fault.component) == (("Sigmoid",), "onnxruntime")


def test_a_graph_that_a_pass_changed_rightly_leads_to_one_that_it_gets_wrong(pool):
    examiner = Examiner(language, backend(ROOT / "examples/my_pass.py"), pool, Ledger())
    nodes = "a = Exp(x); b = Mul(x, c); d = Relu(b); y = Add(a, d)"

    def causes_near(factor):
        trial = examiner.tried(expectation(nodes, X, {"c": factor}))
        ((chosen, change),) = pursuit.most_promising([trial], 1).items()
        assert pursuit.is_promising(chosen)
        return pursuit.causes_near(chosen, change, examiner, Wanted([18]))

    for (cause,) in map(causes_near, (2, 3, 4)):
        assert [node.kind for node in cause.trial.case.nodes] == ["Mul", "Relu"]
