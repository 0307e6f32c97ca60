"""The ledger's format and matching, on results made up for the purpose."""

import math

import numpy as np
import pytest

from conformance import backends, ops
from conformance.errors import UsageError
from conformance.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.outcome import Outcome
from conformance.program import Program, Target
from conformance.trial import Trial
from tests.helpers import case, opconform, strict_json

ENTRY = """
format = 1
[[divergence]]
id = "mine"
title = "Large logits overflow"
component = "a runtime"
kind = "bug"
ops = ["bce_with_logits"]
backends = ["*-torchscript"]
dtypes = ["fp32"]
opsets = "13-18"
symptoms = ["inf"]
when = [{ is = "input_between", input = "input", low = 16 }]
cause = "A cause."
workaround = "None."
witness.backend = "ort-torchscript"
witness.case = { op = "bce_with_logits", dtype = "float32", inputs = { input = [1], target = [0] } }
"""
INF = math.inf


def status(logits, result, reduction="none", text=ENTRY, backend="ort-torchscript", opset=18):
    given = case(
        "bce_with_logits", attrs={"reduction": reduction}, input=logits, target=[0] * len(logits)
    )
    program = Program(
        ops.get(given.op).variant_of(given), Target(backends.BACKENDS[backend], opset)
    )
    ledger = Ledger.load([("mine.toml", text)], divergences=False).scoped(program)
    return Trial.of(Truth.of(given), Outcome((np.array(result, np.float32),)), ledger).status


def test_an_entry_excuses_its_own_symptom_in_its_own_scope():
    assert status([20], [INF]) == "known"
    assert status([20], [20]) == "pass"
    assert status([20], [21]) == "fail"
    assert status([15], [INF]) == "fail"
    assert status([20], [INF], opset=19) == "fail"
    assert status([20], [INF], backend="ort-dynamo") == "fail"


def test_elements_outside_the_condition_are_still_judged():
    assert status([20, 0], [INF, math.log(2)]) == "known"
    assert status([20, 0], [INF, INF]) == "fail"


def test_one_element_excuses_a_reduced_output():
    assert status([20, 0], INF, "sum") == "known"
    assert status([1, 0], INF, "sum") == "fail"


def test_a_model_excuses_only_the_answer_that_it_predicts():
    model = 'behaves_as = [{ is = "with_attribute", name = "reduction", value = "mean" }]\ncause ='
    text = ENTRY.replace('["inf"]', '["value"]').replace("cause =", model)
    assert status([20, 40], 30, "sum", text) == "known"
    assert status([20, 40], 31, "sum", text) == "fail"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("format = 1", "format = 2", "format 2 is newer"),
        ("format = 1", "format = ", "not valid TOML"),
        ('kind = "bug"', 'kind = "oops"', "entry 'mine': unknown kind 'oops'"),
        ('kind = "bug"', "", "kind"),
        ("dtypes =", "dtype =", "unknown field 'dtype'"),
        ('["inf"]', '["infinity"]', "unknown symptom"),
        ("input_between", "input_betwen", "Did you mean input_between"),
        ("low = 16", "lwo = 16", "Did you mean low"),
        ("low = 16", 'low = "16"', "low: Expected"),
        ('input = "input"', 'input = "logits"', "unknown input 'logits'"),
        ('"13-18"', '"13 to 18"', "not an opset"),
        ("target = [0]", "target = [5]", "witness: outside the domain"),
    ],
)
def test_a_bad_ledger_is_named_with_its_field(old, new, complaint):
    with pytest.raises(UsageError, match=f"mine.toml: .*{complaint}"):
        Ledger.load([("mine.toml", ENTRY.replace(old, new))])


def test_a_stale_entry_is_shown_and_fails_only_when_strict(tmp_path):
    (tmp_path / "mine.toml").write_text(ENTRY)
    arguments = [
        "run",
        "--op",
        "bce_with_logits",
        "--backend",
        "ort-torchscript",
        "--ledger",
        "mine.toml",
    ]
    arguments += ["--profile", "quick", "--examples", "4"]
    lenient = opconform(*arguments, cwd=tmp_path)
    assert lenient.returncode == 0
    assert "Stale in the ledger: mine" in lenient.stdout
    entries = strict_json(tmp_path / "conformance-report/results.json")["ledger"]
    assert {entry["witness"] for entry in entries if entry["id"] == "mine"} == {"stale"}
    assert opconform(*arguments, "--strict-ledger", cwd=tmp_path).returncode == 1


def test_a_wrong_float16_value_that_equals_the_poison_is_still_a_wrong_value(ledger):
    attrs = {"output_size": 1, "mode": "max"}
    given = case("roi_align", "float16", attrs, input=[[[[813] * 2] * 2]], rois=[[0, 0, 0, 1, 1]])
    program = Program(
        ops.get(given.op).variant_of(given), Target(backends.BACKENDS["ort-graph"], 18)
    )
    outcome = Outcome((np.frombuffer(b"\x5a\x5a", np.float16).reshape(1, 1, 1, 1),))
    assert Trial.of(Truth.of(given), outcome, ledger.scoped(program)).status == "known"
