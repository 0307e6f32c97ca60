"""The GitHub workflows, and the commands that hold their logic."""

import itertools
import json
import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from conformance.files.results import read_results
from reports.format.runs import runs_in
from tests.helpers import ROOT, program
from tests.stored import cell, stored
from tools import nightly


def test_actionlint_accepts_the_workflows():
    actionlint = program("actionlint")
    files = sorted((ROOT / ".github/workflows").glob("*.yml"))
    done = subprocess.run([actionlint, *files], cwd=ROOT, capture_output=True, text=True)
    assert (len(files), done.returncode) == (2, 0), done.stdout


def test_the_plan_has_a_fresh_seed_unless_one_is_given(capsys):
    def plan(seed):
        nightly.main(["plan", "--stacks", "a,b", "--shards", "2", "--seed", seed])
        return dict(line.split("=") for line in capsys.readouterr().out.splitlines())

    assert json.loads(plan("")["matrix"]) == {"stack": ["a", "b"], "shard": [1, 2]}
    assert len({plan("")["seed"] for _ in range(3)}) > 1
    assert plan("7")["seed"] == "7"


@pytest.fixture
def publish(tmp_path):
    """Publishes a night of two stacks in two shards; gives its status and its summary."""

    def night(day, status="pass", lost=(), torch="2.14"):
        parts = tmp_path / f"parts{day}"
        for stack, number in {(s, k) for s in ("pinned", "newest") for k in (1, 2)} - set(lost):
            run = {"started": f"2026-01-0{day}", "seed": day, "stack": stack, "shard": [number, 2]}
            found, version = (status, torch) if stack == "newest" else ("pass", "2.14")
            path = parts / f"{stack}-{number}/results.json"
            stored(path, cell(found, programs=1), run=run, torch=version)
        previous, out = tmp_path / f"site{day - 1}", tmp_path / f"site{day}"
        options = ["--stacks=pinned,newest", f"--previous={previous}", f"--out={out}"]
        return nightly.main(["publish", str(parts), *options]), (out / "summary.md").read_text(
            "utf-8"
        )

    return night


def test_each_night_is_compared_with_the_one_before(publish, tmp_path):
    status, summary = publish(1)
    assert (status, "no night before" in summary) == (0, True)
    status, summary = publish(2)
    assert (status, "OK: no regression" in summary) == (0, True)
    status, summary = publish(3, "unsupported", torch="2.15")
    assert (status, "REGRESSION: 1 support lost" in summary) == (1, True)
    assert "| `torch` | `2.14` | `2.15` |" in summary
    assert len(runs_in(read_results(tmp_path / "site3"))) == 6
    assert (tmp_path / "site3/diff.html").exists()


@pytest.mark.parametrize(
    ("lost", "said"),
    [
        ([("newest", 2)], "missing shard 2/2"),
        ([("newest", 1), ("newest", 2)], "| `newest` | `NO RESULTS"),
        (
            [(stack, k) for stack in ("pinned", "newest") for k in (1, 2)],
            "| `pinned` | `NO RESULTS",
        ),
    ],
)
def test_a_night_with_failed_shards_is_published_and_red(lost, said, publish, tmp_path):
    publish(1)
    status, summary = publish(2, lost=lost)
    assert (status, said in summary, "REGRESSION" in summary) == (1, True, False)
    assert (tmp_path / "site2/index.html").exists()
    assert publish(3)[0] == 0


def test_a_damaged_shard_or_history_is_left_out_and_named(publish, tmp_path):
    for path in (tmp_path / "site0/results.json", tmp_path / "parts1/cut/results.json"):
        path.parent.mkdir(parents=True)
        path.write_text('{"cells": [')
    status, summary = publish(1)
    assert (status, summary.count("not valid JSON")) == (1, 2)
    assert (tmp_path / "site1/index.html").exists()


def test_the_oldest_stack_is_the_oldest_that_we_declare():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        project["optional-dependencies"][name] for name in ("torch", "onnx", "tvm", "openvino")
    ]
    lines = (ROOT / "constraints-oldest.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for needed in map(Requirement, itertools.chain(project["dependencies"], *extras)):
        (least,) = (each.version for each in needed.specifier if each.operator == ">=")
        assert Version(pins[needed.name]) == Version(least), needed.name
