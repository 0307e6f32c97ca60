"""The commands on a page, run as they are copied; and the pages of `check` and `diff`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec.structs import replace

from reports.format.checks import Configuration, ModelCheck, Problem, Site
from tests.browsing import expect
from tests.helpers import clean_environment
from tests.reported import small_run
from tests.stored import real_run


def pasted(page, text, folder):
    """Copies the first command with this text, and runs it in a shell."""
    page.locator(".command", has_text=text).first.get_by_role("button").click()
    command = page.evaluate("navigator.clipboard.readText()")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = clean_environment() | {"PATH": path}
    return subprocess.run(
        command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
    )


def test_commands_work_in_a_moved_report_and_a_moved_diff(visit, command, tmp_path):
    chosen = ("--op=neg", "--dtype=float32", "--profile=quick")
    real_run(tmp_path, "ci/old", *chosen)
    real_run(tmp_path, "ci/new", *chosen, negated="input")
    assert command("diff", "ci/old", "ci/new", "--out", "ci/changes")[0] == 1
    shutil.move(tmp_path / "ci", moved := tmp_path / "it's 100% $(moved) #1")

    page = visit(moved / "changes/diff.html")
    expect(page.locator("tr", has_text="results").first).to_contain_text("ci/old")
    expect(page.locator("details pre").first).to_contain_text("input = ")
    done = pasted(page, "opconform replay", moved / "changes")
    assert (done.returncode, "fail" in done.stdout) == (1, True), done.stderr
    page.get_by_role("link", name="new", exact=True).click()
    expect(page.locator("#op-neg .grids")).to_be_in_viewport()

    done = pasted(page, "opconform replay", moved / "changes")
    assert (done.returncode, "fail" in done.stdout) == (1, True), done.stderr
    done = pasted(page, "opconform repro", moved / "new")
    assert (done.returncode, "CONFIRMED: the script shows" in done.stdout) == (0, True), done.stderr


def test_a_check_leads_with_what_to_do_and_the_nearest_case(opened):
    problems = tuple(
        Problem(0, "generated", "value", "f", "old-fault", f"at {onset}", onset=onset)
        for onset in (90.0, 7.0, None, 17.0)
    )
    found = Configuration("ort-dynamo", 18, "float32", "wrong", problems=problems, judged=(0,))
    check = ModelCheck("net.py:build", (Site("exp", "", "net.py", 3, "float32"),), (found,))
    run = small_run()
    page = opened(results=replace(run, check=check, findings=run.findings[1:]))
    expect(page.locator("h1")).to_contain_text("FAIL")
    expect(page.locator("article p:visible")).to_contain_text(["Workaround", "Cause", "at 7.0"])
    expect(page.locator("article li")).to_contain_text(["at 17.0", "at 90.0", "at None"])
    expect(page.get_by_text("Nearest to your data")).to_be_in_viewport()
    text = page.locator("main").inner_text()
    assert ("excused" in text, "Nothing" in text) == (False, False)
