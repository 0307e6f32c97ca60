"""Our own entries for graphs. The suite runs their witnesses."""

import pytest

from conformance.core.graph_case import ONNX_GRAPH
from conformance.graphs.trials import language_of
from conformance.ledger.graphs import found_in
from conformance.ledger.matching import Ledger

ENTRIES = Ledger.load().graph_entries


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.id)
def test_a_witness_meets_a_pattern_of_its_entry(entry):
    case = entry.witness_graph()
    wiring = language_of(case.language).expected(case).wiring
    assert any(match for pattern in entry.in_graphs for match in found_in(wiring, pattern))
    assert case.language != ONNX_GRAPH or entry.witness.opset is None
