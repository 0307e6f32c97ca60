"""Workers that share no folder with the controller, and the JUnit file."""

import contextlib
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from conformance.files.results import read_results
from tests.helpers import ROOT, clean_environment, opconform
from tests.stored import real_run, write_kernels

pytestmark = pytest.mark.slow

OPTIONS = ("--dtype=float32", "--examples=8")
FAULT = {"negated": "input"}
SERVER = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver
socketserver.execmodel = get_execmodel("main_thread_only")
listener = socketserver.bind_and_listen("127.0.0.1:0", socketserver.execmodel)
print(listener.getsockname()[1], flush=True)
socketserver.print_ = lambda *words: None
socketserver.startserver(listener)
"""


def checkout(folder):
    """What a machine needs of a clone, and the user's module."""
    for name in ("conformance", "reference", "reports", "opconform"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    write_kernels(folder, **FAULT)
    return folder


def own_environment(folder):
    return clean_environment() | {"OPCONFORM_CACHE": str(folder / "cache"), "PYTHONPATH": ""}


@contextlib.contextmanager
def worker(folder):
    command, environment = [sys.executable, "-c", SERVER], own_environment(folder)
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as server:
        try:
            yield f"--tx=socket=127.0.0.1:{int(server.stdout.readline())}//chdir={folder}"
        finally:
            server.kill()


def control(folder, *arguments):
    arguments = ("--backend=mine.py", *OPTIONS, *arguments)
    return opconform(*arguments, cwd=folder, env=own_environment(folder), module="pytest")


def junit_cases(path):
    cases = list(ElementTree.parse(path).iter("testcase"))
    return sorted((case.get("name"), case.findtext("failure")) for case in cases)


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    return checkout(tmp_path_factory.mktemp("controller"))


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    return real_run(folder, "out", *OPTIONS, "--junitxml", "out/junit.xml", **FAULT)


def test_junit_has_a_case_for_each_job_and_the_text_of_each_failure(local):
    cases = junit_cases(local / "junit.xml")
    assert len(cases) == sum(cell.programs for cell in read_results(local).cells)
    for name, failure in cases:
        assert ("[neg-" in name) == ("replay: opconform replay out/cases/neg-" in (failure or ""))


def test_an_unwritable_junit_file_is_reported_before_the_run(command, controller, tmp_path):
    for path in ("/dev/null/junit.xml", tmp_path):
        status, output = command("run", "--junitxml", path)
        assert (status, f"cannot write {'to ' * (path != tmp_path)}{path}" in output) == (2, True)
    done = control(controller, "--junitxml=/dev/null/junit.xml")
    assert (done.returncode, "cannot write" in done.stderr) == (pytest.ExitCode.USAGE_ERROR, True)


def test_socket_workers_give_the_cells_of_a_local_run(controller, local, tmp_path):
    folders = [checkout(tmp_path / name) for name in ("a", "b")]
    with worker(folders[0]) as first, worker(folders[1]) as second:
        done = control(controller, "-v", "--dist=load", first, second, "--junitxml=junit.xml")
    assert done.returncode == 1, done.stdout + done.stderr
    assert "[gw0]" in done.stdout
    assert "[gw1]" in done.stdout
    out = controller / "conformance-report"
    results, expected = read_results(out), read_results(local)
    assert (results.cells, results.errors) == (expected.cells, expected.errors)
    assert (out / results.new[0].smallest.file).exists()
    assert (out / "index.html").exists()
    assert not [path for folder in folders for path in folder.glob("**/*.json")]
    assert not [path for folder in folders for path in folder.glob("junit.xml")]
    remote, here = junit_cases(controller / "junit.xml"), junit_cases(local / "junit.xml")
    assert [(name, bool(text)) for name, text in remote] == [(n, bool(text)) for n, text in here]


@pytest.mark.parametrize("said", ["has no mine.py", "has another stack: torch is 0.1"])
def test_a_worker_that_differs_is_refused_before_the_run(said, controller, tmp_path):
    checkout(tmp_path)
    if "stack" in said:
        (tmp_path / "torch-0.1.dist-info").mkdir()
        (tmp_path / "torch-0.1.dist-info/METADATA").write_text("Name: torch\nVersion: 0.1\n")
    else:
        (tmp_path / "mine.py").unlink()
    with worker(tmp_path) as address:
        done = control(controller, "--dist=load", address, "--out=refused")
    assert (done.returncode, said in done.stderr) == (pytest.ExitCode.USAGE_ERROR, True), done
    assert not (controller / "refused").exists()
