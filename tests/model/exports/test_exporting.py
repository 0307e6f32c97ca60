"""`opconform check` tries the user's own export first, and says what it had to change."""

import dataclasses
import functools
import subprocess
import sys

import numpy as np
import onnx
import pytest

from conformance.backends.onnx import ort
from conformance.backends.program import Blueprint
from conformance.backends.registry import DYNAMO, TORCHSCRIPT
from conformance.model import errors
from conformance.model.exports.exporting import exported
from conformance.model.exports.script import Script
from conformance.model.pytorch import tracing, whole
from reports.format.checks import Configuration, ModelCheck
from reports.format.results import Results
from reports.text import check_text
from reports.text.saved import SavedReport
from tests.checking import model_writer
from tests.helpers import opconform, strict_json

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

OUTPUTS, INPUTS = "leaving out output[1] (Cache)", "passing its inputs as a flat tuple of tensors"
NET = """
import enum, random, types
import torch.nn.functional as F
class Cache: ...
Key = enum.Enum("Key", "A")
def untracked(y):
    if y.requires_grad:
        raise RuntimeError("it is tracked")
    return y
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.{layer}
    def forward(self, {parameters}): return {body}
def build():
    x, y = torch.randn(2, 3), torch.randn(2, 3) * random.random()
    return Net(), {example}
"""


def net(body, parameters="x", example="x", layer="Linear(3, 3)"):
    return NET.format(body=body, parameters=parameters, example=example, layer=layer)


@pytest.fixture
def model(tmp_path, monkeypatch):
    return model_writer(tmp_path, monkeypatch)


def export_of(made, source):
    script = Script(made, tracing.trace(made).signature, source.exporter, 18)
    return script, *exported(script, functools.partial(whole.export, made, 18))


SWAPPED = net("x - n * y", "x, n=2, y=None, more=None", "{'y': y, 'x': x}")
BOXED = net("self.linear(x.a) - x.b, Cache()", example="types.SimpleNamespace(a=x, b=y)")
ODD_KEYS = net("{Key.A: x['\\'\"\\n'] + 1, 'b': Cache()}", example="({'\\'\"\\n': x},)")
MODELS = {
    "plain": (net("self.linear(x)"), TORCHSCRIPT, []),
    "keywords": (SWAPPED, TORCHSCRIPT, []),
    "keywords-dynamo": (SWAPPED, DYNAMO, []),
    "number": (net("x * n - y", "x, n, y", "(x, 3, y)"), DYNAMO, []),
    "size": (net("x.shape[0], x + 1"), TORCHSCRIPT, []),
    "cache": (net("x + 1, Cache()", "x, unused=1"), TORCHSCRIPT, [OUTPUTS]),
    "grad": (net("untracked(self.linear(x)), None"), TORCHSCRIPT, ["entering torch.no_grad()"]),
    "boxed": (BOXED, TORCHSCRIPT, [INPUTS, OUTPUTS]),
    "boxed-dynamo": (BOXED, DYNAMO, [INPUTS, OUTPUTS]),
    "odd-keys": (ODD_KEYS, TORCHSCRIPT, [INPUTS, "leaving out output['b'] (Cache)"]),
    "dropout": (net("F.dropout(x, training=self.training) + 1"), DYNAMO, ["calling model.eval()"]),
    "lazy": (
        net("self.linear(x)", layer="LazyLinear(3)"),
        TORCHSCRIPT,
        ["calling model.eval()", "running it once to make its lazy weights"],
    ),
    "float16": (net("self.linear(x)"), TORCHSCRIPT, ["casting it to float16"]),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_needed_changes_are_named_and_the_printed_call_gives_that_export(
    name, model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    source, exporter, changes = MODELS[name]
    made = dataclasses.replace(model(source), dtype=name * (name == "float16"))
    script, export, plain_error = export_of(made, exporter)
    assert (list(script.phrases(export.changes)), export.error) == (changes, "")
    assert bool(plain_error) == (list(export.changes) != script.required)

    exec(script.whole(export.changes), {})
    eager = whole.eager(made, 1.0, ())
    for content in (export.file.content, onnx.load("model.onnx").SerializeToString()):
        outputs = ort.load(Blueprint("model", ""), content)(export.feed(eager.inputs))
        tensors = [output for output, kept in zip(outputs, export.kept, strict=True) if kept]
        for actual, expected in zip(tensors, eager.outputs.values(), strict=True):
            np.testing.assert_allclose(actual, expected, atol=2e-3)


@pytest.mark.nightly
def test_a_model_with_a_cache_is_recommended_only_with_the_change(tmp_path):
    (tmp_path / "my net's.py").write_text("import torch" + net("x.repeat(x.size(0), 1), Cache()"))
    done = opconform("check", "my net's.py:build", "--backend", "ort-torchscript", cwd=tmp_path)
    (found,) = strict_json(tmp_path / "conformance-report/results.json")["check"]["configurations"]
    assert (done.returncode, found["changes"]) == (0, [OUTPUTS]), done.stderr
    assert found["plain_error"].endswith("unsupported type: Cache")
    text, headline = " ".join(done.stdout.split()), done.stdout.splitlines()[-1]
    assert found["plain_error"] in text
    assert f"float32, after {OUTPUTS}." in text
    assert f"but only after {OUTPUTS}" in headline
    page = (tmp_path / "conformance-report/index.html").read_text("utf-8")
    assert all(part in page for part in (OUTPUTS, "type: Cache", "register_forward_hook"))

    # Its only call of the catalogue is `size`.
    assert "1 pass" not in text
    assert headline.endswith("whole model alone: no arithmetic call was judged")

    printed = done.stdout.partition("The export for")[2].partition("\n\n")[0].splitlines()[1:]
    code = "\n".join(line.removeprefix("    ") for line in printed)
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True)
    assert len(onnx.load(tmp_path / "model.onnx").graph.output) == 1


def test_an_export_that_nothing_mends_shows_both_errors_in_whole_lines(model):
    body = "(fail() if torch.jit.is_tracing() else x)"
    source = "def fail(): raise ValueError('word ' * 200 + 'end\\n' + 'next ' * 99)" + net(body)
    _, export, plain_error = export_of(model(source), TORCHSCRIPT)
    assert export.file is None
    assert [line.split()[-1] for line in plain_error.splitlines()] == ["end", "next"]
    failed = Configuration(
        "ort", 18, "float32", "does not export", export.error, plain_error="A: b", changes=("x",)
    )
    text = " ".join(
        check_text.verdict(Results(check=ModelCheck("", (), (failed,))), SavedReport("")).split()
    )
    assert "fails: A: b It does not export after x either: ValueError: word" in text
    assert "word end ... and 1 more line in the report" in text


def test_a_runtimes_error_is_fetched_uncut(model):
    module = model("def load_onnx(model): raise KeyError('word ' * 200 + 'end')").module
    code, valid = "conformance.backends.user.runtimes", onnx.ModelProto().SerializeToString()
    message = errors.of_runtime(code, Blueprint("model", "", module=module), valid, {})
    assert message.endswith("word end'")


@pytest.mark.nightly
def test_a_default_that_the_tracer_spoils_is_wrong_unless_the_call_was_changed_anyway(tmp_path):
    body = "(x + 1 if isinstance(keep, int) else x - 1), *([Cache()] if self.cached else [])"
    source = net(body, "x, keep=0").replace("def build():", "def build(cached=False):")
    more = "def cached(): return build(True)"
    (tmp_path / "m.py").write_text(
        "import torch" + source.replace("    x, y =", "    Net.cached = cached\n    x, y =") + more
    )
    plain, cached = (
        opconform("check", f"m.py:{name}", "--backend", "ort-torchscript", cwd=tmp_path)
        for name in ("build", "cached")
    )
    assert (plain.returncode, cached.returncode) == (1, 0)
    assert f"It is not wrong after {INPUTS}" in plain.stdout
    assert f"but only after {INPUTS} and {OUTPUTS}" in cached.stdout
