"""A model check as a JUnit file: a test case for each configuration, and one for the comparison."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree

from msgspec.structs import replace

from reports.format.checks import NOT_ALL_CHECKED, SOUND, Configuration, ModelCheck
from reports.format.results import Results
from reports.text import check_text, comparison_text, wording
from reports.text.saved import SavedReport

# What was not checked is an error, since CI shows a skipped test as it does a passed one.
_TAGS = {0: "", 1: "failure", NOT_ALL_CHECKED: "error"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


@dataclass(frozen=True)
class _Case:
    """One without a `tag` has passed."""

    name: str
    tag: str
    message: str
    text: str = ""


def junit_file(results: Results, saved: SavedReport) -> bytes:
    check = results.check or ModelCheck("")
    cases = [*_cases(results, check, saved)]
    counts = {name: str(sum(each.tag == tag for each in cases)) for name, tag in _COUNTS.items()}
    root, run = ElementTree.Element("testsuites"), results.run
    about = {"name": "opconform", "time": str(run.seconds), "timestamp": run.started}
    suite = ElementTree.SubElement(root, "testsuite", about | counts, tests=str(len(cases)))
    for each in cases:
        names = {"classname": wording.printable(check.model), "name": wording.printable(each.name)}
        case = ElementTree.SubElement(suite, "testcase", names)
        told = {"message": wording.printable(each.message)} if each.tag else {}
        inner = ElementTree.SubElement(case, each.tag or "system-out", told)
        inner.text = wording.printable(each.text)
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content + b"\n"


def _cases(results: Results, check: ModelCheck, saved: SavedReport) -> Iterator[_Case]:
    for each in check.configurations:
        alone = replace(results, check=replace(check, configurations=(each,), comparison=None))
        text = check_text.verdict(alone, saved)
        yield _Case(each.name, _tag(check, each), wording.headline(alone), text)
    if found := check.comparison:
        status = 1 if found.is_wrong else NOT_ALL_CHECKED * (found.verdict == "not checked")
        text = "\n".join("  " * depth + line for depth, line in comparison_text.lines(found))
        yield _Case(f"against {found.original}", _TAGS[status], found.summary, text)
    if results.partial or results.problems or saved.failed:
        why = saved.why_not if saved.failed else wording.headline(results)
        yield _Case("the whole check", "error", why, "\n".join(results.problems))


def _tag(check: ModelCheck, found: Configuration) -> str:
    """An exporter that fails is no fault of the model if another serves."""
    runs = any(not each.does_not_run for each in check.configurations)
    if found.outcome == "wrong" or not runs:
        return "failure"
    return "" if found.outcome == SOUND else "error" if found in check.unchecked else "skipped"
