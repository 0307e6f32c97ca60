"""The suite: a test for each job of the plan, and one for each ledger entry's witness and snippet."""

from collections.abc import Callable

import pytest

from conformance.planning.graph_jobs import GraphJob, GraphWitnessJob
from conformance.planning.items import Item, WitnessJob
from conformance.planning.plan import Job
from conformance.planning.settings import Settings
from conformance.planning.workarounds import SnippetJob
from reports.format.results import Results
from reports.text.terminal import finding_text
from reports.text.wording import printable, unjudged_nodes

Perform = Callable[[Item], Results]


def test_conforms(job: Job, perform: Perform, conformance_settings: Settings) -> None:
    _conforms(perform(job), conformance_settings)


def test_graphs(graphs: GraphJob, perform: Perform, conformance_settings: Settings) -> None:
    _conforms(perform(graphs), conformance_settings)


def test_witness(
    witness: WitnessJob | GraphWitnessJob, perform: Perform, conformance_settings: Settings
) -> None:
    results = perform(witness)
    _fail_if_new(results, conformance_settings)
    state = results.ledger[0].witness
    if state == "stale" and conformance_settings.strict_ledger:
        pytest.fail(f"the witness of {witness.id} no longer shows that divergence", pytrace=False)
    if state != "confirmed":
        pytest.skip(f"the witness of {witness.id} is {state}")


def test_snippet(snippet: SnippetJob, perform: Perform, conformance_settings: Settings) -> None:
    results = perform(snippet)
    _fail_if_new(results, conformance_settings)
    entry = results.ledger[0]
    if entry.snippet_unsound:
        text = f"the snippet of {entry.id} does not conform: {entry.snippet_unsound}"
        if conformance_settings.strict_ledger:
            pytest.fail(text, pytrace=False)
        pytest.skip(text)
    if not entry.snippet_sound:
        pytest.skip(f"no selected backend can run the snippet of {entry.id}")


def _conforms(results: Results, settings: Settings) -> None:
    _fail_if_new(results, settings)
    if results.unjudged:
        pytest.skip(printable(unjudged_nodes(results)))
    if not results.checked_anything:
        reasons = [gap.message for cell in results.cells for gap in cell.gaps]
        pytest.skip(f"unsupported: {reasons[0]}" if reasons else "no case could be judged")


def _fail_if_new(results: Results, settings: Settings) -> None:
    texts = [*results.problems, *(finding_text(finding, settings.out) for finding in results.new)]
    if texts:
        pytest.fail("\n\n".join(texts), pytrace=False)
