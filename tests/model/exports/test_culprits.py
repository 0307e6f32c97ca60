"""Where an export means something else than PyTorch, the call that is blamed is the one at fault."""

import pytest

from conformance.model.recording.records import CodePlace
from conformance.model.recording.steps import RecordedRun, Step, first_lacking
from tests.helpers import opconform, strict_json

MODEL = """\
import torch
from torch import nn

class Part(nn.Module):
    def forward(self, x, i):
        y = x * 2
        out = torch.ones(4, 3)
        {}
        return out + 1

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.part, self.last = nn.Linear(3, 3), Part(), nn.Linear(3, 2)

    def forward(self, x, i):
        return self.last(self.part(self.first(x), i))

def example(): return torch.randn(5, 3), torch.tensor([0, 1, 1, 3, 0])
def nested(): return Net(), example()
def bare(): return Part(), example()
"""
FIRST_LINE = 8
SCATTER = "Reshape + ScatterND + Add"
TWO_FACED = "out = {} - (2 if torch.onnx.is_in_onnx_export() else 7)"
PUT = "out = out.index_put((i,), y, accumulate=True)"


def blamed(folder, lines, function="nested", backend="ort-torchscript"):
    (folder / "net.py").write_text(MODEL.format("\n        ".join(lines)))
    done = opconform(
        "check", f"net.py:{function}", "--examples=4", "--backend", backend, cwd=folder
    )
    assert done.returncode == 1, done.stdout + done.stderr
    (found,) = strict_json(folder / "conformance-report/results.json")["check"]["configurations"]
    return [each for each in found["wrong_layers"] if each["symptom"] == "meaning"]


def places(layers):
    return [(each["kind"], each["module"], each["line"] - FIRST_LINE) for each in layers]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "function", "module"),
    [
        (PUT, "nested", "part"),
        (PUT, "bare", ""),
        ("out.index_put_((i,), y, accumulate=True)", "nested", "part"),
    ],
)
@pytest.mark.rotates
def test_a_dropped_accumulate_is_blamed_on_index_put(line, function, module, tmp_path):
    (layer,) = layers = blamed(tmp_path, [line], function)
    assert places(layers) == [(SCATTER, module, 0)]
    assert (layer["detail"].startswith("index_put"), "exporter" in layer["at_fault"]) == (
        True,
        True,
    )


@pytest.mark.slow
def test_two_culprits_are_two_findings_and_a_tie_is_none(tmp_path):
    lines = [
        PUT,
        "out = out + torch.ones(3).topk(2).values.sum()",
        "out = nn.functional.avg_pool2d(out[None, None], 1, divisor_override=3)[0, 0]",
    ]
    assert places(blamed(tmp_path, lines)) == [(SCATTER, "part", 0), ("AveragePool", "part", 2)]


@pytest.mark.nightly
@pytest.mark.slow
def test_a_call_that_only_loses_digits_changes_no_meaning(tmp_path):
    lines = [
        "loss = nn.functional.binary_cross_entropy_with_logits(y / 9 + 11, y.sigmoid())",
        "y = y + loss.clamp(max=1)",
        PUT,
    ]
    assert places(blamed(tmp_path, lines)) == [(SCATTER, "part", 2)]


@pytest.mark.nightly
@pytest.mark.slow
def test_a_write_whose_node_has_no_exact_result_is_not_taken_for_lost(tmp_path):
    lines = ["out.scatter_add_(0, i[:, None].expand(5, 3), y)", TWO_FACED.format("out")]
    (layer,) = blamed(tmp_path, lines)
    assert layer["detail"].endswith(f"sub at net.py:{FIRST_LINE + 1}")


@pytest.mark.nightly
@pytest.mark.slow
@pytest.mark.parametrize("backend", ["ort-torchscript", "ort-dynamo"])
def test_without_a_culprit_the_module_is_named_but_not_its_right_nodes(backend, tmp_path):
    lines = [TWO_FACED.format("y[:4]")]
    (layer,) = blamed(tmp_path, lines, backend=backend)
    assert (layer["module"], "Sub" in layer["kind"], "Mul" in layer["kind"]) == (
        "part",
        True,
        False,
    )
    assert layer["detail"].endswith(f"sub at net.py:{FIRST_LINE}")


@pytest.mark.slow
def test_a_write_that_the_graph_lacks_is_named_and_not_the_call_after_it(tmp_path):
    lines = ["y.view(-1)[:4].add_(5)", "out = y[:4].tanh()"]
    assert places(blamed(tmp_path, lines)) == [("add_", "part", 0)]


def test_a_result_that_was_folded_away_is_no_parting():
    x, conv, norm, put, end = ((float(size),) * 4 for size in range(5))
    chain = zip(
        ("conv", "norm", "put", "add"), (x, conv, norm, put), (conv, norm, put, end), strict=True
    )
    steps = tuple(Step(CodePlace("", "", 0), name, 0, "", (a,), (b,)) for name, a, b in chain)
    found = first_lacking(RecordedRun((), steps, (end,)), {x, norm}.__contains__)
    assert [step.name for step in found] == ["put"]
