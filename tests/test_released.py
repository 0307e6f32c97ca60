"""What users stored with a release opens whole, and what they wrote against it keeps working.

The files in `released/` were written by, or for, the release that they are named after. They never change.
"""

import inspect
import json
import shutil

import pytest

import opconform
import reference
from conformance.ledger.matching import Ledger
from tests import helpers
from tests.helpers import ROOT, strict_json

pytestmark = pytest.mark.slow

RELEASED = ROOT / "tests/released/format-1"
SURFACE = strict_json(RELEASED / "surface.json")
WITH_LAYERS = ROOT / "tests/released/format-1-layers"
RESULTS = sorted(ROOT.glob("tests/released/*/results/*.json"))
STATUSES = {"merged": 0, "shard": 2, "run": 0, "partly_judged": 0}  # The others hold a failure.
CASES = {
    "typed": [pytest.approx(4.139937633089748e-08)],
    "layouts": [[1, "inf"], [0.2001953125, -4]],
    "packed": [[[[0.25]]]],
    "empty": [],
    "codes": [0, 127, 127],
}


@pytest.fixture(autouse=True)
def released(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


def spelled(parameters):
    return [p.name + ("" if p.default is p.empty else f"={p.default!r}") for p in parameters]


def starts_with(now, released):
    """New parameters come after the released ones, and have defaults."""
    return now[: len(released)] == released and all("=" in new for new in now[len(released) :])


def holds(whole, part):
    """Whether `whole` has every field of `part`, at any depth, with the same value."""
    if isinstance(part, dict):
        return all(name in whole and holds(whole[name], value) for name, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("op", SURFACE["reference"])
def test_a_reference_takes_what_it_took(op):
    parameters = inspect.signature(getattr(reference, op)).parameters.values()
    for kind, by_name in (("inputs", False), ("attributes", True)):
        now = spelled(p for p in parameters if (p.kind is p.KEYWORD_ONLY) == by_name)
        assert starts_with(now, SURFACE["reference"][op][kind])


def test_the_package_offers_its_names_and_nothing_by_accident():
    assert opconform.__all__ == [
        "NotJudged",
        "assert_conforms",
        "check_kernel",
        "check_model",
        "op",
    ]
    kinds = [p.kind.name for p in inspect.signature(opconform.assert_conforms).parameters.values()]
    assert kinds == ["POSITIONAL_ONLY", "POSITIONAL_ONLY", "VAR_POSITIONAL", "VAR_KEYWORD"]


@pytest.mark.parametrize("name", SURFACE["commands"])
def test_a_command_takes_the_flags_that_it_took(name, command, capsys):
    with pytest.raises(SystemExit):
        command(name, "--help")
    words = capsys.readouterr().out.replace(",", " ").split()
    assert set(SURFACE["commands"][name]) <= set(words)


@pytest.mark.parametrize("name", SURFACE["backends"])
def test_a_backend_keeps_its_name(name, command):
    status, output = command("list", "backends", "--backend", name)
    assert (status, f"\n  {name}" in output) == (0, True)


def test_a_ledger_may_use_the_conditions_that_it_could():
    from conformance.ledger.conditions import registry
    from conformance.ledger.model import Model
    from conformance.ledger.observed import Observed

    functions = registry(Observed) | registry(Model)
    for name, released in SURFACE["conditions"].items():
        parameters = list(inspect.signature(functions[name]).parameters.values())[1:]
        assert starts_with(spelled(parameters), released), name


@pytest.mark.parametrize("file", RESULTS, ids=lambda file: file.stem)
def test_results_are_rendered_and_stored_again_whole(file, command, tmp_path):
    stored = strict_json(file)
    status, output = command("report", file, "--out", "out")
    assert status == STATUSES.get(file.stem, 1), output
    again, page = strict_json(tmp_path / "out/results.json"), (tmp_path / "out/index.html")
    for field in ("cells", "findings", "ledger", "errors", "kinds", "check", "environment"):
        assert holds(again[field], stored[field]), field
    assert len(again["others"]) == len(stored["others"])
    for finding in stored["findings"]:
        assert strict_json(tmp_path / "out" / finding["smallest"]["file"])["op"] == finding["op"]
        assert finding["blame"].partition(",")[0].partition(":")[0] in page.read_text("utf-8")
    assert command("diff", file, "out")[0] == 0


def test_a_ledger_that_names_every_documented_condition_opens():
    text = (WITH_LAYERS / "ledger.toml").read_text("utf-8")
    (entry,) = Ledger.load([("ledger.toml", text)], divergences=False).entries
    assert len(entry.also) == 174


def test_a_stored_wrong_layer_is_reproduced(command):
    results = WITH_LAYERS / "results/wrong_layer.json"
    (layer,) = strict_json(results)["check"]["configurations"][0]["wrong_layers"]
    status, output = command("repro", layer["id"], "--results", results, "--out", "alone")
    assert (status, "CONFIRMED: the script shows" in output) == (0, True), output


def test_stored_blame_keeps_its_sentence_and_still_groups_the_findings(command, tmp_path):
    command("report", "results/blamed.json", "--out", "out")
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert "the TorchScript exporter, since the graph is wrong under" in page
    # One cause for each of three kinds of symptom, whichever runtime the sentence names.
    assert page.count('class="cause" id="new-bce_with_logits-the-torchscript-exporter-') == 3


def test_a_stored_finding_is_reproduced(command):
    arguments = ("neg-kernels-float32-value", "--results", "results/kernels.json")
    status, output = command("repro", *arguments)
    assert (status, "CONFIRMED: the script shows" in output) == (0, True), output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("name", CASES)
def test_a_case_means_what_it_meant(name, encoding, command, tmp_path):
    text = (tmp_path / f"cases/{name}.json").read_text("utf-8")
    (tmp_path / "case.json").write_bytes(text.encode(encoding))
    op = json.loads(text)["op"]
    (tmp_path / "k.py").write_text(f"def {op}(**named): raise NotImplementedError")
    (row,) = json.loads(command("replay", "case.json", "--backend", "k.py", "--json")[1])
    assert row["expected"] == CASES[name]


def test_a_kernel_module_gets_the_verdicts_that_it_got(tmp_path):
    stored = strict_json(tmp_path / "results/kernels.json")
    assert helpers.opconform(*stored["run"]["command"].split()[1:], cwd=tmp_path).returncode == 1
    now = strict_json(tmp_path / "o1/results.json")
    for field, key in (("cells", "status"), ("findings", "id")):
        assert [each[key] for each in now[field]] == [each[key] for each in stored[field]]


@pytest.mark.parametrize("ledger", ["ledger.toml", "draft.toml"])
def test_a_ledger_excuses_what_it_excused(ledger, command, tmp_path):
    case = {"op": "neg", "dtype": "float32", "inputs": {"input": [1, "inf"]}}
    (tmp_path / "case.json").write_text(json.dumps(case))
    replay = ("replay", "case.json", "--backend", "kernels.py", "--json")
    statuses = [
        json.loads(command(*replay, *more)[1])[0]["status"] for more in ([], ["--ledger", ledger])
    ]
    assert statuses == ["fail", "known"]


@pytest.mark.parametrize(
    ("op", "value", "status"),
    [("relu", 1, "pass"), ("relu", -1, "fail"), ("neg", 1, "unsupported")],
)
def test_a_runtime_module_is_called_as_it_was(op, value, status, command, tmp_path):
    case = {"op": op, "dtype": "float32", "inputs": {"input": [value]}}
    (tmp_path / "case.json").write_text(json.dumps(case))
    (row,) = json.loads(command("replay", "case.json", "--backend=runtime.py:graph", "--json")[1])
    assert (row["backend"], row["status"]) == ("runtime-graph", status)
