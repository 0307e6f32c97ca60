"""A model check as a gate in CI: from Python, as JUnit, with accepted layers, and beside an earlier one."""

import gc
import os
import re
import signal
import subprocess
import sys
import threading
import tomllib
import warnings
from xml.etree import ElementTree

import msgspec
import numpy as np
import onnx
import psutil
import pytest

import opconform
from conformance.workers import reserve
from tests.helpers import ROOT, strict_json
from tests.small_models import encoder, model

pytestmark = pytest.mark.slow

IDS = {"ids": np.arange(12).reshape(2, 6)}
X = {"x": np.linspace(-2, 2, 32, dtype=np.float32).reshape(4, 8)}
# A node's comment names its fault, so that one worker serves all tests.
RUNTIME = """
import json, os, sys, onnx
sys.path.append({root!r})
from benchmarks import planted

def load_onnx(model):
    nodes = onnx.load_from_string(model).graph.node
    os.environ["OPCONFORM_FAULTS"] = json.dumps({{n.name: n.doc_string for n in nodes if n.doc_string}})
    return planted.load_onnx(model)
"""
SCALED = """
import onnxruntime
from helper import SCALE

SHIFT = float(open("shift.txt").read())

def load_onnx(model):
    session = onnxruntime.InferenceSession(model)
    return lambda inputs: [SCALE * each + SHIFT for each in session.run(None, inputs)]
"""
FUSING = """
import onnx, onnxruntime

def load_onnx(content):
    model = onnx.load_from_string(content)
    seen = {each.name for each in (*model.graph.input, *model.graph.output)}
    for node in model.graph.node:
        if node.op_type == "Neg" and node.input[0] not in seen:
            node.op_type = "Identity"
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda inputs: session.run(None, inputs)
"""


def chain(scale=2.0, name="first"):
    proto = model(
        "(float[4, 8] x) => (float[4, 8] y)",
        "[first] a = Tanh(x) [second] b = Mul(a, scale) [third] y = Exp(b)",
        scale=scale,
    )
    proto.graph.node[0].name = name
    return proto


def outcome(*arguments, **options):
    """Its exit status, its text and its record."""
    try:
        return 0, "", opconform.check_model(*arguments, **options)
    except (AssertionError, opconform.NotJudged) as error:
        return (
            1 if isinstance(error, AssertionError) else 4,
            " ".join(str(error).split()),
            error.check,
        )


def workers():
    return {each.pid for each in psutil.Process().children() if each.status() != "zombie"}


@pytest.fixture(scope="module", autouse=True)
def no_worker_is_left():
    yield
    reserve.clear()


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Gives a function that checks a model on a runtime with faults."""
    folder = tmp_path_factory.mktemp("runtime")
    (folder / "mine.py").write_text(RUNTIME.format(root=str(ROOT)))

    def check(faults, proto=None, **options):
        for node in (proto := proto or chain()).graph.node:
            node.doc_string = faults.get(node.name, "")
        return outcome(proto, X, backend=folder / "mine.py", **options)

    return check


@pytest.fixture(scope="module")
def draft(faulty, tmp_path_factory):
    status, text, _ = faulty({"first": "1% off"}, out=(out := tmp_path_factory.mktemp("report")))
    (file,) = (out / "drafts").iterdir()
    assert (status, str(file) in text) == (1, True)
    assert file.name in (out / "index.html").read_text("utf-8")
    return file


def test_the_record_is_that_of_the_command(command, tmp_path):
    onnx.save(encoder(1), "m.onnx")
    np.savez("ids.npz", **IDS)
    record = opconform.check_model(tmp_path / "m.onnx", "ids.npz")
    assert sorted(os.listdir()) == ["ids.npz", "m.onnx"]
    assert command("check", tmp_path / "m.onnx", "--inputs", "ids.npz")[0] == 0
    stored = strict_json(tmp_path / "conformance-report/results.json")["check"]
    assert msgspec.json.decode(msgspec.json.encode(record)) == stored


def test_the_callers_process_and_model_stay_as_they_are(capfd):
    def state():
        handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
        collector = gc.get_threshold(), gc.isenabled()
        own = dict(os.environ), os.getcwd(), [*sys.path], np.geterr(), [*warnings.filters]
        return handlers, collector, own, proto.SerializeToString(), inputs["x"].tobytes()

    proto = model("(float[4, 8] x) => (float[4, 8] y)", "y = Exp(a) a = Mul(x, big)", big=-99.0)
    inputs = {"x": np.abs(X["x"])}
    with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
        before = state()
        assert opconform.check_model(proto, inputs).configurations[0].layers.judged == 2
        assert state() == before
    assert capfd.readouterr() == ("", "")


def test_what_is_not_checked_raises_not_judged():
    proto = model("(float[4, 8] x) => (float[4, 8] y)", "a = Exp(x) y = com.microsoft.SampleOp(a)")
    with pytest.raises(opconform.NotJudged, match=r"\ANOT CHECKED"):
        opconform.check_model(proto, X)
    assert opconform.check_model(proto, X["x"], accept_unjudged=["SampleOp"]).exit_status == 0


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((3,), {}, "must be a path, an onnx.ModelProto or a torch.nn.Module, not int"),
        (("absent.onnx",), {}, "absent.onnx: cannot be read"),
        ((onnx.ModelProto(),), {}, "no outputs"),
        ((chain(), []), {}, "empty list"),
        ((chain(), [X, {"z": X["x"]}]), {}, r"inputs\[1\]: the model has no input 'z'"),
        ((chain(), 5), {}, "must be a dict of arrays"),
        ((chain(),), {"budget": 0.1}, "Name the original"),
        ((chain(),), {"against": chain(), "budget": float("nan")}, "above 0"),
        ((chain(),), {"against": chain(), "budget": 0}, "above 0"),
        ((chain(),), {"against": 3}, "against must be"),
        ((chain(),), {"dynamic_shapes": {}}, "is for a torch.nn.Module"),
        ((chain(),), {"seed": -1}, "--seed takes"),
        (("model.py:build",), {"against": "a.onnx"}, "compares two ONNX files"),
    ],
)
def test_a_wrong_call_is_a_value_error(arguments, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        opconform.check_model(*arguments, **options)
    assert type(caught.value) is ValueError


def test_a_worker_serves_later_calls_in_any_folder_and_is_replaced_if_it_dies(
    tmp_path, monkeypatch
):
    reserve.clear()
    others = workers()
    opconform.check_model(chain(), X)
    first = workers() - others
    monkeypatch.chdir(tmp_path)
    onnx.save(encoder(1), "here.onnx")
    opconform.check_model("here.onnx", IDS)
    assert workers() - others == first != set()
    for each in first:
        os.kill(each, signal.SIGKILL)
    assert opconform.check_model(chain(), X).exit_status == 0


@pytest.mark.nightly
def test_an_edited_runtime_module_is_imported_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    proto = model("(float[4, 8] x) => (float[4, 8] y)", "y = Exp(x)")
    files = {"scaled.py": SCALED, "helper.py": "SCALE = 1", "shift.txt": "0"}

    def status(**changes):
        for name, text in changes.items():
            (tmp_path / name).write_text(text)
        return outcome(proto, X, backend="scaled.py")[0]

    assert status(**files) == 0
    before = workers()
    assert (status(), workers()) == (0, before)
    assert status(**{"helper.py": "SCALE = 2"}) == 1
    assert status(**{"helper.py": "SCALE = 1"}) == 0
    assert status(**{"shift.txt": "1"}) == 1


@pytest.mark.nightly
def test_a_call_after_a_timeout_or_from_an_ended_thread_is_sound(tmp_path):
    hanging = "import time\ndef load_onnx(model): time.sleep(60)"
    (file := tmp_path / "hangs.py").write_text(hanging)
    assert outcome(chain(), X, backend=[file, "ort"], case_timeout=1)[0] == 4
    (thread := threading.Thread(target=opconform.check_model, args=(chain(), X))).start()
    thread.join()
    assert outcome(chain(), X)[0] == 0


@pytest.mark.nightly
def test_an_onnx_model_needs_no_pytorch_and_no_worker_outlives_the_caller(tmp_path):
    onnx.save(chain(), tmp_path / "m.onnx")
    (tmp_path / "reference.py").write_text("OWN = 1")
    code = """
import sys, psutil, reference, opconform
sys.modules["torch"] = None
for _ in range(2):
    opconform.check_model("m.onnx")
print(reference.OWN, *(each.pid for each in psutil.Process().children()))
"""
    done = subprocess.run(
        [sys.executable, "-W", "error", "-B", "-c", code],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    own, *children = map(int, done.stdout.split())
    assert (own, bool(children), any(map(psutil.pid_exists, children))) == (1, True, False)
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "reference.py"]


def test_junit_has_a_case_for_each_configuration_and_for_the_comparison(faulty, tmp_path):
    def cases():
        suite = ElementTree.parse(tmp_path / "new/junit.xml").find("testsuite")
        assert int(suite.get("tests")) == len(suite)
        assert int(suite.get("failures")) == len(suite.findall("*/failure"))
        return {each.get("name"): each[0] for each in suite}

    name, junit = '<a & "b">\x01', {"junitxml": tmp_path / "new/junit.xml"}
    faulty({name: "1% off"}, chain(name=name), dtype=["float32", "float16"], **junit)
    assert {name: each.tag for name, each in cases().items()} == {
        "mine, opset 20, float32": "failure",
        "mine, opset 20, float16": "failure",
    }
    assert 'FIRST WRONG LAYER: <a & "b">\\x01' in cases()["mine, opset 20, float32"].text
    faulty({}, **junit)
    assert [each.tag for each in cases().values()] == ["system-out"]
    unjudged = model("(float[4, 8] x) => (float[4, 8] y)", "y = com.microsoft.SampleOp(x)")
    faulty({}, unjudged, against=unjudged, **junit)
    assert [*cases()] == ["mine, opset 20, float32", "against the original"]
    assert cases()["mine, opset 20, float32"].tag == "error"


def test_a_draft_accepts_its_layer_and_says_so(faulty, draft, tmp_path):
    status, _, check = faulty({"first": "1% off"}, ledger=draft, out=tmp_path)
    (found,), (entry,) = check.configurations, tomllib.loads(draft.read_text())["layer"]
    assert (status, found.wrong_layers) == (0, ())
    assert [(e.nodes, e.accepted) for e in found.inspection.accepted] == [(("first",), entry["id"])]
    assert "but for 1 wrong layer that your ledger accepts" in (tmp_path / "index.html").read_text()
    assert not (tmp_path / "drafts").exists()


@pytest.mark.parametrize(
    ("faults", "proto", "wrong", "message"),
    [
        (
            {"first": "1% off", "third": "0.1% off"},
            chain(),
            "third",
            "accepted by your ledger: first",
        ),
        ({"second": "1% off"}, chain(), "second", "was not needed"),
        ({"first": "10% off"}, chain(), "first", "its error is 0.1, and the entry allows 0.03"),
        ({"first": "NaN"}, chain(), "first", "for the symptom value"),
        ({"first": "1% off"}, chain(3.0), "first", "for another model"),
    ],
)
def test_a_draft_accepts_nothing_else(faults, proto, wrong, message, faulty, draft):
    status, text, check = faulty(faults, proto, ledger=draft)
    assert (status, [e.nodes for e in check.configurations[0].wrong_layers]) == (1, [(wrong,)])
    assert message in text


def test_an_entry_without_models_holds_for_other_weights(faulty, draft, tmp_path):
    lines = [line for line in draft.read_text().splitlines() if not line.startswith("models")]
    (file := tmp_path / "ours.toml").write_text("\n".join(lines))
    assert faulty({"first": "1% off"}, chain(3.0), ledger=file)[0] == 0


def test_an_accepted_layer_that_blinds_later_ones_leaves_them_unchecked(faulty, tmp_path):
    name = 'odd\x7f "name"\n𝄞'
    faulty({name: "NaN"}, chain(name=name), out=tmp_path)
    status, text, _ = faulty({name: "NaN"}, chain(name=name), ledger=[*tmp_path.glob("drafts/*")])
    assert (status, "Not judged: second, third" in text) == (4, True)


def test_an_accepted_layer_does_not_make_16_bits_enough(faulty, tmp_path):
    faulty({"first": "1% off"}, chain(20.0), dtype="float16", out=tmp_path)
    ledger = [*tmp_path.glob("drafts/*")]
    status, text, _ = faulty({"first": "1% off"}, chain(20.0), dtype="float16", ledger=ledger)
    assert (status, text.startswith("FAIL: float16 is not enough")) == (1, True)


@pytest.mark.nightly
def test_an_accepted_layer_hides_none_that_matter_only_together(faulty, tmp_path):
    body = "[first] z = Tanh(x) s0 = Abs(x)"
    body += "".join(f" [step_{n}] s{n + 1} = Mul(s{n}, more)" for n in range(300))
    proto = model("(float[4, 8] x) => (float[4, 8] z, float[4, 8] s300)", body, more=1.01)
    slight = {f"step_{n}": "a few roundings off" for n in range(12)}
    assert faulty({"step_3": "a few roundings off"}, proto)[0] == 0
    faulty({"first": "1% off"}, proto, out=tmp_path)
    status, _, check = faulty(
        {"first": "1% off", **slight}, proto, ledger=[*tmp_path.glob("drafts/*")]
    )
    wrong = check.configurations[0].wrong_layers
    assert (status, [each.nodes[0] for each in wrong]) == (1, [*slight])
    assert any(each.together for each in wrong)


@pytest.mark.nightly
def test_a_wrong_fusion_can_be_accepted(tmp_path):
    (runtime := tmp_path / "fusing.py").write_text(FUSING)
    proto = model("(float[4, 8] x) => (float[4, 8] y)", "a = Tanh(x) b = Neg(a) y = Exp(b)")
    assert outcome(proto, X, backend=runtime, out=tmp_path)[0] == 1
    assert outcome(proto, X, backend=runtime, ledger=[*tmp_path.glob("drafts/*")])[0] == 0


@pytest.mark.nightly
def test_a_wrong_layer_of_a_live_module_can_be_accepted(tmp_path, plant):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU(), torch.nn.Linear(8, 4))
    call = net, torch.randn(5, 8)
    options = {"backend": f"{ROOT}/benchmarks/planted.py:dynamo"}
    plant(node_gelu="1% off")
    assert outcome(*call, **options, out=tmp_path)[0] == 1
    options["ledger"] = [*tmp_path.glob("drafts/*")]
    assert outcome(*call, **options)[0] == 0
    plant(node_gelu="1% off", node_linear_1="0.1% off")
    assert outcome(*call, **options)[0] == 1


def test_a_diff_of_two_checks_names_the_layers_that_changed(faulty, command, tmp_path):
    faulty({"first": "1% off", "second": "1% off"}, out="old")
    faulty({"second": "10% off", "third": "1% off"}, out="new")
    status, output = command("diff", "old", "new", "--out", "changes")
    kinds = dict(
        zip(*[iter(re.split(r"\n(New|Less accurate|Fixed):", output)[1:])] * 2, strict=True)
    )
    named = {kind: re.findall(r"layer (\w+)", text) for kind, text in kinds.items()}
    assert (status, named) == (
        1,
        {"New": ["third"], "Less accurate": ["second"], "Fixed": ["first"]},
    )
    for name in ("diff.md", "diff.html"):
        assert "layer third (Exp, value)" in (tmp_path / "changes" / name).read_text("utf-8")
    assert command("diff", "old", "old")[0] == 0
