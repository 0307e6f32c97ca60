"""`opconform check`. Each run loads PyTorch and exports, so one model tries many things at once."""

import numpy as np
import pytest

from conformance.backends.records import Target
from conformance.backends.registry import REGISTRY
from conformance.backends.stages import StageError
from conformance.core.outcome import Outcome
from conformance.model.exports.calls import CallJudge, _span
from conformance.model.exports.measuring import measured
from conformance.model.exports.sites import grouped
from conformance.model.pytorch import tracing, whole
from conformance.model.pytorch.loading import base
from conformance.model.recording.records import EagerRuns, Place, TracedCall
from conformance.search.search import Search
from reports.format.checks import SOUND, Configuration, Measurement, ModelCheck
from reports.format.results import Results
from reports.text import check_text
from reports.text.saved import SavedReport
from tests.checking import model_writer
from tests.helpers import ROOT, opconform, strict_json

pytestmark = pytest.mark.slow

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
    eager, made = whole.eager(heads, 8.0, trace.labels), base(heads.module, "build", 0)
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
    assert sites[2].shapes["target"] == sites[3].shapes["target"] == (2, 2)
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


@pytest.mark.parametrize(
    ("actual", "verdict", "detail"),
    [
        (np.float32([1, 2.000001]), "close", ""),
        (np.float32([1, 2.01]), "wrong", "off by 0.01"),
        (np.float32([1, np.nan]), "wrong", "NaN in 1 of 2"),
        (np.float32([1]), "wrong", "shape (1,)"),
        (np.float64([1, 2]), "wrong", "float64 instead of float32"),
    ],
)
def test_the_whole_model_is_measured_beside_eager(actual, verdict, detail):
    own = {"out": np.float32([1, 2])}
    eager = EagerRuns({}, own, own, {"out": np.float64([1, 2])})
    (found,) = measured(eager, Outcome((actual,)), 1, "float32", dict)
    assert found.verdict == verdict
    assert detail in found.detail


@pytest.mark.parametrize(
    ("own", "nudged", "outcome", "verdict"),
    [
        ([1, -np.inf], [1, -np.inf], [1, -np.inf], "close"),
        ([1, -np.inf], [1, -np.inf], [1, np.nan], "wrong"),
        ([1, 2], [2, 1], [0, 0], "inconclusive"),
        ([1, 2], [1, 2], [1, 2 + 1e-7], "inconclusive"),
        ([1, 2], [1, 2], [1, 2 + 1e-4], "wrong"),
        ([1, 2, 3], [2, 1, 3], [2, 1, 0], "wrong"),
        ([], [], [], "inconclusive"),
        ([0, 0], [0, 0], [0, 0], "inconclusive"),
        ([0, 0], [0, 0], [0, 1], "wrong"),
        ([np.nan], [np.nan], [np.nan], "inconclusive"),
        ([1, 2], [1, 2], "timeout", "inconclusive"),
        ([1, 2], [1, 2], "crash", "wrong"),
    ],
)
def test_a_measurement_claims_no_more_than_it_shows(own, nudged, outcome, verdict):
    own, nudged = ({"out": np.float64(values)} for values in (own, nudged))
    result = Outcome(fault=outcome) if isinstance(outcome, str) else Outcome((np.float64(outcome),))
    (found,) = measured(EagerRuns({}, own, nudged, own), result, 1, "float64", dict)
    assert found.verdict == verdict


def test_a_recommendation_says_when_the_whole_model_was_not_measured():
    unsure, measured = (
        Configuration(verdict, 20, "float32", SOUND, measurements=(Measurement(1, "", verdict),))
        for verdict in ("inconclusive", "close")
    )
    assert ModelCheck("", (), (unsure, measured)).recommended is measured
    text = check_text.verdict(
        Results(check=ModelCheck("", (), (unsure,), {"mul": 1})), SavedReport("")
    )
    assert "so not checked: mul" in text
    assert "nothing is known of the model as a whole" in text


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
    # The bag's loop is not judged, which says nothing against the linear layers beside it.
    assert all(c["layers"]["unjudged"] and not c["unjudged"] for c in found["configurations"])
    assert "once input reaches about 16." in done.stdout
    assert "F.softplus(-input.abs())" in done.stdout
    assert "recommender.py" in (tmp_path / "conformance-report/index.html").read_text()

    done, found = check(f"{ROOT}/examples/recommender.py:build_safe", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert "Recommended: ort-dynamo" in done.stdout
    assert "Checked as the calls that they come from: 1 Loop." in done.stdout
    assert "softplus" in {site["op"] for site in found["sites"]}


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


def test_resnet_raises_no_alarm(tmp_path):
    name = f"{ROOT}/examples/vision_models.py:resnet18"
    done, found = check(name, "--backend", "ort-torchscript", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert sum(site["calls"] for site in found["sites"] if site["op"] == "relu") == 17
    assert "conv2d" not in found["uncovered"]
    assert found["configurations"][0]["layers"]["unjudged"] == 0


@pytest.mark.parametrize(("value", "symptoms"), [(1.0, []), (np.inf, ["finite"])])
def test_nan_is_generated_only_where_the_example_is_not_finite(value, symptoms, pool, ledger):
    (calls,) = grouped(
        [TracedCall("relu", Place("", "m.py", 1), {"input": np.float32([value])}, {})]
    )
    judge, target = CallJudge(Search(pool, ledger), 200, 0), Target(REGISTRY.backends["tvm-te"])
    found = judge.judge(0, calls, calls.variant, target)
    assert [problem.symptom for problem in found.problems] == symptoms


def test_each_call_that_meets_one_entry_quotes_its_own_values(pool, ledger):
    judge, target = (
        CallJudge(Search(pool, ledger), 8, 0),
        Target(REGISTRY.backends["ort-graph"], 18),
    )
    for logit, true in ((-18, "expected 1.52"), (-20, "expected 2.06")):
        call = TracedCall("sigmoid", Place("", "m.py", 1), {"input": np.float32([logit])}, {})
        (calls,) = grouped([call])
        assert true in judge.judge(0, calls, calls.variant, target).problems[0].text
