"""What `opconform check` takes for evidence, and what for an explanation."""

import functools

import numpy as np
import pytest

from conformance.backends.registry import TORCHSCRIPT
from conformance.core.outcome import Outcome
from conformance.model.exports.exporting import exported
from conformance.model.exports.measuring import measured
from conformance.model.exports.script import Script
from conformance.model.pytorch import tie_breaking, tracing, whole
from tests.checking import model_writer
from tests.helpers import ROOT, opconform, strict_json

NET = """
import torchvision
import torch.nn.functional as F
class Net(torch.nn.Module):
    def forward(self, x): return {}
def build(): return Net().eval(), {}
"""
TIED, APART = "torch.tensor([1.0, 5, 5, 5, 0, 2, -1])", "torch.tensor([1.0, 5, 4, 3, 0, 2, -1])"
NMS = "torchvision.ops.nms(x[:, :4], x[:, 4], 0.45)"
CHAIN = "torch.tensor([[0.0, 0, 4, 1, 1], [1, 0, 5, 1, 1], [2, 0, 6, 1, 1]])"
AT_THRESHOLD = "torch.tensor([[0, 0, 1, 1, 2], [0, 0, 1, 0.45, 1]])"
TIE, DRAW = "a tie", "random draw"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "example", "actual", "reason"),
    [
        ("x.argmax()", TIED, 3, TIE),
        ("x.argmax()", TIED, 6, ""),
        ("x.argmax()", APART, 2, ""),
        ("x.argsort(descending=True)", TIED, [3, 1, 2, 5, 0, 4, 6], TIE),
        ("x.argsort(descending=True)", TIED, [3, 1, 2, 0, 5, 4, 6], ""),
        ("x.relu().topk(7).indices", APART, [1, 2, 3, 5, 0, 6, 4], TIE),
        ("x > 0.1", "torch.tensor([0.1, 0.5])", [True, True], TIE),
        ("x > 0", "torch.tensor([0.0, 0.5])", [True, True], ""),
        (NMS, CHAIN, [1], TIE),
        (NMS, AT_THRESHOLD, [0], TIE),
        (NMS, "torch.rand(50, 5)", range(39), ""),
        (NMS, "torch.rand(50, 5).index_fill(1, torch.tensor(4), 1)", range(39), ""),
        ("torch.randint(9, (3,)) + x.long()", "torch.zeros(3)", [8, 8, 8], DRAW),
        ("F.dropout(x, 0.1)", "torch.ones(99)", [0] * 9 + [1 / 0.9] * 90, DRAW),
        ("x + torch.rand(2)", "torch.ones(2)", [1.5, 1.5], DRAW),
        ("x + torch.rand(2).reciprocal()", "torch.ones(2)", [2, 1e6], DRAW),
        ("[torch.rand(2), x + 0][1]", "torch.ones(2)", [1, 2], ""),
    ],
    ids=range(17),
)
def test_only_evidence_explains_a_difference(body, example, actual, reason, tmp_path, monkeypatch):
    made = model_writer(tmp_path, monkeypatch)(NET.format(body, example))
    eager = whole.eager(made, 1.0, ())
    outcome = Outcome((np.array(actual, eager.outputs["output"].dtype),))
    (found,) = measured(
        eager, outcome, 1, "float32", lambda: tie_breaking.tie_ranges(made, 1.0, ())
    )
    assert (found.verdict == "wrong") == (not reason), found.detail
    assert found.verdict == "close" or reason in found.detail


RARE = "torch.rand(2) > 0.999999"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "actual"),
    [
        (RARE, np.array([False, False])),
        (RARE, np.array([False, True])),
        (f"x[{RARE}]", np.float32([1])),
        (f"x * x[{RARE}].size(0) + 1", np.float32([2, 2])),
    ],
    ids=range(4),
)
def test_a_rare_draw_is_no_evidence_and_excuses_no_other_output(
    body, actual, tmp_path, monkeypatch
):
    made = model_writer(tmp_path, monkeypatch)(NET.format(f"{body}, x + 1", "torch.ones(2)"))
    script = Script(made, tracing.trace(made).signature, TORCHSCRIPT.exporter, 18)
    export, _ = exported(script, functools.partial(whole.export, made, 18))
    eager = export.with_drawn(whole.eager(made, 1.0, ()))
    found = measured(eager, Outcome((actual, np.float32([2, 3]))), 1, "float32", dict)
    assert [each.verdict for each in found] == ["inconclusive", "wrong"]


def checked(body, example, tmp_path, backend="ort-torchscript"):
    (tmp_path / "m.py").write_text("import torch" + NET.format(body, example))
    done = opconform("check", "m.py:build", "--backend", backend, cwd=tmp_path)
    (found,) = strict_json(tmp_path / "conformance-report/results.json")["check"]["configurations"]
    return done.returncode, found["outcome"], " ".join(done.stdout.split())


@pytest.mark.slow
@pytest.mark.rotates
def test_reversed_boxes_fail_with_the_rule_that_they_break(tmp_path):
    status, outcome, text = checked(NMS, "torch.rand(50, 5)", tmp_path)
    assert (status, outcome, "Recommended" in text) == (1, "wrong", False)
    assert "breaks a rule of nms: boxes must not have reversed corners" in text.partition("FAIL")[2]


@pytest.mark.slow
@pytest.mark.rotates
def test_an_empty_output_and_a_random_one_are_no_evidence(tmp_path):
    body = "x[x > 999], torch.rand(9).reciprocal().long().expand(x.size(0), 9)"
    status, outcome, text = checked(body, "torch.rand(9)", tmp_path)
    assert (status, outcome) == (4, "not checked")
    assert "from one random draw to the next" in text
    assert text.endswith("1 of 1 configuration could not be checked in full")


@pytest.mark.slow
@pytest.mark.rotates
def test_a_wrong_layer_after_a_draw_and_a_changed_meaning_beside_it_are_found(tmp_path, plant):
    plant(**{"/Tanh": "0.1% off"})
    body = "(torch.rand(9) + x).tanh(), x * (1.0001 if torch.onnx.is_in_onnx_export() else 1) + 1"
    backend = f"{ROOT}/benchmarks/planted.py:torchscript"
    status, _, text = checked(body, "torch.rand(9)", tmp_path, backend)
    assert (status, text.endswith("first at /Tanh")) == (1, True), text
    assert "DIFFERS from PyTorch" in text


@pytest.mark.slow
def test_a_drawn_output_of_the_wrong_dtype_is_not_also_blamed_for_its_values(tmp_path):
    body = "(torch.rand(9) + x).to(torch.float64 if torch.onnx.is_in_onnx_export() else x.dtype)"
    status, _, text = checked(body, "torch.rand(9)", tmp_path)
    assert (status, "float64 instead of float32" in text) == (1, True), text
    assert "DIFFERS from PyTorch" not in text
