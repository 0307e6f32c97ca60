"""The ledger's format and matching, on results made up for the purpose."""

import math
import re
from collections import Counter

import numpy as np
import pytest

from conformance.backends import environment
from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.backends.registry import REGISTRY
from conformance.core.errors import UsageError
from conformance.core.outcome import Outcome
from conformance.judging.judge import Truth
from conformance.ledger.conditions import registry
from conformance.ledger.entries import COMPONENTS, SEEN, our_ledger, parse_ledger
from conformance.ledger.matching import Ledger
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed
from conformance.ledger.sightings import known
from conformance.search.judged import JudgedCase
from conformance.search.search import Search
from conformance.workers.pool import Built, Pool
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
    program = Program(given.variant(), Target(REGISTRY.backends[backend], opset))
    ledger = Ledger.load([("mine.toml", text)], divergences=False).scoped(program)
    return JudgedCase.of(Truth.of(given), Outcome((np.array(result, np.float32),)), ledger).status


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
        ("cause =", 'fixed_in.torch = "soon"\ncause =', "fixed_in: 'soon' is not a version"),
        ("cause =", 'absent_until.torch = "old"\ncause =', "absent_until: 'old' is not a version"),
        ("cause =", 'fixed_in.pytorch = "2"\ncause =', "fixed_in: .* Did you mean torch"),
        ("cause =", 'also = [{ ops = ["exp"], alias = "old" }]\ncause =', "an alias and a witness"),
        (
            "cause =",
            'in_nodes = [{ ops = ["Exp"], when = [{ is = "no_bags" }] }]\ncause =',
            "unknown condition",
        ),
        ("cause =", 'combines_with = ["nine"]\ncause =', "combines_with: .* Did you mean mine"),
        ("cause =", 'combines_with = ["Mine"]\ncause =', "combines_with: .* Did you mean mine"),
        ("target = [0]", "target = [5]", "witness: outside the domain"),
    ],
)
def test_a_bad_ledger_is_named_with_its_field(old, new, complaint):
    with pytest.raises(UsageError, match=f"mine.toml: .*{complaint}"):
        Ledger.load([("mine.toml", ENTRY.replace(old, new))])


@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("installed", "expected"),
    [
        ({"torch": "2.9.1"}, "known"),
        ({"torch": "2.10.0rc1"}, "known"),
        ({"torch": "2.10.0"}, "fail"),
        ({"torch": "2.10.0+cpu"}, "fail"),
        ({"torch": "3.0"}, "fail"),
        ({"torch": "2.9.1", "onnxruntime": "1.30.0"}, "fail"),
        ({"torch": "unknown"}, "known"),
        ({}, "known"),
    ],
    ids=str,
)
def test_an_entry_excuses_nothing_from_the_version_that_fixed_it(installed, expected, monkeypatch):
    monkeypatch.setattr(environment, "versions", lambda: installed)
    text = ENTRY + 'fixed_in = { torch = "2.10", onnxruntime = "1.30" }'
    assert status([20], [INF], text=text) == expected


@pytest.mark.parametrize(
    ("installed", "expected"),
    [
        ({"torch": "2.9.1", "onnxruntime": "1.30.0"}, "fail"),
        ({"torch": "2.10.0+cpu", "onnxruntime": "1.20"}, "fail"),
        ({"torch": "2.10.1", "onnxruntime": "1.20"}, "known"),
        ({"torch": "2.9.1", "onnxruntime": "1.31"}, "known"),
        ({"torch": "unknown", "onnxruntime": "1.20"}, "known"),
    ],
    ids=str,
)
def test_an_entry_excuses_nothing_up_to_the_versions_without_it(installed, expected, monkeypatch):
    monkeypatch.setattr(environment, "versions", lambda: installed)
    text = ENTRY + 'absent_until = { torch = "2.10", onnxruntime = "1.30" }'
    assert status([20], [INF], text=text) == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("avx2 avx512f", "known"), ("avx2", "fail"), ("avx512f avx512_fp16", "fail"), ("", "fail")],
)
def test_an_entry_excuses_nothing_on_another_kind_of_processor(flags, expected, monkeypatch):
    monkeypatch.setattr(environment, "processor_flags", flags.split)
    text = ENTRY + "processor = { avx512f = true, avx512_fp16 = false }"
    assert status([20], [INF], text=text) == expected


@pytest.mark.parametrize(("torch", "applies"), [("2.9.1", True), ("2.14.1", False)])
def test_a_fixed_gap_is_left_out(torch, applies, monkeypatch):
    monkeypatch.setattr(environment, "versions", lambda: {"torch": torch})
    gaps = {gap.id for gap in Ledger.load().gaps}
    assert ("torch-cannot-trace-weighted-smoothing" in gaps) == applies


@pytest.mark.parametrize(
    ("torch", "unseen"), [("2.9.1+cpu", ()), ("2.8.0", ("torch 2.8.0",))], ids=str
)
def test_a_version_that_an_entry_has_not_seen_matches_and_is_marked(torch, unseen, monkeypatch):
    monkeypatch.setattr(environment, "versions", lambda: {"torch": torch})
    text = ENTRY + 'versions.torch = ["2.9.1"]\nfixed_in.torch = "2.10"'
    assert status([20], [INF], text=text) == "known"
    (entry,) = Ledger.load([("mine.toml", text)], divergences=False).entries
    assert known(entry).unseen == unseen


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ('fixed_in.torch = "2.0"', "mine is fixed in torch 2.0"),
        ('absent_until.torch = "99"', "mine is absent up to torch 99"),
        ("processor.avx1024 = true", "mine needs a processor with avx1024"),
    ],
)
@pytest.mark.slow
@pytest.mark.rotates
def test_an_entry_for_other_versions_is_not_stale_and_has_nothing_to_reproduce(line, why, tmp_path):
    (tmp_path / "mine.toml").write_text(ENTRY.replace("ort-torchscript", "torch") + line)
    selection = ["--op", "bce_with_logits", "--backend", "torch", "--profile", "quick", "-n0"]
    selection += ["--examples", "1", "--ledger", "mine.toml", "--strict-ledger"]
    assert opconform("run", *selection, cwd=tmp_path).returncode == 0
    refused = opconform("repro", "mine", "--ledger", "mine.toml", cwd=tmp_path)
    assert refused.returncode == 2
    assert why in refused.stderr


OURS = [*our_ledger().divergence, *our_ledger().gap]


def test_our_records_were_seen_between_their_absence_and_their_fix():
    for record in OURS:
        assert record.versions, "run: python -m tools.sightings RESULTS"
        for name in record.fixed_in:
            assert not any(record.fixed_by({name: seen}) for seen in record.versions[name])
        if record.absent_until and not record.fixed_in:
            assert record.is_yet_to_come(record.absent_until)
            assert record.applies({name: seen[-1] for name, seen in record.versions.items()})


def test_our_files_are_all_read_and_open_as_a_users_do():
    files = sorted(SEEN.parent.glob("*/*.toml"))
    assert {file.parent.name for file in files} == set(COMPONENTS.split())
    for file in files:  # That checks the witnesses too.
        parse_ledger(file.name, file.read_text("utf-8"))


def test_our_entries_combine_only_with_entries_that_have_a_model():
    entries = our_ledger().divergence
    modelled = {e.id for e in entries if any(place.behaves_as for place in e.places)}
    assert {name for e in entries for name in e.combines_with} <= modelled | {"*"}
    assert {e.id for e in entries if e.combines_with} <= modelled


def test_no_two_conditions_have_one_name():
    texts = (file.read_text("utf-8") for file in SEEN.parent.rglob("*.py"))
    names = Counter(name for text in texts for name in re.findall(r"^def (\w+)", text, re.M))
    assert [name for name in registry(Observed) | registry(Model) if names[name] != 1] == []


def two_faults(line):
    """One takes a sum for a mean, and the other rounds the logits."""
    first = ENTRY.replace('["inf"]', '["value"]')
    sums = 'behaves_as = [{ is = "with_attribute", name = "reduction", value = "sum" }]\n'
    rounds = 'behaves_as = [{ is = "input_rounded", input = "input", to = "bfloat16" }]\n'
    second = first.replace("format = 1", "").replace('"mine"', '"other"')
    return first + sums + second + rounds + line


@pytest.mark.parametrize(
    ("line", "together"),
    [
        ("", "known"),
        ('combines_with = ["mine"]', "known"),
        ('combines_with = ["*"]', "known"),
        ('combines_with = ["dynamo-drops-label-smoothing"]', "fail"),
        ("combines_with = []", "fail"),
    ],
)
def test_models_are_tried_together_unless_an_entry_names_others(line, together):
    logits, text = [20.01, 40.01], two_faults(line)
    assert status(logits, 60.02, "mean", text) == status(logits, 30, "mean", text) == "known"
    assert status(logits, 60, "mean", text) == together


def test_an_entry_combines_with_a_place_by_its_alias():
    witness = ENTRY[ENTRY.index("witness.backend") :]
    place = f'[[divergence.also]]\nops = ["bce_with_logits"]\nalias = "old"\n{witness}'
    text = two_faults('combines_with = ["old"]').replace("behaves_as", f"{place}behaves_as", 1)
    text = text.replace("low = 16", "low = 100", 1)  # The entry's first place does not hold.
    assert status([20.01, 40.01], 60, "mean", text) == "known"
    assert status([20.01, 40.01], 60, "mean", text.replace('["old"]', "[]")) == "fail"


def test_a_record_takes_the_component_of_its_file():
    text = ENTRY.replace('component = "a runtime"', "")
    (entry,) = parse_ledger("mine.toml", 'component = "ours"' + text).divergence
    assert entry.component == "ours"
    with pytest.raises(UsageError, match="component"):
        parse_ledger("mine.toml", text)


@pytest.mark.parametrize(
    ("factor", "expected"), [(0.1, "pass"), (float(np.float32(0.1)), "known"), (0.10000001, "fail")]
)
def test_a_gradient_divided_in_float32_excuses_only_that_rounding(factor, expected, monkeypatch):
    monkeypatch.setattr(environment, "versions", lambda: {"torch": "2.16.0"})
    given = case("kl_div_grad", "float64", grad_output=0.2, input=[0, 0], target=[1e200, 0.3])
    target = Target(REGISTRY.backends["ort-torchscript"], 18)
    ledger = Ledger.load().scoped(Program(given.variant(), target))
    outcome = Outcome((-factor * given.inputs["target"],))
    assert JudgedCase.of(Truth.of(given), outcome, ledger).status == expected


def test_a_wrong_float16_value_that_equals_the_poison_is_still_a_wrong_value(ledger):
    attrs = {"output_size": 1, "mode": "max"}
    given = case("roi_align", "float16", attrs, input=[[[[813] * 2] * 2]], rois=[[0, 0, 0, 1, 1]])
    program = Program(given.variant(), Target(REGISTRY.backends["ort-graph"], 18))
    outcome = Outcome((np.frombuffer(b"\x5a\x5a", np.float16).reshape(1, 1, 1, 1),))
    assert JudgedCase.of(Truth.of(given), outcome, ledger.scoped(program)).status == "known"


@pytest.mark.parametrize(("value", "status"), [(np.nan, "known"), (np.inf, "known"), (1.0, "fail")])
def test_unwritten_memory_that_is_right_by_chance_counts_as_excused(
    value, status, ledger, monkeypatch
):
    class Answering(Pool):
        def build(self, program):
            return Built(program.target.backend, program.blueprint(), None, 0)

        def run(self, built, batch):
            return iter([Outcome((np.full((1, 1, 1, 1), value, np.float32),))])

    monkeypatch.setattr(environment, "versions", lambda: {"apache-tvm": "0.27.0.post1"})
    empty = case("global_avg_pool", input=[[[[]]]])
    variant, target = empty.variant(), Target(REGISTRY.backends["tvm-te"])
    (cell,) = Search(Answering(), ledger, shrink_seconds=0).run(variant, [target], [empty]).cells
    assert (cell.status, cell.excused) == (status, int(status == "known"))


ALSO = """
[[divergence.also]]
ops = ["exp"]
when = [{ is = "input_between", input = "input", high = -1 }]
"""


@pytest.mark.parametrize(
    ("value", "backend", "expected"),
    [(-2, "ort-torchscript", "known"), (20, "ort-torchscript", "fail"), (-2, "ort-dynamo", "fail")],
)
def test_a_further_place_has_its_own_conditions_and_the_entrys_scope(value, backend, expected):
    given = case("exp", input=[value])
    program = Program(given.variant(), Target(REGISTRY.backends[backend], 18))
    ledger = Ledger.load([("mine.toml", ENTRY + ALSO)], divergences=False).scoped(program)
    outcome = Outcome((np.float32([INF]),))
    assert JudgedCase.of(Truth.of(given), outcome, ledger).status == expected
    assert status([20], [INF], text=ENTRY + ALSO) == "known"
    assert status([-2], [INF], text=ENTRY + ALSO) == "fail"
