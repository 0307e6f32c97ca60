"""An output folder holds one whole report, and nothing of the user's is lost in it."""

import os
import re
import resource
import shlex
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from conformance.files.report_folder import check_report_folder, save
from conformance.files.results import read_results
from reports.format.results import Cell, Results
from reports.html.plots import LIBRARY_FILE
from tests.helpers import clean_environment, opconform, strict_json
from tests.reported import finding

JUDGED = Results(cells=(Cell("neg", "torch", "float32", None, "pass", cases=3),))
FAULTY = """
import numpy as np
def neg(input): return input
def relu(input): return np.abs(input)
"""
RUN = ("run", "--backend", "k.py", "--profile", "quick", "-n", "1")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def in_shell(words, cwd, ending="", most_bytes=resource.RLIM_INFINITY):
    return subprocess.run(
        f"{shlex.join([sys.executable, '-m', 'opconform', *words])} {ending}",
        shell=True,
        cwd=cwd,
        env=clean_environment() | {"PYTHONDONTWRITEBYTECODE": "1", "HOME": str(cwd / "home")},
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
    )


@pytest.fixture
def faulty(tmp_path):
    (tmp_path / "k.py").write_text(FAULTY)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("index.html", "<title>My site</title>"),
        ("results.json", '{"accuracy": 0.9}'),
        ("results.json", "not JSON"),
        ("tolerances.csv", "part,limit\n"),
    ],
)
def test_a_file_of_the_users_is_refused_before_the_run(name, text, command, tmp_path):
    (tmp_path / name).write_text(text)
    status, printed = command("run", "--op", "neg", "--backend", "torch", "--out", ".")
    assert (status, printed.count("\n")) == (2, 1)
    assert f"{name} was not written by opconform" in printed
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (("report", "in"), "index.html"),
        (("diff", "in", "in"), "diff.md"),
        (("diff", "in", "in"), "diff.html"),
        (("repro", "torchscript-kl-drops-nan-targets"), "model.onnx"),
        (("repro", "torchscript-kl-drops-nan-targets"), "repro.py"),
        (("repro", "torchscript-kl-drops-nan-targets"), "report.md"),
    ],
)
def test_the_other_commands_refuse_one_too(words, name, command, tmp_path):
    save(JUDGED, "in")
    (tmp_path / name).write_text("mine")
    status, printed = command(*words, "--out", ".")
    assert (status, (tmp_path / name).read_text()) == (2, "mine")
    assert "was not written by opconform" in printed


def test_our_own_files_are_replaced(command):
    save(JUDGED, "in")
    for _ in range(2):
        assert command("diff", "in", "in", "--out", "in")[0] == 0
        assert command("report", "in", "--out", "in")[0] == 0


def test_a_run_that_judged_nothing_keeps_the_earlier_report(tmp_path):
    assert not save(Results(partial=True), str(tmp_path)).why_not
    save(JUDGED, str(tmp_path))
    before = contents(tmp_path)
    saved = save(Results(partial=True), str(tmp_path))
    assert contents(tmp_path) == before
    assert "earlier report" in saved.why_not
    assert not saved.failed


def test_the_cases_of_the_earlier_report_go_unless_the_user_changed_them(tmp_path):
    def cases_after(results):
        save(results, str(tmp_path))
        return sorted((tmp_path / "cases").iterdir())

    failing = Results(findings=(finding(),))
    assert cases_after(failing)
    assert cases_after(JUDGED) == []
    edited, *_ = cases_after(failing)
    edited.write_text(edited.read_text() + "\n")
    (mine := tmp_path / "cases/mine.json").write_text("{}")
    assert cases_after(JUDGED) == sorted([edited, mine])


@pytest.mark.slow
def test_a_write_that_fails_replaces_nothing_and_still_gives_the_verdict(faulty):
    save(JUDGED, str(faulty / "out"))
    before = contents(faulty / "out")
    done = in_shell([*RUN, "--out", "out"], faulty, most_bytes=30 * 512)
    assert done.returncode == 1
    assert re.search(r"NO REPORT: cannot write out/\S+: File too large", done.stdout)
    assert done.stdout.splitlines()[-1].startswith("FAIL")
    assert "Traceback" not in done.stderr
    assert "opconform replay" not in done.stdout
    assert contents(faulty / "out") == before


@pytest.mark.slow
def test_a_correct_kernel_is_not_blamed_when_its_output_cannot_be_kept(tmp_path):
    (tmp_path / "k.py").write_text("def neg(input):\n    print('x' * 9999)\n    return -input")
    done = in_shell(RUN, tmp_path, most_bytes=30 * 512)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (2, "OK: nothing new diverges")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_closed_standard_stream_changes_nothing(ending, tmp_path):
    (tmp_path / "k.py").write_text("def neg(input):\n    print('here')\n    return -input")
    assert in_shell([*RUN, "--out=~/x"], tmp_path, ending).returncode == 0
    assert strict_json(tmp_path / "home/x/results.json")["findings"] == []
    assert not (tmp_path / "~").exists()


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["1", "2"])
def test_text_that_is_not_utf8_stays_one_finding(workers, tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    (folder := tmp_path / odd).mkdir()
    (folder / f"{odd}.py").write_text(
        "def neg(input): raise ValueError('caf\\udce9')\n"
        "def relu(input): raise NotImplementedError('caf\\udce9')\n"
    )
    words = ["run", "--backend", f"{odd}.py", "--dtype", "float32", "--out", odd, "-n", workers]
    done = opconform(*words, "--junitxml", f"{odd}.xml", cwd=folder)
    assert done.returncode == 1, done.stdout + done.stderr
    (found,) = strict_json(folder / odd / "results.json")["findings"]
    assert "ValueError: caf\\udce9" in found["smallest"]["detail"]


@pytest.mark.slow
def test_a_small_run_leads_with_its_verdict_and_leaves_little(faulty):
    done = opconform("run", "--backend", "k.py", "--out", "out", cwd=faulty)
    findings = strict_json(faulty / "out/results.json")["findings"]
    assert done.stdout.splitlines()[0] == f"FAIL: {len(findings)} new findings"
    assert "[[divergence]]" not in done.stdout
    named = {faulty / "out" / f[key]["file"] for f in findings for key in ("smallest", "worst")}
    assert set(contents(faulty / "out/cases")) == named
    assert (faulty / "out/index.html").stat().st_size < 200_000
    assert (faulty / "out" / LIBRARY_FILE).exists()


@pytest.mark.slow
def test_every_case_that_a_failed_test_names_is_there(faulty):
    opconform(*RUN, "--junitxml", "junit.xml", cwd=faulty)
    named = set(re.findall(r"opconform replay (\S+)", (faulty / "junit.xml").read_text()))
    assert named
    assert all((faulty / name).is_file() for name in named)
    assert len(named) <= len(strict_json(faulty / "conformance-report/results.json")["findings"])


@pytest.mark.slow
def test_each_draft_turns_its_own_run_green(faulty):
    ledgers = []
    for dtypes in ("float32", "float32,float16,int32"):
        words = (*RUN, "--dtype", dtypes)
        red = opconform(*words, *ledgers, cwd=faulty)
        assert red.returncode == 1
        ledgers += ["--ledger", re.search("what is new: (.*)", red.stdout)[1]]
        green = opconform(*words, *ledgers, "--strict-ledger", cwd=faulty)
        assert green.returncode == 0, green.stdout + green.stderr


def test_an_edited_draft_is_neither_replaced_nor_pointed_to(tmp_path):
    failing = Results(findings=(finding(),))
    first = Path(save(failing, str(tmp_path)).draft)
    assert save(failing, str(tmp_path)).draft == first
    written = first.read_text()
    first.write_text("# narrowed")
    assert Path(save(failing, str(tmp_path)).draft).read_text() == written
    assert first.read_text() == "# narrowed"


def test_an_earlier_report_is_read_without_asking_for_much_memory(tmp_path):
    """A cap on address space counts what is asked for, even if it is never used."""
    assert not save(JUDGED, str(tmp_path)).failed
    tracemalloc.start()
    try:
        check_report_folder(tmp_path)
        read_results(tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 16 << 20


@pytest.mark.slow
def test_a_second_run_into_one_folder_fits_under_a_cap_on_memory(tmp_path):
    (tmp_path / "k.py").write_text("def neg(input): return -input")
    run = shlex.join([sys.executable, "-m", "opconform", *RUN])
    done = subprocess.run(
        f"ulimit -v 4000000 && {run} && {run}",
        shell=True,
        cwd=tmp_path,
        env=clean_environment(),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.count("OK: nothing new")) == (0, 2), done.stderr
