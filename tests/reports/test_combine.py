"""`opconform report`, and stored results that are not as we wrote them."""

import json

import pytest

from conformance.files.results import read_results
from reports.format.runs import runs_in
from tests.helpers import strict_json
from tests.stored import HOSTILE, cell, finding, real_run, stored

ERRORS = {"op": "relu", "backend": "mine", "dtype": "float32", "ulps": {"0": 9}}
ERRORS |= {"worst_ulp": 1.0, "worst_share": 0.5}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A whole run with a finding in it, and its two shards."""
    folder = tmp_path_factory.mktemp("real")
    options = ("--dtype", "float32", "--examples", "8")
    shards = {"whole": (), "one": ("--shard", "1/2"), "two": ("--shard", "2/2")}
    return [real_run(folder, out, *options, *o, negated="input") for out, o in shards.items()]


def night(day, seed, **run):
    return {"started": f"2026-01-{day:02}T02:00:00+00:00", "seed": seed, **run}


def held(folder):
    return runs_in(read_results(folder))


def test_shards_merge_into_the_unsharded_run_however_often_they_are_given(real, command, tmp_path):
    whole, one, two = real
    assert command("report", two, one, one / "results.json", "--out", "m")[0] == 1
    assert command("report", "m", two, "--out", "m")[0] == 1
    (merged,), expected = held(tmp_path / "m"), read_results(whole)
    assert (merged.cells, merged.errors, merged.partial) == (expected.cells, expected.errors, False)
    assert [(f.id, f.count) for f in merged.new] == [(f.id, f.count) for f in expected.new] != []
    assert strict_json(tmp_path / "m" / merged.new[0].smallest.file)["op"] == "neg"
    assert command("diff", whole, "m")[0] == 0


def test_a_missing_shard_is_named_and_can_be_added_later(command, tmp_path):
    a, b, c = (stored(tmp_path / f"{k}.json", cell(), run={"shard": [k, 3]}) for k in (1, 2, 3))
    status, output = command("report", a, c, "--out", "m")
    assert (status, "missing shard 2/3" in output) == (2, True)
    assert "missing shard 2/3" in (tmp_path / "m/index.html").read_text("utf-8")
    assert strict_json(tmp_path / "m/results.json")["partial"] is True
    assert command("report", "m", b, "--out", "m")[0] == 0
    assert [(run.partial, run.cells[0].cases) for run in held(tmp_path / "m")] == [(False, 300)]


def test_a_finished_attempt_replaces_a_stopped_one_but_not_in_its_own_file(command, tmp_path):
    stopped = stored(
        tmp_path / "a/results.json", cell(cases=7), run={"shard": [1, 2]}, partial=True
    )
    again, other = (stored(tmp_path / f"{k}.json", cell(), run={"shard": [k, 2]}) for k in (1, 2))
    assert "shard 1/2 stopped early" in command("report", stopped, other, "--out", "m")[1]
    assert command("report", again, other, stopped, "--out", "m")[0] == 0
    assert held(tmp_path / "m")[0].cells[0].cases == 200
    before = stopped.read_bytes()
    status, output = command("report", stopped, again, other, "--out", "a")
    assert (status, "less than it holds" in output, stopped.read_bytes()) == (2, True, before)


@pytest.mark.parametrize("seeds", [(1, 2), (1, 1)])
def test_last_night_does_not_fill_in_for_a_missing_shard(seeds, command, tmp_path):
    parts = [(1, seeds[0], 1), (1, seeds[0], 2), (2, seeds[1], 1)]
    files = [
        stored(tmp_path / f"{day}-{k}.json", cell(), run=night(day, seed, shard=[k, 2]))
        for day, seed, k in parts
    ]
    status, output = command("report", *files, "--out", "m")
    assert (status, "missing shard 2/2" in output) == (2, True)
    assert [run.cells[0].cases for run in held(tmp_path / "m")] == [100, 200]


def test_runs_of_other_ops_are_joined(command, tmp_path):
    files = [stored(tmp_path / f"{op}.json", cell(op=op)) for op in ("exp", "relu")]
    assert command("report", *files, "--out", "m")[0] == 0
    assert command("report", "m", files[0], "--out", "m")[0] == 0
    assert [[(c.op, c.cases) for c in run.cells] for run in held(tmp_path / "m")] == [
        [("exp", 100), ("relu", 100)]
    ]


def test_stacks_stand_side_by_side_and_are_compared_each_with_itself(command, tmp_path):
    older = stored(tmp_path / "older.json", cell("fail"), torch=HOSTILE, findings=[finding()])
    pinned = stored(tmp_path / "pinned.json", cell())
    assert command("report", pinned, older, "--out", "m")[0] == 1
    assert [(r.cells[0].status, r.cells[0].cases) for r in held(tmp_path / "m")] == [
        ("fail", 100),
        ("pass", 100),
    ]
    page = (tmp_path / "m/index.html").read_text("utf-8")
    assert "Where the stacks differ: 1 cell" in page
    assert "<img src=x" not in page
    assert (tmp_path / "m/stacks/1/index.html").exists()
    status, output = command("diff", pinned, "m")
    assert (status, "only in the new results" in output) == (1, True)
    command("report", stored(pinned, cell("known"), torch="2.15"), older, "--out", "n")
    assert "REGRESSION: 1 new" in command("diff", "m", "n")[1]


def test_nights_are_plotted_and_thinned_only_on_request(command, tmp_path):
    files = [
        stored(tmp_path / f"{day}.json", cell(cases=day), run=night(day, day), errors=[ERRORS])
        for day in (3, 1, 2)
    ]
    assert command("report", *files, "--out", "m")[0] == 0
    assert [run.cells[0].cases for run in held(tmp_path / "m")] == [3, 1, 2]
    days = ",".join(f'"2026-01-0{day} 02:00:00"' for day in (1, 2, 3))
    assert f'"x":[{days}]' in (tmp_path / "m/index.html").read_text("utf-8")
    assert command("report", "m", "--keep", "2", "--out", "m")[0] == 2
    assert command("report", "m", "--keep", "2", "--out", "n")[0] == 0
    kept = [(run.run.seed, len(run.cells), len(run.errors)) for run in held(tmp_path / "n")]
    assert kept == [(3, 1, 1), (2, 0, 1)]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"format": 2}, "format 2 is newer"),
        ({"cells": None}, "cells"),
        ({"cells": [cell("passed")]}, "cells[0].status"),
        ({"cells": [cell(cases=-1)]}, "cells[0].cases"),
        ({"cells": [cell(cases=10**400)]}, "cells[0].cases"),
        ({"cells": [cell(), cell()]}, "cells[1]"),
        ({"run": {"shard": [3, 2]}}, "run.shard"),
        ({"run": {"shard": [1, 10**12]}}, "run.shard"),
        ({"run": {"started": "yesterday"}}, "run.started"),
        ({"errors": [ERRORS | {"ulps": {"99999": 1}}]}, "errors[0].ulps"),
        ({"errors": [ERRORS | {"worst_ulp": "nan"}]}, "errors[0].worst_ulp"),
        ({"findings": [finding(file="../../outside.json")]}, "findings[0].smallest.file"),
        ({"findings": [finding(file="cases/..")]}, "findings[0].smallest.file"),
        ({"findings": [finding(case={"op": "relu"})]}, "findings[0].smallest.case"),
        ({"others": [{"findings": [finding(file="/a.json")]}]}, "others[0].findings[0]"),
    ],
)
def test_a_malformed_file_is_refused_by_its_field(fields, named, command, tmp_path):
    path = stored(tmp_path / "bad.json", cell(), **fields)
    for arguments in (("report", path), ("diff", path, path)):
        status, output = command(*arguments)
        assert (status, output.count("\n")) == (2, 1)
        assert "bad.json" in output
        assert named in output
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_as_people_save_and_type_it_just_works(command, tmp_path):
    typed = {name.upper(): value for name, value in cell("PASS", "ReLU", dtype="FP32").items()}
    text = json.dumps({"Cells": [typed], "Findings": [], "run": {"notes": ["\ud800"]}}, indent=1)
    text = f"```json\n// by hand\n{text[:-2]},\xa0}}\n```"
    (tmp_path / "typed.json").write_text(text, "utf-16", newline="\r\n")
    assert command("report", "typed.json", "--out", "m")[0] == 0
    assert held(tmp_path / "m")[0].cells == read_results(stored(tmp_path / "r.json", cell())).cells
