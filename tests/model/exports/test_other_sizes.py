"""One export is held to eager at the other sizes that it should take, and on further examples."""

import subprocess
import sys

import onnx
import pytest
import torch
from torch.export import Dim

import opconform
from reports.format.results import Results
from reports.text import check_text
from tests.helpers import strict_json

pytestmark = pytest.mark.slow
X = torch.linspace(-1, 2, 24).reshape(3, 8)
BY_LENGTH = """
import torch
class Mean(torch.nn.Module):
    def forward(self, x):
        total = x.exp().sum(1)
        return total / len(x[0])
def build():
    return Mean().eval(), torch.randn(2, 8), {"x": {1: torch.export.Dim("length", max=32)}}
"""


def checked(function, examples, shapes, backend="ort-torchscript"):
    """The check of a function as a module, and its one configuration."""
    module = type("Applied", (torch.nn.Module,), {"forward": staticmethod(function)})().eval()
    options = {"dynamic_shapes": shapes, "backend": backend, "examples": 2}
    try:
        check = opconform.check_model(module, examples, **options)
    except (AssertionError, opconform.NotJudged) as error:
        check = error.check
    return check, check.configurations[0]


def test_a_length_that_the_tracer_kept_is_wrong_with_its_size_and_line(command, tmp_path):
    (tmp_path / "mean.py").write_text(BY_LENGTH)
    status, output = command("check", "mean.py:build", "--backend=ort-torchscript", "--examples=2")
    assert (status, "Recommended" in output) == (1, False)
    page = (tmp_path / "conformance-report/index.html").read_text()
    for told in ("wrong at length=16", "(Div) at mean.py:6", "Using len to get tensor shape"):
        assert told in output
        assert told in page
    assert "dynamic_axes={'input_0': {1: 'length'}}" in output
    (found,) = strict_json(tmp_path / "conformance-report/results.json")["check"]["configurations"]
    assert [(each["file"], each["line"]) for each in found["tracer_warnings"]] == [("mean.py", 6)]
    longest = next(each for each in found["measurements"] if each["inputs"] == "length=32")
    assert longest["error"] == pytest.approx(3 * longest["size"])


@pytest.mark.nightly
@pytest.mark.parametrize("backend", ["ort-dynamo", "ort-torchscript"])
def test_the_printed_program_exports_with_the_dynamic_axis(backend, command, tmp_path):
    (tmp_path / "mean.py").write_text(BY_LENGTH.replace("len(x[0])", "x.shape[1]"))
    assert command("check", "mean.py:build", f"--backend={backend}", "--examples=2")[0] == 0
    (found,) = strict_json(tmp_path / "conformance-report/results.json")["check"]["configurations"]
    subprocess.run([sys.executable, "-c", found["call"]], check=True, capture_output=True)
    axes = onnx.load("model.onnx").graph.input[0].type.tensor_type.shape.dim
    assert (axes[0].dim_value, axes[1].dim_param) == (2, "length")


@pytest.mark.parametrize("backend", ["ort-dynamo", "ort-torchscript"])
def test_a_masked_mean_is_sound_at_every_size(backend):
    example = {"mask": (X > -0.8).long(), "x": X}
    axes = {0: Dim("batch"), 1: Dim.DYNAMIC}
    check, found = checked(
        lambda x, mask: (x * mask).sum(1) / mask.sum(1), [example], (axes, axes), backend
    )
    assert check.exit_status == 0
    assert {"batch=1", "batch=5", "batch=6", "example['x'].shape[1]=7"} <= {*found.other_sizes}


def test_an_axis_that_was_made_static_is_wrong():
    _, found = checked(lambda x: x / int(x.shape[0]), [X], [{0: Dim("batch")}], "ort-dynamo")
    assert found.outcome in ("wrong", "does not export")  # As older exporters have it.
    assert found.does_not_run or "takes only batch=3" in found.measurements[-1].detail
    assert found.does_not_run or [each.in_library for each in found.tracer_warnings] == [False]


def test_a_fault_below_half_of_the_digits_is_found_by_the_layers():
    check, found = checked(lambda x: x + 1e-5 * min(len(x), 6), [X], [{0: "batch"}])
    assert check.exit_status == 1
    assert all(each.error < 1e-4 for each in found.measurements if each.inputs)
    assert found.wrong_size


def test_two_dimensions_are_moved_apart():
    def forward(x, y):
        return x.sum(0) + y.sum(0) if x.shape[0] == y.shape[0] else x.sum(0)

    assert checked(forward, [(X, X + 1)], (["a", None], ["a", None]))[0].exit_status == 0
    assert checked(forward, [(X, X + 1)], (["a", None], ["b", None]))[1].wrong_size == "a=1"


def test_a_node_that_fails_at_another_size_is_named():
    def forward(x):
        return x.exp().reshape(int(x.shape[0]), 2, 4)

    (layer,) = checked(forward, [X], [{0: "batch"}])[1].wrong_layers
    assert (layer.kind, layer.line) == ("Reshape", forward.__code__.co_firstlineno + 1)


def test_an_axis_that_eager_takes_at_no_other_size_is_not_checked():
    check, found = checked(lambda x: x @ X.T, [X], [("batch", "width")])
    assert (check.exit_status, len(found.gaps)) == (4, 1)
    assert found.gaps[0].startswith("width was judged at no other size than 8")
    assert checked(lambda x: x @ X.T, [X], [(Dim.AUTO, Dim.AUTO)])[0].exit_status == 0


def test_a_later_example_is_held_to_the_export_of_the_first():
    def forward(x):
        return x.exp() if x.min() > 0 else x.sin()

    check, found = checked(forward, [X + 2, X + 3], None)
    assert (check.exit_status, found.example) == (0, 0)
    assert any(
        "holds for the example's shapes" in note for note in check_text.notes(Results(check=check))
    )
    check, found = checked(forward, [X + 2, X[:1] - 2, X - 3], None)
    assert (check.exit_status, found.example) == (1, 3)
    assert any("example 3" in note for note in check_text.notes(Results(check=check)))
