"""`opconform check`. Each run loads PyTorch and exports, so one model tries many things at once."""

import pytest

from tests.checking import HEADS
from tests.helpers import ROOT, opconform, strict_json

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.py", "must name a file and a function"),
        ("n.py:build", "no such file"),
        ("m.py:build --dtype int8", "unknown dtype"),
        ("m.py:build", "m.py:build: build() raised KeyError"),
        ("m.py:leave", "leave() did not return: the process exited with 7"),
    ],
)
def test_bad_input_exits_2(arguments, message, command, tmp_path):
    (tmp_path / "m.py").write_text(
        "import os\ndef build(): raise KeyError\ndef leave(): os._exit(7)"
    )
    status, output = command("check", *arguments.split())
    assert status == 2
    assert message in output
    assert "Traceback" not in output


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
    assert not any(c["layers"]["unjudged"] or c["unjudged"] for c in found["configurations"])
    assert "once input reaches about 16." in done.stdout
    assert "F.softplus(-input.abs())" in done.stdout
    assert "recommender.py" in (tmp_path / "conformance-report/index.html").read_text()

    done, found = check(f"{ROOT}/examples/recommender.py:build_safe", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert "Recommended: ort-dynamo" in done.stdout
    assert "softplus" in {site["op"] for site in found["sites"]}


def test_a_call_vouches_for_a_loop_that_is_too_long_to_follow(command, monkeypatch):
    monkeypatch.setattr("conformance.model.graph.unrolling._MOST_STEPS", -1000)
    subject = f"{ROOT}/examples/recommender.py:build_safe"
    status, output = command("check", subject, "--backend=ort-torchscript", "--examples=4")
    assert (status, "Checked as the calls that they come from: 1 Loop." in output) == (0, True), (
        output
    )


@pytest.mark.rotates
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
    assert "roi_align at heads.py:11 in model.align" in done.stdout
    assert any(m["verdict"] == "wrong" for m in found["configurations"][1]["measurements"])


def test_a_model_that_overruns_is_neither_wrong_nor_sound(tmp_path):
    (tmp_path / "m.py").write_text(
        "import torch\ndef build(): return torch.nn.Tanh(), torch.ones(1)"
    )
    (tmp_path / "slow.py").write_text(
        "import time\ndef load_onnx(model): return lambda _: time.sleep(99)"
    )
    options = ("--backend", "slow.py:torchscript", "--opset", "17", "--case-timeout", "2")
    done, found = check("m.py:build", *options, cwd=tmp_path)
    assert (done.returncode, found["configurations"][0]["outcome"]) == (4, "not checked")
    assert "needs a higher --case-timeout" in done.stdout


@pytest.mark.nightly
def test_resnet_raises_no_alarm(tmp_path):
    name = f"{ROOT}/examples/vision_models.py:resnet18"
    done, found = check(name, "--backend", "ort-torchscript", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert sum(site["calls"] for site in found["sites"] if site["op"] == "relu") == 17
    assert "conv2d" not in found["uncovered"]
    assert found["configurations"][0]["layers"]["unjudged"] == 0
