"""`replay` and the draft ledger, on graphs."""

import json
import re
import shlex
import tomllib

import pytest

from conformance.graphs import onnx as language
from conformance.graphs.causes import Examiner
from conformance.graphs.tally import Tally
from conformance.ledger.matching import Ledger
from conformance.workers.pool import Pool
from reports.text import wording
from reports.text.draft import draft_ledger
from tests.graphs.written import backend, expectation, of, pass_file

FAULTS = """
if node.op_type == "Abs" and before.op_type == "Neg":
    node.op_type = "Identity"
if node.op_type == "Neg" and before.op_type == "Abs":
    node.op_type = "Identity"
if node.op_type == "LeakyRelu" and before.op_type == "Mul":
    del node.attribute[:]
if node.op_type == "Erf":
    raise KeyError(f"no rule for the node {node.output[0]} at 12")
if node.op_type == "Tan":
    node.domain = "mine"
    model.opset_import.append(helper.make_opsetid("mine", 1))
"""
X = {"x": [1.5, -2]}


def case_file(folder, nodes, constants=None, **fields):
    table = {"op": "graph", "nodes": nodes.split("; "), "inputs": X, "constants": constants or {}}
    (path := folder / "case.json").write_text(json.dumps(table | fields))
    return path


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return pass_file(tmp_path_factory.mktemp("pass"), FAULTS)


@pytest.fixture(scope="module")
def found_by(faulty):
    def found(graphs, ledger=""):
        examiner = Examiner(language, target, pool, Ledger.load([("draft", ledger)], False))
        tally = Tally([examiner])
        for trial in map(examiner.tried, graphs):
            tally.add(examiner, trial, [*examiner.causes(trial)] if trial.symptom else [])
        return tally.results()

    target = backend(faulty)
    with Pool() as pool:
        yield found


@pytest.mark.slow
def test_a_replay_judges_each_backend_and_names_the_nodes_at_fault(command, faulty, tmp_path):
    file = case_file(tmp_path, "a = Floor(x); b = Neg(a); y = Abs(b)")
    status, text = command("replay", file, f"--backend=ort,{faulty}", "--json")
    right, wrong = json.loads(text)
    assert (status, right["backend"], right["status"]) == (1, "ort-graph", "pass")
    assert (wrong["status"], wrong["expected"], wrong["actual"]) == ("fail", [1, 2], [-1, 2])
    assert wrong["rewritten"][-1] == "y = Identity(b)"
    assert [each["nodes"] for each in wrong["causes"]] == [["b = Neg(a)", "y = Abs(b)"]]


@pytest.mark.nightly
def test_a_findings_command_works_as_printed_and_cites_its_entry(command, found_by, tmp_path):
    (finding,) = found_by([expectation("a = Neg(x); y = Abs(a)", X)]).new
    (tmp_path / "cases").mkdir()
    (tmp_path / finding.smallest.file).write_text(json.dumps(finding.smallest.case))
    words = shlex.split(wording.replay_command(finding, finding.smallest, "."))[1:]
    status, text = command(*words)
    assert status == 1
    assert "y = Identity(t)" in text
    (tmp_path / "mine.toml").write_text(draft_ledger([finding]))
    status, text = command(*words, "--ledger=mine.toml")
    assert status == 0
    assert "Known (my_pass-value-Abs-Neg-" in text


@pytest.mark.nightly
def test_nodes_that_cannot_be_judged_are_no_pass(command, faulty, tmp_path):
    words = ("replay", case_file(tmp_path, "y = Tan(x)"), f"--backend={faulty}")
    status, text = command(*words)
    assert (status, "--accept-unjudged mine.Tan" in text) == (4, True)
    assert command(*words, "--accept-unjudged=Tan")[0] == 0


def nightly(*values):
    return pytest.param(*values, marks=pytest.mark.nightly)


@pytest.mark.parametrize(
    ("nodes", "numbers", "told"),
    [
        ("y = Relu(z)", [1], "no input, constant or earlier node gives 'z'"),
        ("y = Expand(x, c)", [10**7, 10**7, 2], "too large to evaluate"),
        nightly("y = ConstantOfShape(c)", [10**4, 10**4], "too large to evaluate"),
        nightly("y = Gather(x, c)", [7], "Gather has no answer"),
        nightly("y = Add(x, c)", [1], "cannot be judged"),
        nightly("y = Rellu(x)", [1], "has no Rellu"),
    ],
)
def test_a_graph_without_an_answer_is_refused(nodes, numbers, told, command, tmp_path):
    file = case_file(tmp_path, nodes, {"c": of("int64", numbers)})
    status, text = command("replay", file, "--backend=ort-graph", "--memory-limit=0.3")
    assert (status, told in text, "case.json" in text) == (2, True, True), text


def test_a_backend_of_another_language_is_refused(command, tmp_path):
    status, text = command("replay", case_file(tmp_path, "y = Abs(x)"), "--backend=torch")
    assert (status, "torch takes no ONNX graphs" in text) == (2, True)


def test_a_draft_accepts_each_wiring_of_a_finding_and_no_other_fault(found_by):
    texts = ("a = Neg(x); y = Abs(a)", "a = Abs(x); y = Neg(a)", "odd = Erf(x)")
    graphs = [expectation(each, X) for each in texts]
    draft = draft_ledger(found_by(graphs).new)
    assert [len(each["in_graphs"]) for each in tomllib.loads(draft)["divergence"]] == [1, 2]
    assert 'messages = ["no rule for the node"]' in draft
    assert found_by(graphs, draft).exit_status == 0
    other = expectation("a = Mul(x, x2); y = LeakyRelu(a, alpha=0.5)", X | {"x2": 2})
    assert found_by([other], draft).exit_status == 1


def test_a_drafts_suggested_conditions_hold_for_its_witness(found_by):
    graph = expectation("a = Mul(x, c); y = LeakyRelu(a, alpha=0.5)", X, {"c": 2})
    draft = draft_ledger(found_by([graph]).new)
    narrowed = re.sub(r"(?m)^# (?=when|    |\])", "", draft)
    (pattern,) = tomllib.loads(narrowed)["divergence"][0]["in_graphs"]
    assert {"is": "constant", "tensor": "c"} in pattern["when"]
    variable = expectation("a = Mul(x, c); y = LeakyRelu(a, alpha=0.5)", X | {"c": 2})
    assert [found_by([each], narrowed).exit_status for each in (graph, variable)] == [0, 1]


def test_nodes_under_another_op_are_told_what_they_need(command, tmp_path):
    status, text = command("replay", case_file(tmp_path, "y = Abs(x)", op="abs"))
    assert (status, 'has the op "graph"' in text) == (2, True)
