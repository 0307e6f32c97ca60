"""What the page's table of layers is made from."""

from typing import Any

from reports.format.checks import Configuration
from reports.format.results import Known, Results


def known(results: Results) -> dict[str, Known]:
    return {entry.id: entry for entry in results.ledger}


def of(found: Configuration) -> list[tuple[Any, ...]]:
    """A layer that the runtime computes well is still wrong if it does not mean what PyTorch meant."""
    wrong = {
        name for each in found.wrong_layers if each.symptom == "meaning" for name in each.nodes
    }
    return [
        (
            r.nodes,
            r.kind,
            r.status if wrong.isdisjoint(r.nodes) else "wrong",
            r.share,
            r.gathered,
            r.why,
        )
        for r in (found.inspection.rows if found.inspection else ())
    ]
