import tomllib

import pytest

from conformance.ledger.entries import SEEN, our_ledger
from conformance.ledger.sightings import ERRORS
from tests.stored import cell, entry, stored
from tools import sightings

ENTRY = "tvm-relu-of-nan-is-zero"
ALWAYS = next(g for g in our_ledger().gap if g.always and list(g.versions) == ["torch"])


def written(tmp_path, *files):
    sightings.main([*map(str, files), f"--out={tmp_path / 'seen.toml'}"])
    return (tmp_path / "seen.toml").read_text("utf-8")


def test_the_file_is_as_the_tool_writes_it(tmp_path):
    assert written(tmp_path) == SEEN.read_text("utf-8"), "run: python -m tools.sightings"


def test_a_run_adds_its_release_only_to_what_it_met(tmp_path):
    environment = {"versions": {"apache-tvm": "0.100+cpu", "torch": "99"}}
    run = stored(tmp_path / "run.json", cell("known", entries=[ENTRY]), environment=environment)
    before, after = tomllib.loads(SEEN.read_text("utf-8")), tomllib.loads(written(tmp_path, run))
    before[ENTRY]["apache-tvm"].append("0.100")
    assert after == before


@pytest.mark.parametrize(("status", "is_seen"), [("unsupported", True), ("pass", False)])
def test_a_gap_that_always_holds_is_seen_only_where_nothing_ran(status, is_seen, tmp_path):
    gaps = [{"stage": "export", "message": "", "id": ALWAYS.id}]
    run = stored(tmp_path / "run.json", cell(status, gaps=gaps), torch="99")
    assert ("99" in tomllib.loads(written(tmp_path, run))[ALWAYS.id]["torch"]) == is_seen


def test_a_run_records_how_far_off_a_witness_is(tmp_path):
    run = stored(tmp_path / "run.json", ledger=[entry(ENTRY, "confirmed") | {"error": 0.1234}])
    written(tmp_path, run)
    before, after = (tomllib.loads(p.read_text("utf-8")) for p in (ERRORS, tmp_path / ERRORS.name))
    assert after == before | {ENTRY: 0.12}


def test_an_unreadable_file_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        written(tmp_path, tmp_path / "absent.json")
    assert "absent.json" in capsys.readouterr().err


def test_every_component_has_libraries():
    records = (*our_ledger().divergence, *our_ledger().gap)
    assert all(map(sightings.libraries_of, records))
