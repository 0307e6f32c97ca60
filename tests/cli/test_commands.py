"""The commands, as a user meets them."""

import json
import shlex
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from conformance.backends.records import Backend
from conformance.planning.options import PREFIX
from conformance.suite import plugin
from tests.helpers import ROOT, opconform, strict_json

pytestmark = pytest.mark.slow

SMALL = ("--op", "bce_with_logits", "--backend", "ort-torchscript", "--profile", "quick")
CASE = {
    "op": "bce_with_logits",
    "dtype": "float32",
    "inputs": {"input": [20.0], "target": [0.0]},
    "attrs": {"reduction": "none"},
}


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("--op kldiv", "Did you mean kl_div"),
        ("--op ,", "names nothing"),
        ("--backend ort-dinamo", "Did you mean ort-dynamo"),
        ("--dtype flaot16", "Did you mean float16"),
        ("--opset 8", "the nearest is 9"),
        ("--opset 99", "the nearest is"),
        ("--opset latest", "not an opset"),
        ("--opset 18-13", "Did you mean 13-18"),
        ("--opset 13 --backend torch", "ONNX backends"),
        ("--op nms --dtype uint8", "checks nothing"),
        ("--profile fast", "quick, sample, default, nightly"),
        ("--examples 0", "from 1 up"),
        ("--seed x", "whole number"),
        ("--shard 0/2", "K from 1"),
        ("--case-timeout -1", "seconds"),
        ("--ledger absent.toml", "absent.toml: cannot be read"),
        ("-n many", "number of processes"),
        ("--out /dev/null/report", "cannot write"),
    ],
)
def test_a_mistake_exits_2_with_a_hint(arguments, hint, command, tmp_path):
    status, output = command("run", *arguments.split())
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert hint in output
    assert "Traceback" not in output


def test_a_selection_that_only_meets_gaps_exits_2(tmp_path):
    done = opconform("run", "--op", "nms", "--backend", "ort-graph", "--dtype", "f16", cwd=tmp_path)
    assert done.returncode == 2
    assert "NOTHING WAS CHECKED" in done.stdout
    assert "unsupported type" in done.stdout
    done = opconform("run", "--op", "kl_div", "--backend", "ort-graph", cwd=tmp_path)
    assert done.returncode == 2
    assert "no form is written of kl_div for ort-graph" in done.stderr


def test_a_missing_backend_is_an_error_by_name_and_otherwise_is_named(
    command, monkeypatch, tmp_path
):
    lacks = property(lambda backend: () if backend.name == "ort-torchscript" else ("apache-tvm",))
    monkeypatch.setattr(Backend, "lacks", lacks)
    (tmp_path / "case.json").write_text(json.dumps(CASE))
    status, output = command("run", "--backend", "tvm-te")
    assert status == 2
    assert "tvm-te is not installed" in output
    status, output = command("replay", "case.json")
    assert status == 0
    assert "NOT CHECKED, not installed: torch, ort-dynamo" in output


def test_a_run_in_a_folder_with_files_of_its_own(tmp_path):
    for name in (
        "reference.py",
        "conftest.py",
        "reports/__init__.py",
        "conformance.py",
        "numpy.py",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("raise SystemExit('the user\\'s file was imported')")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    before = set(tmp_path.rglob("*"))
    done = opconform(
        "run", *SMALL, "-n", "2", cwd=tmp_path, env={"PYTEST_ADDOPTS": "-x -k nothing"}
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith("OK: nothing new diverges\n")
    assert len(done.stdout.splitlines()) <= 24
    assert all(line.startswith("[") for line in done.stderr.splitlines())  # Progress, and no noise.
    added = {path.relative_to(tmp_path).parts[0] for path in set(tmp_path.rglob("*")) - before}
    assert added == {"conformance-report"}
    results = strict_json(tmp_path / "conformance-report/results.json")
    assert {cell["status"] for cell in results["cells"]} <= {"known", "unsupported"}
    assert sum(cell["cases"] for cell in results["cells"]) > 50


def test_a_failure_replays_and_counts_do_not_depend_on_processes(tmp_path):
    arguments = ("run", *SMALL, "--no-ledger", "--seed", "7")
    one = opconform(*arguments, "-n", "0", "--out", "it's one", cwd=tmp_path)
    two = opconform(*arguments, "-n", "2", "--out", "two", cwd=tmp_path)
    assert (one.returncode, two.returncode) == (1, 1)
    first, second = (strict_json(tmp_path / out / "results.json") for out in ("it's one", "two"))
    assert first["cells"] == second["cells"]
    assert [(f["id"], f["count"]) for f in first["findings"]] == [
        (f["id"], f["count"]) for f in second["findings"]
    ]
    printed = next(line for line in one.stdout.splitlines() if "opconform replay" in line)
    assert opconform(*shlex.split(printed)[1:], cwd=tmp_path).returncode == 1


def test_pytest_in_a_checkout_takes_the_same_options(tmp_path):
    done = opconform(
        *SMALL,
        "--no-ledger",
        f"--out={tmp_path}",
        "-p",
        "no:cacheprovider",
        cwd=ROOT,
        module="pytest",
    )
    assert done.returncode == 1
    assert "replay: opconform replay" in done.stdout
    assert "tests/" not in done.stdout
    assert strict_json(tmp_path / "results.json")["findings"]


def test_replay_json(command, tmp_path):
    (tmp_path / "case.json").write_text(json.dumps(CASE))
    status, output = command(
        "replay", "case.json", "--backend", "torch,ort-torchscript", "--opset", "11-12", "--json"
    )
    rows = [(r["backend"], r["opset"], r["status"], r["actual"]) for r in json.loads(output)]
    assert status == 0
    assert rows == [
        ("torch", None, "pass", [20.0]),
        ("ort-torchscript", 11, "unsupported", None),
        ("ort-torchscript", 12, "known", ["inf"]),
    ]
    assert json.loads(output)[0]["expected"] == [pytest.approx(20.000000002061153, rel=1e-15)]


def test_list(command):
    status, output = command("list", "--op", "roi_align", "--backend", "tvm")
    assert status == 0
    assert "roi_align(input, rois; output_size, spatial_scale=1.0" in output
    assert "tvm-export" in output
    assert "tvm-shifts-rois-before-scaling" in output
    assert "kl_div" not in output


def test_the_wheel_holds_all_that_a_run_needs(tmp_path):
    source, site, folder = tmp_path / "source", tmp_path / "site", tmp_path / "elsewhere"
    shutil.copytree(
        ROOT,
        source,
        ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "conformance-report"),
    )
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*install, "--target", site, source], check=True, capture_output=True)
    folder.mkdir()
    where = "import conformance; print(conformance.__file__)"
    found = subprocess.check_output(
        [sys.executable, "-c", where], cwd=folder, env={"PYTHONPATH": str(site)}, text=True
    )
    assert found.startswith(str(site))
    done = opconform("run", *SMALL, cwd=folder, env={"PYTHONPATH": str(site)})
    assert done.returncode == 0, done.stdout + done.stderr
    assert "bce_with_logits" in (folder / "conformance-report/index.html").read_text()


@pytest.mark.parametrize(
    ("given", "profile"),
    [({}, "sample"), ({"profile": "default"}, "default"), ({"op": ["nms"]}, None)],
)
def test_pytest_samples_only_the_whole_suite(given, profile):
    option = SimpleNamespace(**{PREFIX + name: value for name, value in given.items()})
    assert plugin._options(SimpleNamespace(option=option)).profile == profile


def test_a_cause_that_only_one_opset_sampled_is_shown_at_the_others(tmp_path):
    chosen = ("--op=roi_align", "--backend=ort-graph", "--dtype=float16", "-n0")
    assert opconform("run", *chosen, cwd=tmp_path).returncode == 0
    results = strict_json(tmp_path / "conformance-report/results.json")
    ran = {cell["opset"] for cell in results["cells"] if cell["status"] != "unsupported"}
    (found,) = (each for each in results["findings"] if each["symptom"] == "nan")
    assert set(found["opsets"]) == ran >= {11, 16, 18, 21}
    assert found["smallest"]["opset"] == 18  # The replays leave the evidence as it was.
