"""`opconform check`. Each run loads PyTorch and exports, so one model tries many things at once."""

import sys

import numpy as np
import pytest
import torch

from conformance.backends.model import tracing, whole
from conformance.backends.model.loading import _base
from conformance.backends.stages import StageError
from conformance.checking.measuring import measured
from conformance.checking.records import Eager, Model
from conformance.checking.sites import grouped
from conformance.outcome import Outcome
from tests.helpers import ROOT, opconform, strict_json

HEADS = """
import torch, torchvision
import torch.nn.functional as F

class Heads(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.align = torchvision.ops.RoIAlign(2, 1.0, 2, aligned=True)

    def forward(self, image, rois, target, scale):
        pooled = self.align(image.mul_(scale), rois).mean((1, 2, 3))
        kept = torchvision.ops.batched_nms(rois[:, 1:], pooled, rois[:, 0].long(), 0.5)
        soft = F.cross_entropy(pooled[None], target[None])
        return {"kept": [kept], "losses": (soft, F.kl_div(pooled, target, reduction="sum")), "none": None}

def build():
    rois = torch.tensor([[0.0, 0, 0, 3, 3], [1, 1, 1, 4, 2]])
    return Heads(), (torch.randn(2, 3, 5, 5), rois, torch.tensor([0.25, 0.75]), 2)
"""


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Makes a model's file, for the worker's functions to load in this process."""
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)

    def written(source):
        (file := tmp_path / f"{tmp_path.name}.py").write_text(f"import torch\n{source}")
        return Model(str(file), "build", 0)

    return written


def test_each_call_is_found_with_its_place_and_values(model):
    trace = tracing.trace(heads := model(HEADS))
    sites = [calls.site for calls in grouped(trace.calls)]
    assert [(site.op, site.module, site.line, site.skipped) for site in sites] == [
        ("roi_align", "align", 12, ""),
        ("batched_nms", "", 13, ""),
        ("nms", "", 13, ""),
        ("cross_entropy", "", 14, "its targets are probabilities"),
        ("kl_div", "", 15, ""),
    ]
    assert sites[0].file == heads.module
    assert (sites[0].attrs["aligned"], sites[0].shapes["rois"]) == (True, (2, 5))
    assert {"mul", "mean"} <= trace.others.keys()
    assert (trace.labels, trace.chosen) == ({"input_1", "input_2"}, {"output['kept'][0]"})

    # The model doubles its image in place, and is in training mode: neither is changed.
    eager, base = whole.eager(heads, 8.0, trace.labels), _base(heads.module, "build", 0)
    assert np.array_equal(trace.calls[0].inputs["input"], 2 * base.example["input_0"].numpy())
    assert np.array_equal(eager.inputs["input_0"], 8 * base.example["input_0"].numpy())
    assert eager.inputs["input_2"].tolist() == [0.25, 0.75]
    assert eager.exact["output['losses'][1]"].dtype == np.float64


@pytest.mark.parametrize(
    "example", ["x", "(x,)", "[x]", "{'input': x}", "{'other': x}"], ids=range(5)
)
def test_the_forms_that_an_example_may_take(example, model):
    source = f"""
class First(torch.nn.Module):
    def forward(self, input):
        return -(input["other"] if isinstance(input, dict) else input[0]).sigmoid_()
x = torch.ones(2, 2)
def build(): return First(), {example}
"""
    assert [call.op for call in tracing.trace(model(source)).calls] == ["sigmoid", "neg"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def build(): return 1 / 0", r"build\(\) raised ZeroDivisionError.*line 2"),
        ("def build(): return torch.nn.ReLU()", r"returned a ReLU; it must return \(module"),
        ("def build(): return torch.ones(1), torch.nn.ReLU()", "not a torch.nn.Module"),
        ("def build(): return torch.nn.ReLU(), [1.0]", "must be or hold a torch.Tensor"),
        ("def build(): return torch.nn.Linear(2, 2), torch.ones(3)", "fails on its example"),
        ("def built(): ...", "Did you mean built"),
        ("import absent", "cannot be imported: ModuleNotFoundError"),
    ],
    ids=range(7),
)
def test_a_function_that_goes_wrong_is_named(source, message, model):
    with pytest.raises(StageError, match=message):
        tracing.trace(model(source))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.py", "must name a file and a function"),
        ("n.py:build", "no such file"),
        ("m.py:build --dtype int8", "unknown dtype"),
        ("m.py:build", "m.py:build: build() raised KeyError"),
    ],
)
def test_bad_input_exits_2(arguments, message, command, tmp_path):
    (tmp_path / "m.py").write_text("def build(): raise KeyError")
    status, output = command("check", *arguments.split())
    assert status == 2
    assert message in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("actual", "chosen", "verdict", "detail"),
    [
        (np.float32([1, 2.000001]), False, "close", ""),
        (np.float32([1, 2.01]), False, "wrong", "off by 0.01"),
        (np.float32([1, 2.01]), True, "inconclusive", "a tie"),
        (np.float32([1, np.nan]), True, "wrong", "NaN in 1 of 2"),
        (np.float32([1]), False, "wrong", "shape (1,)"),
        (np.float64([1, 2]), True, "wrong", "float64 instead of float32"),
    ],
)
def test_the_whole_model_is_measured_beside_eager(actual, chosen, verdict, detail):
    own = {"out": np.float32([1, 2])}
    eager = Eager({}, own, own, {"out": np.float64([1, 2])})
    (found,) = measured(eager, Outcome((actual,)), 1, ["out"] * chosen, "float32")
    assert found.verdict == verdict
    assert detail in found.detail


def check(name, *options, cwd):
    done = opconform("check", name, *options, cwd=cwd)
    assert "Traceback" not in done.stderr, done.stderr
    return done, strict_json(cwd / "conformance-report/results.json")["check"]


def test_the_recommender_is_flagged_and_then_clean_with_the_workaround(tmp_path):
    done, found = check(f"{ROOT}/examples/recommender.py:build", cwd=tmp_path)
    assert done.returncode == 1
    assert [(c["backend"], c["outcome"]) for c in found["configurations"]] == [
        ("ort-dynamo", "wrong"),
        ("ort-torchscript", "wrong"),
    ]
    problems = [p for c in found["configurations"] for p in c["problems"]]
    assert {(found["sites"][p["site"]]["op"], p["on"]) for p in problems} == {
        ("bce_with_logits", "generated")
    }
    assert "once input reaches about 16." in done.stdout
    assert "F.softplus(-input.abs())" in done.stdout
    assert "recommender.py" in (tmp_path / "conformance-report/index.html").read_text()

    done, found = check(f"{ROOT}/examples/recommender.py:build_safe", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert "Recommended: ort-dynamo" in done.stdout
    assert "softplus" in found["uncovered"]


def test_the_outcomes_are_kept_apart(tmp_path):
    (tmp_path / "heads.py").write_text(HEADS.replace("F.cross_entropy", "F.mse_loss"))
    options = ("--backend", "ort-torchscript", "--opset", "10,15,22", "--examples", "16")
    done, found = check("heads.py:build", *options, cwd=tmp_path)
    assert done.returncode == 1
    assert [c["outcome"] for c in found["configurations"]] == [
        "does not export",
        "wrong",
        "does not load",
    ]
    assert "wrong on your example" in done.stdout
    assert "roi_align at heads.py:11 in align" in done.stdout
    assert any(m["verdict"] == "wrong" for m in found["configurations"][1]["measurements"])


def test_resnet_raises_no_alarm(tmp_path):
    name = f"{ROOT}/examples/vision_models.py:resnet18"
    done, found = check(name, "--backend", "ort-torchscript", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert sum(site["calls"] for site in found["sites"] if site["op"] == "relu") == 17
    assert "conv2d" in found["uncovered"]
