"""`opconform check` on the backends that run a model in PyTorch. Compiling is slow, so most are nightly."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from conformance.backends.stages import StageError
from conformance.model.compiled import judging, parts, running
from conformance.model.compiled.narrowing import smallest_run
from conformance.model.compiled.records import Subject
from conformance.model.recording.records import TorchModel
from reports.format.setup import ON_CPU
from tests.helpers import opconform, strict_json

pytestmark = pytest.mark.slow
nightly = pytest.mark.nightly
MODELS = Path(__file__).with_name("models.py")
WRITTEN = running.WRITTEN


def line_of(comment):
    lines = MODELS.read_text().splitlines()
    return next(at for at, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


@pytest.fixture
def subject(monkeypatch):
    """For the worker's functions. The compiler `eager` traces as any other does, and builds nothing."""
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    return lambda name, compiler="", dtype="": Subject(
        TorchModel(str(MODELS), name, 0, dtype), compiler, ON_CPU
    )


def verdicts(subject, tensors):
    return {each.output: each.verdict for each in judging.judged(subject, tensors).measurements}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_outputs_and_all_that_is_written_are_judged_across_a_break(subject, dtype):
    model = subject("stateful", "eager", dtype)
    run = running.run(model)
    assert (run.graphs, run.breaks[0].endswith(f"models.py:{line_of('break')}")) == (2, True)
    written = [name + WRITTEN for name in ("example[1]", "model.mean", "model.steps")]
    assert verdicts(model, run.tensors) == dict.fromkeys(
        ["output['scores']", "output['best'][0]", *written], "close"
    )
    for name in run.tensors:  # A write that is left out, or an output that is.
        others = {k: v for k, v in run.tensors.items() if k != name}
        assert [k for k, v in verdicts(model, others).items() if v == "wrong"] == [name]
    spoiled = {**run.tensors, f"example[0]{WRITTEN}": np.zeros_like(run.tensors[written[0]])}
    assert verdicts(model, spoiled)[f"example[0]{WRITTEN}"] == "wrong"


@pytest.mark.parametrize(
    ("name", "gap"),
    [("random", "is random"), ("without_a_rule", "has no rule"), ("too_wide", "too wide")],
)
def test_what_cannot_be_judged_is_a_gap(subject, name, gap):
    found = judging.judged(model := subject(name), running.run(model).tensors)
    assert gap in found.gaps[0]
    assert all(each.verdict == "inconclusive" for each in found.measurements)


def test_a_model_that_comes_compiled_is_compiled_anew(subject):
    assert running.run(subject("precompiled", "eager")).calls == 4


def test_a_model_that_torch_compile_refuses_is_not_called_wrong(subject):
    with pytest.raises(StageError) as raised:
        running.run(subject("scripted", "eager"))
    assert raised.value.stage == "compile"


def test_a_fault_of_two_calls_is_narrowed_to_them(subject, monkeypatch, tmp_path):
    def fuses_wrongly(graph, example):
        for node in graph.graph.find_nodes(op="call_method", target="exp"):
            node.target = "exp2" if node.args[0].target == "sin" else "exp"
        graph.recompile()
        return graph.forward

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    model = dataclasses.replace(subject("gated"), compiler=fuses_wrongly)
    assert verdicts(model, running.run(model).tensors) == {"output": "wrong"}
    run = smallest_run(parts.count(model), lambda run: bool(parts.objection(model, run)))
    found = parts.described(model, run, "")
    assert [(c.name, c.place.module, c.place.line) for c in found.calls] == [
        ("sin", "1.step", line_of("first of the pair")),
        ("exp", "1.step", line_of("second of the pair")),
    ]
    assert not found.is_eager_wrong


def check(folder, name, *options, backend="inductor"):
    done = opconform("check", f"{MODELS}:{name}", "--backend", backend, *options, cwd=folder)
    assert "Traceback" not in done.stderr, done.stderr
    found = strict_json(folder / "conformance-report/results.json")["check"]["configurations"]
    return done.returncode, " ".join(done.stdout.split()), found[0]


def test_a_compiled_model_is_sound(tmp_path):
    status, output, found = check(tmp_path, "plain")
    assert (status, found["compilation"]["graphs"]) == (0, 1), output
    assert "torch.compile compiled 4 calls in 1 graph" in output


@nightly
@pytest.mark.parametrize(
    ("name", "backend", "dtypes"),
    [
        ("stateful", "inductor", "float32,float16,bfloat16"),
        ("dynamic", "inductor", "float32"),
        ("dynamic", "torch", "float32"),
    ],
)
def test_so_is_one_with_a_state_or_with_other_sizes(name, backend, dtypes, tmp_path):
    status, output, found = check(tmp_path, name, "--dtype", dtypes, backend=backend)
    assert status == 0, output
    assert any(each["inputs"] for each in found["measurements"]) == (name == "dynamic")


@nightly
@pytest.mark.parametrize(
    ("name", "calls", "comment", "entry"),
    [
        ("known_bug", "remainder", "remainder", "inductor-remainder-rounds-its-product"),
        ("wrong_fusion", "sin, exp", "second of the pair", None),
        ("wrong_at_another_size", "mean", "mean", None),
        ("lost_write", "lerp_", "write", None),
    ],
)
def test_a_wrong_model_is_narrowed_and_its_script_fails(name, calls, comment, entry, tmp_path):
    status, output, found = check(tmp_path, name)
    (layer,) = found["wrong_layers"]
    assert (status, layer["at_fault"]) == (1, "torch.compile"), output
    assert (layer["kind"], layer["line"], layer["entry"]) == (calls, line_of(comment), entry)
    assert f"models.py:{layer['line']}" in (tmp_path / "conformance-report/index.html").read_text()
    script = [sys.executable, "-B", found["compilation"]["script_file"]]
    assert "does not conform" in subprocess.run(script, capture_output=True, text=True).stderr


@nightly
@pytest.mark.parametrize(
    ("name", "status", "text"),
    [
        ("broken_compiler", 1, "torch.compile fails: RuntimeError: this pass is broken"),
        ("silent_fallback", 4, "the compiler failed, and eager ran in its place"),
        ("uncompiled", 4, "torch.compile compiled nothing"),
    ],
)
def test_what_was_not_compiled_is_never_sound(name, status, text, tmp_path):
    found, output, _ = check(tmp_path, name)
    assert (found, text in output) == (status, True), output
