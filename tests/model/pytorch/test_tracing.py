"""Loading a user's PyTorch model, and finding its calls."""

import numpy as np
import pytest

from conformance.backends.stages import StageError
from conformance.model.exports.calls import _span
from conformance.model.exports.sites import grouped
from conformance.model.pytorch import tracing, whole
from conformance.model.pytorch.loading import base
from tests.checking import HEADS, model_writer

pytestmark = pytest.mark.slow


@pytest.fixture
def model(tmp_path, monkeypatch):
    return model_writer(tmp_path, monkeypatch)


def test_each_call_is_found_with_its_place_and_values(model):
    trace = tracing.trace(heads := model(HEADS))
    sites = [calls.site for calls in grouped(trace.calls)]
    own = [site for site in sites if site.op not in ("add", "mul")]  # batched_nms calls those.
    assert [(site.op, site.module, site.line, site.skipped) for site in own] == [
        ("roi_align", "align", 12, ""),
        ("mean", "", 12, ""),
        ("batched_nms", "", 13, ""),
        ("nms", "", 13, ""),
        ("cross_entropy", "", 14, ""),
        ("kl_div", "", 15, ""),
    ]
    assert (sites[0].op, sites[0].file) == ("mul", heads.module)
    assert (own[0].attrs["aligned"], own[0].shapes["rois"]) == (True, (2, 5))
    assert "max" in trace.others
    assert trace.labels == {"example[1]", "example[2]"}

    # The model doubles its image in place, and is in training mode: neither is changed.
    eager, made = whole.eager(heads, 8.0, trace.labels), base(heads)
    assert np.array_equal(trace.calls[1].inputs["input"], 2 * made.example["example[0]"].numpy())
    assert np.array_equal(eager.inputs["example[0]"], 8 * made.example["example[0]"].numpy())
    assert eager.inputs["example[2]"].tolist() == [0.25, 0.75]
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


CONTAINERS = """
import collections, dataclasses, types
Named = collections.namedtuple("Named", "a b")
class Batch(dict):
    a = property(lambda self: self["a"])
@dataclasses.dataclass(frozen=True)
class Record:
    a: torch.Tensor
    b: int = dataclasses.field(init=False, default=1)
class First(torch.nn.Module):
    def forward(self, batch, **unused):
        return types.SimpleNamespace(out=batch.a.exp())
x = torch.ones(2)
"""


@pytest.mark.parametrize(
    "example",
    ["Named(x, 1)", "Batch(a=x)", "Record(x)", "types.SimpleNamespace(a=x)"],
    ids=range(4),
)
def test_a_container_reaches_the_model_as_its_own_type(example, model):
    made = model(f"{CONTAINERS}def build(): return First(), {example}")
    assert whole.eager(made, 8.0, ()).outputs["output.out"] == pytest.approx(np.exp([8, 8]))


def applying(model, body, example):
    return model(f"""
import torch.nn.functional as F
aten = torch.ops.aten
class Applied(torch.nn.Module):
    def forward(self, x, t): return {body}
def build(): return Applied(), ({example})
""")


def test_native_spellings_and_a_broadcast_target_are_judged(model):
    body = """(aten.sigmoid(x), aten.relu.default(x), torch.kl_div(x, t, 2), F.l1_loss(x, t),
        torch.embedding_bag(x, torch.arange(2), torch.arange(1), False, 2)[0])"""
    example = "torch.tensor([[-1.0, 20], [0, 3]]), torch.ones(2)"
    with pytest.warns(UserWarning, match="target size"):
        every = grouped(tracing.trace(applying(model, body, example)).calls)
    sites = [calls.site for calls in every]
    assert [site.op for site in sites] == ["sigmoid", "relu", "kl_div", "l1_loss", "embedding_bag"]
    assert (sites[2].attrs["reduction"], sites[4].attrs["mode"]) == ("sum", "max")
    # Our kl_div takes a target that broadcasts, and our l1_loss is given it in full.
    assert (sites[2].shapes["target"], sites[3].shapes["target"]) == ((2,), (2, 2))
    assert not any(site.skipped for site in sites)
    assert _span(every[0].cases) == "spans -1 to 20"


def test_l1_loss_keeps_its_weight_and_is_judged_with_it(model):
    body = "F.l1_loss(x, 0 * x, reduction='sum', weight=t)"
    made = applying(model, body, "torch.ones(1), torch.tensor([3.0])")
    _, calls = grouped(tracing.trace(made).calls)
    assert (calls.site.skipped, calls.cases[0].inputs["weight"].tolist()) == ("", [3])
    assert whole.eager(made, 1.0, ()).outputs["output"] == 3


def test_a_probability_target_is_not_scaled(model):
    body = "F.binary_cross_entropy(x / 99, t)"
    trace = tracing.trace(applying(model, body, "torch.ones(2), torch.rand(2)"))
    assert trace.labels == {"example[1]"}


def test_an_op_of_the_catalogue_is_listed_as_uncovered_only_with_what_it_lacks(model):
    body = "-t, torch.ones_like(x, dtype=torch.int8), F.pad(x, (1, 1)), x.sinh()"
    trace = tracing.trace(applying(model, body, "torch.ones(1, 2, 2), torch.arange(2)"))
    assert set(trace.others) == {
        "neg of int64",
        "ones_like as it is called here",
        "sinh",
    }


@pytest.mark.filterwarnings("ignore:.*weight_norm")
@pytest.mark.parametrize("layer", ["LazyLinear(2)", "utils.weight_norm(torch.nn.Linear(2, 2))"])
def test_every_copy_has_the_same_weights(layer, model):
    made = model(f"layer = torch.nn.{layer}\ndef build(): return layer, torch.ones(2)")
    tracing.trace(made)
    for eager in [whole.eager(made, 1.0, ()) for _ in range(2)]:
        assert eager.outputs["output"] == pytest.approx(eager.exact["output"], abs=1e-6)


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
        (
            "m = torch.nn.ReLU(); m.held = (i for i in [])\ndef build(): return m, torch.ones(1)",
            "cannot be copied, so build.. must make a new one",
        ),
    ],
    ids=range(8),
)
def test_a_function_that_goes_wrong_is_named(source, message, model):
    with pytest.raises(StageError, match=message):
        tracing.trace(model(source))
