"""`opconform check` judges the nodes inside bodies and functions, and the control nodes around them."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from conformance.frontends.onnx.protos import every_node
from conformance.model.graph import unrolling
from conformance.model.graph.reading import graph_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.inspection import Inspector
from conformance.model.layers.running import Runner
from conformance.model.simulation.simulator import simulated
from conformance.planning.options import Options
from conformance.planning.settings import settings_from
from reports.format.checks import NOT_CHECKED, SOUND, Configuration
from reports.text import layer_text
from tests import branching_models as models
from tests.helpers import ROOT
from tests.small_models import checker, model

pytestmark = pytest.mark.slow

MARKED = f"{ROOT}/tests/model/layers/marked.py"
OFF = "0.1% off"


def marked(proto, **faults):
    for node in every_node(
        [*proto.graph.node, *(n for each in proto.functions for n in each.node)]
    ):
        node.doc_string = faults.get(node.name, "")
    return proto


@pytest.fixture(scope="module")
def inspect():
    """On onnxruntime, or with faults on the module that plants them. One process serves each."""
    honest, faulty = (settings_from(Options(backend=[each])) for each in ("ort-graph", MARKED))
    ledger = honest.ledger()

    def inspected(case, *trusted, dtype=None, **faults):
        proto, inputs = case
        found = ModelWithInputs(graph_of(marked(proto, **faults).SerializeToString()), inputs)
        runner = Runner(pool, (faulty if faults else honest).backends[0], found)
        start = Configuration("runtime", found.graph.opset, found.main_dtype, SOUND)
        results = Inspector(ledger, lambda step: None, trusted=trusted).inspected(runner, start)
        return simulated(*results, dtype or found.main_dtype, lambda step: None).concluded()

    with honest.pool(ledger, as_users_do=True) as pool:
        yield inspected


def counts(found):
    return found.layers.judged, found.layers.moved, found.layers.unjudged


def wrong(found):
    return [(*each.nodes, each.inside) for each in found.wrong_layers]


def reasons(found):
    return {nodes: why for why, nodes in layer_text.unjudged(found)}


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (models.recurrence, (6, 1, 0)),
        (lambda: models.recurrence(kind="float16"), (6, 1, 0)),
        (models.halving, (4, 0, 0)),
        (models.nested, (7, 2, 0)),
        (models.scan, (5, 0, 0)),
        (models.scan_of_batches, (3, 1, 0)),
        (models.appending, (4, 4, 0)),
        (models.mapping, (5, 2, 0)),
        (models.calling, (7, 1, 0)),
    ],
    ids=range(9),
)
def test_an_honest_runtime_has_every_inner_node_judged(make, expected, inspect):
    found = inspect(make())
    assert (found.outcome, counts(found)) == (SOUND, expected), reasons(found)
    assert found.coverage.judged == found.coverage.operations
    assert found.inspection.error < (1e-2 if found.dtype == "float16" else 1e-6)


@pytest.mark.parametrize(
    ("make", "node", "fault", "inside"),
    [
        (models.branches, "squash", OFF, "in the then_branch of choice"),
        (models.branches, "product", f"{OFF}/inside", "in the then_branch of choice"),
        (models.recurrence, "sum", f"{OFF}/inside", "in iteration 0 of loop, and in 3 other"),
        (models.halving, "largest", "negated", "in iteration 0 of loop"),
        (
            models.nested,
            "odd",
            OFF,
            "in the else_branch of choice, in iteration 1 of inner, in iteration 2",
        ),
        (models.scan, "scale", OFF, "in iteration 0 of scan, and in 4 other"),
        (models.appending, "squash", OFF, "in iteration 0 of loop"),
        (models.mapping, "wave", OFF, "in iteration 0 of map"),
        (models.mapping, "before", OFF, ""),
        (models.branches, "choice", "other branch", ""),
        (models.recurrence, "loop", "one trip more", ""),
        (models.nested, "inner", "one trip more", "in iteration 0 of outer"),
        (
            models.nested,
            "choice",
            "other branch",
            "in iteration 0 of inner, in iteration 1 of outer",
        ),
        (models.scan, "scan", "forward", ""),
    ],
    ids=range(14),
)
def test_a_fault_names_its_node_alone(make, node, fault, inside, inspect):
    found = inspect(make(), **{node: fault})
    assert [(name, where[: len(inside) or None]) for name, where in wrong(found)] == [
        (node, inside)
    ]
    assert [row.nodes for row in found.rows if row.status == "wrong"] == [(node,)]


def test_a_fusion_inside_a_body_is_named_there(inspect):
    (found,) = inspect(models.recurrence(2), squash=f"{OFF}/fused").wrong_layers
    assert (found.nodes[-2:], found.inside[:12]) == (("sum", "squash"), "in iteration")


def test_a_fault_in_a_function_is_named_with_each_call(inspect):
    first, second = wrong(inspect(models.calling(), wave=OFF))
    assert first == ("wave", "in the function Block as called by first")
    assert second[0] == "wave@second"
    assert second[1].startswith("in the function Block as called by second, in iteration 0 of loop")


def test_a_fault_in_one_late_iteration_is_as_plain_as_in_the_first(inspect):
    body = """[loop] y = Loop<body = b (int64 i, bool go, float[2, 8] h) => (bool go, float[2, 8] next) {
        is_late = Equal(i, late) p = MatMul(h, w)
        next = If<then_branch = t () => (float[2, 8] r) { [rare] r = Sin(p) },
            else_branch = e () => (float[2, 8] r) { r = Cos(p) }>(is_late) }>(trips, on, x)"""
    weights = {"w": np.eye(8)[::-1], "late": np.int64(200), "trips": np.int64(202), "on": True}
    case = model("(float[2, 8] x) => (float[2, 8] y)", body, **weights), {"x": models.ROWS}
    found = inspect(case, rare=OFF)
    assert wrong(found) == [
        ("rare", "in the then_branch of loop/body/If_2, in iteration 200 of loop")
    ]


@pytest.mark.parametrize(
    ("case", "expected", "left"),
    [
        (models.branches(), (7, 0, 0), ("wave",)),
        (models.branches(x=-np.abs(models.ROWS)), (7, 0, 0), ("product", "squash")),
        (models.branches("at = NonZero(x) n = Size(at) c = Greater(n, one)"), (5, 3, 0), ("wave",)),
    ],
    ids=range(3),
)
def test_a_branch_that_these_inputs_do_not_take_is_made_to_run(case, expected, left, inspect):
    found = inspect(case)
    assert (found.outcome, counts(found)) == (SOUND, expected)
    assert found.coverage.judged == found.coverage.operations
    assert [row.nodes for row in found.rows if "made to run" in row.inside] == [left]


def test_branches_inside_one_that_is_not_taken_are_made_to_run_too(inspect):
    rows = "float[2, 8]"
    inner = f"""[inner] r = If<then_branch = t () => ({rows} a) {{ [wave] a = Sin(x) }},
        else_branch = e () => ({rows} b) {{ [squash] b = Tanh(x) }}>(second)"""
    body = f"""[outer] y = If<then_branch = t () => ({rows} c) {{ c = Cos(x) }},
        else_branch = e () => ({rows} r) {{ {inner} }}>(first)"""
    inputs = {"x": models.ROWS, "first": np.array(True), "second": np.array(True)}
    case = model(f"({rows} x, bool first, bool second) => ({rows} y)", body), inputs
    assert counts(inspect(case)) == (5, 0, 0)
    assert inspect(case, squash=OFF).outcome == NOT_CHECKED


@pytest.mark.parametrize(
    ("case", "faults", "kind", "expected", "left"),
    [
        (models.branches(), {"wave": OFF}, "If", (6, 0, 1), ("wave",)),
        (models.recurrence(0), {}, "Loop", (2, 1, 4), ("product", "sum", "squash", "wave")),
    ],
    ids=["a branch that is wrong when made to run", "a loop that does not start"],
)
def test_a_body_that_is_not_shown_to_be_right_is_not_checked(
    case, faults, kind, expected, left, inspect
):
    found = inspect(case, **faults)
    assert (found.outcome, list(found.coverage.open)) == (NOT_CHECKED, [kind])
    assert counts(found) == expected
    assert "Check the model also with inputs that do" in reasons(found)[left]
    assert found.coverage.judged < found.coverage.operations
    assert not inspect(case, kind, **faults).coverage.open


@pytest.mark.parametrize(
    "test", ["c = Identity(on)", "s = Shape(x) n = Gather(s, first) c = Greater(n, one)"]
)
def test_a_branch_that_no_input_of_these_shapes_takes_is_dead(test, inspect):
    found = inspect(models.branches(test))
    assert (found.outcome, found.layers.unjudged, found.coverage.dead) == (SOUND, 1, 1)
    assert reasons(found) == {("wave",): "no input of these shapes runs the else_branch of choice"}
    assert ("squash",) in [row.nodes for row in found.rows if row.status == "pass"]


def test_an_unknown_node_in_a_body_leaves_its_neighbours_judged(inspect):
    proto, inputs = models.halving()
    body = proto.graph.node[0].attribute[0].g
    body.node[1].input[0] = "odd"
    body.node.append(
        onnx.helper.make_node("SampleOp", ["next"], ["odd"], "odd", domain="com.microsoft")
    )
    found = inspect((proto, inputs))
    assert (found.outcome, found.coverage.open) == (
        NOT_CHECKED,
        {"com.microsoft.SampleOp": ("odd",)},
    )
    assert inspect((proto, inputs), "SampleOp").outcome == SOUND
    assert [each[0] for each in wrong(inspect((proto, inputs), halve=OFF))] == ["halve"]


def test_a_loop_that_is_too_long_has_only_its_first_iterations_judged(inspect, monkeypatch):
    monkeypatch.setattr(unrolling, "_MOST_STEPS", 100)
    monkeypatch.setattr(unrolling, "_FIRST_STEPS", 20)
    found = inspect(models.recurrence(1000))
    assert (found.outcome, counts(found)) == (NOT_CHECKED, (5, 1, 1))
    assert "too long to follow" in reasons(found)["loop",]
    assert [each[0] for each in wrong(inspect(models.recurrence(1000), sum=OFF))] == ["sum"]


def test_the_simulation_rounds_inside_a_body(inspect):
    body = """[loop] y = Loop<body = b (int64 i, bool go, float[2, 8] h) => (bool go, float[2, 8] next) {
        [square] s = Mul(h, h) [root] next = Sqrt(s) }>(trips, on, x)"""
    proto = model("(float[2, 8] x) => (float[2, 8] y)", body, trips=np.int64(5), on=True)
    assert inspect((proto, {"x": models.ROWS}), dtype="float16").simulation.is_enough
    found = inspect((proto, {"x": 300 * models.ROWS}), dtype="float16")
    assert (found.outcome, found.keep_float32) == ("wrong", ("square", "root"))
    assert [(each.tensor, each.node) for each in found.simulation.losses] == [("s", "square")]


@pytest.mark.parametrize(
    ("node", "fault"),
    [("sum", f"{OFF}/inside"), pytest.param("loop", "one trip more", marks=pytest.mark.nightly)],
)
def test_the_repro_shows_the_fault_and_its_cure(node, fault, command, tmp_path):
    proto, inputs = models.recurrence(2)
    check = checker(command, tmp_path)
    status, output, found = check(marked(proto, **{node: fault}), f"--backend={MARKED}", **inputs)
    assert (status, f"FIRST WRONG LAYER: {node} (" in output) == (1, True), output
    status, output = command("repro", found["wrong_layers"][0]["id"], "--out", "alone")
    assert (status, "CONFIRMED: the script shows it" in output) == (0, True), output
    onnx.save(marked(onnx.load(file := tmp_path / "alone/model.onnx")), file)
    mended = subprocess.run(
        [sys.executable, file.with_name("repro.py")], capture_output=True, text=True
    )
    assert (mended.returncode, mended.stdout.splitlines()[-1][:3]) == (0, "OK:"), mended.stdout


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("backend", "make"),
    [("tvm", models.branches), ("openvino", models.nested), ("openvino", models.scan)],
)
def test_other_runtimes_have_their_bodies_judged_too(backend, make, command, tmp_path):
    proto, inputs = make()
    options = (f"--backend={backend}", "--accept-unjudged=If")
    status, output, found = checker(command, tmp_path)(proto, *options, **inputs)
    assert (status, found["layers"]["judged"] >= 5) == (0, True), output
