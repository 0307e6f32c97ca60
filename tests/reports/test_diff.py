"""`opconform diff`: it shows what changed, and does not cry wolf."""

import re

import pytest

from conformance.files.results import read_results
from reports.compare.diff import diff
from reports.format.checks import SOUND
from tests.stored import HOSTILE, cell, entry, finding, real_run, stored

GAP = {"stage": "load", "message": "no kernel"}
KNOWN = cell("known", cases=98, excused=2, entries=["e"])
COMMON = cell("known", cases=50, excused=50, entries=["e"])
FAIL = cell("fail", failed=2)
ALIVE = {"ledger": [entry("e", "confirmed")]}
STALE = {"ledger": [entry("e", "stale")]}
SEED = {"run": {"seed": 2}}
STACK = {"torch": "2.15"}
PART = {"partial": True}


@pytest.fixture
def kind(tmp_path):
    def of(old, new, old_fields=None, new_fields=None):
        before = read_results(stored(tmp_path / "old.json", old, **old_fields or {}))
        after = read_results(stored(tmp_path / "new.json", new, **new_fields or {}))
        (change,) = diff(before, after).comparisons[0].changes
        return change.kind

    return of


def test_a_merge_of_entries_is_no_change_and_hides_none(kind):
    merged = {"ledger": [entry("whole", "confirmed") | {"aliases": ["e"]}]}
    after = COMMON | {"entries": ["whole"]}
    assert kind(COMMON, after, ALIVE, SEED | STACK | merged) == "unchanged"
    assert kind(after, COMMON, merged, SEED | STACK | ALIVE) == "unchanged"
    assert kind(COMMON, after | {"entries": ["whole", "other"]}, ALIVE, merged) == "new"
    assert kind(COMMON, after, ALIVE, SEED | STACK) == "new"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("pass", "pass", "unchanged"),
        ("pass", "known", "new"),
        ("pass", "fail", "new"),
        ("known", "fail", "new"),
        ("unsupported", "fail", "new"),
        ("known", "known", "unchanged"),
        ("fail", "fail", "unchanged"),
        ("fail", "known", "unchanged"),
        ("fail", "pass", "fixed"),
        ("known", "pass", "fixed"),
        ("pass", "unsupported", "support lost"),
        ("fail", "unsupported", "support lost"),
        ("unsupported", "known", "support gained"),
        ("unsupported", "unsupported", "unchanged"),
        ("fail", "unchecked", "not compared"),
        ("fail", "error", "not compared"),
    ],
)
def test_statuses_alone_are_enough(old, new, expected, kind):
    assert kind(cell(old), cell(new), None, STACK) == expected


def test_a_rare_known_entry_is_noise_between_seeds_but_not_on_the_same_inputs(kind):
    assert kind(cell(), KNOWN, None, SEED) == "unchanged"
    assert kind(KNOWN, cell(), None, SEED) == "unchanged"
    assert kind(cell(), KNOWN, ALIVE, SEED | STACK) == "unchanged"
    assert kind(cell(), KNOWN, ALIVE, STACK) == "new"


def test_a_known_entry_is_new_when_chance_does_not_explain_it(kind):
    assert kind(cell(), KNOWN, None, SEED | STACK) == "new"
    assert kind(cell(), KNOWN, STALE, SEED | ALIVE) == "new"
    assert kind(cell(), COMMON, None, SEED) == "new"
    assert kind(cell(), COMMON, ALIVE, SEED | STACK) == "new"
    assert kind(KNOWN, cell(), ALIVE, SEED | STALE) == "fixed"
    assert kind(KNOWN, cell("known", cases=90, excused=10, entries=["e", "f"])) == "new"


def test_a_failure_is_new_on_any_seed_unless_the_old_run_had_it_in_another_dtype(kind):
    failing = SEED | {"findings": [finding()]}
    assert kind(cell(), FAIL, None, failing) == "new"
    assert (
        kind(cell(), FAIL, {"findings": [finding() | {"dtype": "float16"}]}, failing) == "unchanged"
    )
    assert kind(FAIL, cell(), None, SEED) == "unchanged"
    assert kind(cell("fail", failed=40), cell(), None, SEED) == "fixed"


def test_a_failing_cell_can_gain_a_symptom(kind):
    old, new = {"findings": [finding()]}, {"findings": [finding(), finding("crash")]}
    assert kind(FAIL, FAIL, old, new) == "new"


def test_a_ledger_entry_fixes_nothing(kind):
    both = cell("fail", cases=98, failed=8, excused=2, entries=["e"])
    assert kind(FAIL, KNOWN) == "unchanged"
    assert kind(both, cell("known", cases=90, excused=10, entries=["e"])) == "unchanged"
    assert kind(both, KNOWN) == "fixed"
    assert kind(KNOWN, KNOWN | {"entries": ["renamed"]}) == "unchanged"
    assert kind(cell("fail", cases=0, programs=1), cell("unsupported", programs=1)) == "unchanged"


def test_a_failure_is_fixed_if_the_ledger_only_excuses_another_symptom(kind):
    excused = {"findings": [finding() | {"entry": "e"}]}
    assert kind(FAIL, KNOWN, {"findings": [finding()]}, excused) == "unchanged"
    assert kind(FAIL, KNOWN, {"findings": [finding("crash")]}, excused) == "fixed"


def test_support_can_go_for_part_of_a_cell(kind):
    assert kind(cell(), cell(cases=50, gaps=[GAP]), None, SEED) == "support lost"
    assert kind(cell(cases=50, gaps=[GAP]), cell(), None, SEED) == "support gained"
    assert kind(cell(), cell(cases=99, gaps=[GAP]), None, SEED) == "unchanged"


def test_an_entry_that_a_gap_kept_out_of_reach_is_no_regression(kind):
    partly = cell(cases=50, gaps=[GAP | {"id": "g"}])
    unreached = {"ledger": [entry("e", "not run")]}
    assert kind(partly, COMMON, unreached, STACK) == "support gained"
    assert kind(partly, COMMON, STALE, STACK) == "new"
    assert kind(cell(), COMMON, unreached, STACK) == "new"


@pytest.mark.parametrize(
    "fields", [PART, {"run": {"shard": [1, 2]}}, {"run": {"profile": "quick"}}]
)
def test_programs_that_did_not_run_are_neither_fixed_nor_lost(fields, kind):
    refused = cell("unsupported", programs=1, gaps=[GAP])
    assert kind(COMMON | {"programs": 4}, cell(programs=1), None, fields) == "not compared"
    assert kind(cell(programs=4, gaps=[GAP]), refused, None, fields) == "not compared"
    assert kind(cell(programs=4), FAIL | {"programs": 1}, None, fields) == "new"


def test_a_cell_of_one_run_is_not_compared_and_nothing_in_common_exits_2(command, tmp_path):
    old = stored(tmp_path / "old.json", cell(), cell("fail", op="exp", backend="tvm-te"))
    new = stored(tmp_path / "new.json", cell(), run={"missing": {"tvm-te": ["apache-tvm"]}})
    status, output = command("diff", old, new)
    assert status == 4
    assert output.endswith("NOT ALL COMPARED: a regression could hide in 1 cell\n")
    assert "0 fixed" in output
    assert "1 cell: the backend was not installed for the new run" in output
    status, output = command("diff", old, stored(new, cell(op="nms")))
    assert (status, "NOTHING IN COMMON" in output) == (2, True)


OTHER = {"op": "exp"}
ON_CUDA = {"run": {"setups": {"mine": {"device": "cuda"}}}}
STEADY = cell(backend="torch")


@pytest.mark.parametrize(
    ("old", "new", "old_fields", "new_fields", "expected"),
    [
        ([], [FAIL], {}, {}, 1),
        ([], [FAIL], PART, {}, 1),
        ([cell()], [FAIL], PART, {}, 1),
        ([cell(programs=1)], [FAIL | {"programs": 2}], PART, {}, 1),
        ([cell("error")], [FAIL], {}, {}, 1),
        ([cell("unchecked")], [FAIL], {}, {}, 1),
        ([cell()], [FAIL], {}, ON_CUDA, 1),
        ([FAIL], [FAIL], {}, ON_CUDA, 4),
        ([cell()], [cell()], {}, ON_CUDA, 4),
        ([cell()], [], {}, {}, 4),
        ([cell(programs=2)], [cell(programs=1)], {}, PART, 4),
        ([cell()], [cell("error")], {}, {}, 4),
        ([cell()], [cell("unchecked")], {}, {}, 4),
        ([], [cell("unchecked")], {}, {}, 4),
        ([], [cell("error")], {}, {}, 4),
        ([], [], {}, {"problems": ["a job raised"]}, 4),
        ([], [cell(), KNOWN | OTHER], {}, {}, 0),
    ],
)
def test_only_what_was_compared_or_holds_by_itself_is_ok(
    old, new, old_fields, new_fields, expected, command, tmp_path
):
    before = stored(tmp_path / "old.json", STEADY, *old, **old_fields)
    after = stored(tmp_path / "new.json", STEADY, *new, **new_fields)
    for _ in range(2):  # The second replaces the files of the first.
        status, output = command("diff", before, after, "--out", "d")
        assert status == expected
    headline = output.splitlines()[-1]
    assert headline.startswith({0: "OK", 1: "REGRESSION: 1 new", 4: "NOT ALL COMPARED"}[expected])
    assert (tmp_path / "d/diff.md").read_text("utf-8").startswith(f"## {headline}")


def test_cells_that_neither_run_supports_are_nothing_in_common(command, tmp_path):
    path = stored(tmp_path / "r.json", cell("unsupported"))
    assert command("diff", path, path)[0] == 2


@pytest.mark.parametrize(("status", "expected"), [("pass", 0), ("fail", 1)])
def test_a_stack_of_one_file_is_not_passed_over(status, expected, command, tmp_path):
    one = stored(tmp_path / "one.json", cell(), run={"stack": "a"})
    other = stored(tmp_path / "other.json", cell(status), run={"stack": "b"}, torch="2.15")
    command("report", one, other, "--out", "both")
    assert command("diff", one, "both", "--out", "d")[0] == expected
    lost, output = command("diff", "both", one, "--out", "d")
    assert (lost, "b: only in the old results" in output) == (4, True)


def checked(outcome, *nodes):
    layers = [{"nodes": [n], "kind": "Add", "symptom": "value", "detail": ""} for n in nodes]
    found = {"backend": "ort", "opset": 18, "dtype": "float32", "outcome": outcome}
    found |= {"wrong_layers": layers, "layers": {"judged": 3}}
    return {"check": {"model": "m.onnx", "configurations": [found]}}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (checked(SOUND), checked(SOUND), 0),
        (checked(SOUND), checked("wrong", "a"), 1),
        (checked(SOUND), checked("does not load"), 1),
        (checked("wrong", "a"), checked("wrong", "a"), 0),
        (checked("wrong", "a"), checked("wrong", "a", "b"), 1),
        (checked("wrong", "a"), checked(SOUND), 0),
        (checked(SOUND), {}, 4),
        ({}, checked("wrong", "a"), 1),
    ],
)
def test_the_verdict_on_a_model_is_compared_beside_its_cells(old, new, expected, command, tmp_path):
    before = stored(tmp_path / "old.json", cell(), **old)
    after = stored(tmp_path / "new.json", cell(), **new)
    assert command("diff", before, after, "--out", "d")[0] == expected


def test_cells_with_one_cause_are_listed_together_and_name_it(command, tmp_path):
    places = [{"op": op, "opset": opset} for op in ("exp", "neg") for opset in (13, 18)]
    refused = cell("unsupported", op="nms", gaps=[GAP | {"id": "no-nms"}])
    old = stored(tmp_path / "old.json", refused, cell(opset=23), *(cell(**at) for at in places))
    new = stored(tmp_path / "new.json", cell(op="nms"), *(KNOWN | at for at in places))
    output = command("diff", old, new)[1]
    assert "  4 cells: now meets e\n      exp, neg on mine (float32, opset 13,18)\n" in output
    assert "1 cell: unsupported → pass, no longer meets no-nms" in output
    assert "1 cell: not in the new run, opset 23" in output


def test_each_format_shows_the_versions_and_keeps_text_as_text(command, tmp_path):
    old = stored(tmp_path / "old.json", cell(backend=HOSTILE))
    lost = cell("unsupported", backend=HOSTILE, gaps=[GAP | {"message": HOSTILE}])
    new = stored(tmp_path / "new.json", lost, torch="2.15")
    shown = {
        f: command("diff", old, new, "--format", f, "--out", "d") for f in ("text", "md", "html")
    }
    for status, output in shown.values():
        assert status == 1
        assert all(word in output for word in ("2.14", "2.15", "1 support lost"))
    assert "\x1b" not in shown["text"][1]
    assert "<img" not in shown["html"][1]
    markdown = shown["md"][1]
    assert not re.search("img|@all|\\[a\\]|# h", re.sub("`[^`\n]*`", "", markdown))
    (row,) = [line for line in markdown.splitlines() if "relu" in line]
    assert len(re.findall(r"(?<!\\)\|", row)) == 5
    assert (tmp_path / "d/diff.md").read_text("utf-8") == markdown
    assert (tmp_path / "d/diff.html").read_text("utf-8") == shown["html"][1]


@pytest.mark.parametrize(
    ("options", "hint"), [("--format=pdf", "markdown"), ("--out=/dev/null/d", "cannot write")]
)
def test_a_wrong_option_exits_2(options, hint, command, tmp_path):
    path = stored(tmp_path / "r.json", cell())
    status, output = command("diff", path, path, options)
    assert (status, hint in output) == (2, True)


def test_a_real_kernel_that_lost_accuracy_shows_and_another_seed_does_not(command, tmp_path):
    options = ("--op", "exp", "--dtype", "float32", "--examples", "48")
    first = real_run(tmp_path, "first", *options, "--seed", "1")
    second = real_run(tmp_path, "second", *options, "--seed", "2")
    worse = real_run(tmp_path, "worse", *options, "--seed", "2", factor="(1 + 3 * 2.0**-24)")
    assert not read_results(worse).findings
    assert command("diff", first, second)[0] == command("diff", second, first)[0] == 0
    for old in (first, second):
        status, output = command("diff", old, worse)
        assert (status, output.splitlines()[-1]) == (1, "REGRESSION: 1 less accurate")
    assert command("diff", worse, first)[0] == 0


def test_one_long_input_that_cancels_is_no_loss_of_accuracy(kind):
    def errors(ulps, share):
        row = {"op": "relu", "backend": "mine", "dtype": "float32", "worst_ulp": 1e9}
        return {"errors": [row | {"ulps": ulps, "worst_share": share}]}

    old = errors({-4: 1000}, 0.3)
    assert kind(cell(), cell(), old, SEED | errors({-4: 1000, 60: 70_000}, 0.35)) == "unchanged"
    assert kind(cell(), cell(), old, SEED | errors({6: 1000}, 0.9)) == "less accurate"
