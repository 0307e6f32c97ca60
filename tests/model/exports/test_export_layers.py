"""`opconform check FILE.py:FUNC`, layer by layer."""

import json

import pytest

from tests.helpers import ROOT, opconform, strict_json
from tests.small_models import wrong

pytestmark = pytest.mark.slow

MODELS = """\
import torch
from torch import nn

class Shrink(nn.Module):
    def forward(self, x):
        return nn.functional.avg_pool2d(x, 2, divisor_override=3)

class TwoFaced(nn.Module):
    def forward(self, x):
        return x * (1.0001 if torch.onnx.is_in_onnx_export() else 1) + 1

class Norm(nn.Module):
    def forward(self, x):
        return x / (x * x).mean(-1, keepdim=True).sqrt()

class Recurrent(nn.LSTM):
    def forward(self, x):
        return super().forward(x.flatten(2))[0]

class Inverse(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.inverse())
    symbolic = staticmethod(lambda graph, x: graph.op("com.microsoft::Inverse", x).setType(x.type()))

class Inverted(nn.Module):
    def forward(self, x):
        return Inverse.apply(x + 4 * torch.eye(4))

def around(middle, gain=1):
    stem = [nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.Sigmoid()]
    nn.init.normal_(stem[1].weight)
    layers = [*stem[: 3 if gain == 1 else 1], middle, nn.LazyLinear(3)]
    return nn.Sequential(*layers).eval(), gain * torch.randn(1, 2, 6, 6)

def plain(): return around(nn.GELU())
def shrunk(): return around(Shrink())
def two_faced(): return around(TwoFaced())
def loud(): return around(Norm(), 2000)
def recurrent(): return around(Recurrent(16, 4))
def inverted(): return around(Inverted())
def half():
    model, x = loud()
    return model.half(), x.half()
"""


def check(folder, function, *options):
    (folder / "net.py").write_text(MODELS)
    done = opconform("check", f"net.py:{function}", "--examples", "16", *options, cwd=folder)
    assert "Traceback" not in done.stderr, done.stderr
    found = strict_json(folder / "conformance-report/results.json")["check"]
    return done.returncode, " ".join(done.stdout.split()), found


def test_a_plain_model_is_judged_in_full_and_a_planted_fault_has_its_place(tmp_path, monkeypatch):
    status, output, found = check(tmp_path, "plain")
    assert status == 0, output
    assert "Not covered" not in output
    assert [site["op"] for site in found["sites"]] == [
        "conv2d",
        "batch_norm",
        "sigmoid",
        "gelu",
        "linear",
    ]
    for each in found["configurations"]:
        assert (each["layers"]["unjudged"], each["inspection"]["meaning"]["verdict"]) == (
            0,
            "rounding",
        )
        assert each["judged"] == [0, 1, 2, 3, 4]

    monkeypatch.setenv("OPCONFORM_FAULTS", json.dumps({"/3/Gelu": "approximated"}))
    status, output, found = check(
        tmp_path, "plain", f"--backend={ROOT}/benchmarks/planted.py:torchscript"
    )
    assert (status, wrong(found["configurations"][0])) == (1, [["/3/Gelu"]])
    assert "/3/Gelu (Gelu) in model[3]" in output


@pytest.mark.rotates
def test_a_call_that_the_exporters_mistranslate_is_named_with_its_line(tmp_path):
    status, output, found = check(tmp_path, "shrunk")
    assert status == 1
    for each in found["configurations"]:
        (layer,) = each["wrong_layers"]
        assert (layer["kind"], layer["module"], layer["file"], layer["line"]) == (
            "AveragePool",
            "3",
            "net.py",
            6,
        )
        assert (layer["entry"], layer["effect"] > 0.01) == ("exporters-drop-divisor-override", True)
        assert "exporter" in layer["at_fault"]
    assert f"opconform repro {layer['finding']}" in output
    assert opconform("repro", layer["finding"], cwd=tmp_path).returncode == 0


@pytest.mark.rotates
def test_a_slight_change_of_meaning_is_traced_to_its_module(tmp_path):
    status, output, found = check(tmp_path, "two_faced")
    assert status == 1, output
    for each in found["configurations"]:
        assert {m["verdict"] for m in each["measurements"] if m["scale"] == 1} == {"close"}
        assert [(layer["module"], layer["kind"]) for layer in each["wrong_layers"]] == [
            ("3", "Mul + Add")
        ]


def test_float16_is_simulated_on_the_float32_export(tmp_path):
    status, output, found = check(
        tmp_path, "loud", "--dtype", "float16", "--backend", "ort-torchscript"
    )
    (each,) = found["configurations"]
    assert (status, each["keep_float32"]) == (1, ["/1/Mul", "/1/ReduceMean", "/1/Sqrt"]), output


def test_a_model_that_is_float16_already_is_simulated_too(tmp_path):
    status, output, found = check(tmp_path, "half", "--backend", "ort-torchscript")
    assert (status, found["configurations"][0]["simulation"]["dtype"]) == (1, "float16"), output
    assert "The first tensor to overflow is /1/Mul_output_0" in output


@pytest.mark.rotates
def test_an_export_with_a_node_that_is_not_judged_is_not_recommended(tmp_path):
    options = ("inverted", "--backend", "ort-torchscript")
    status, output, _ = check(tmp_path, *options)
    assert (status, "Recommended" in output) == (4, False), output
    assert "--accept-unjudged=com.microsoft.Inverse" in output
    assert check(tmp_path, *options, "--accept-unjudged", "com.microsoft.Inverse")[0] == 0


def test_the_export_of_an_lstm_is_sound(tmp_path):
    status, output, _ = check(tmp_path, "recurrent", "--backend", "ort-torchscript")
    assert (status, "Recommended" in output) == (0, True), output


def test_a_backend_that_runs_only_the_calls_has_not_checked_the_model(tmp_path):
    status, output, _ = check(tmp_path, "plain", "--backend", "ort-graph")
    assert (status, "Recommended" in output) == (4, False), output
    assert "runs only the calls" in output
