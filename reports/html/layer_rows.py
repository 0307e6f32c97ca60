"""What the page's table of layers is made from."""

from typing import Any

from msgspec.structs import astuple, replace

from reports.format.checks import Configuration


def of(found: Configuration) -> list[tuple[Any, ...]]:
    """A layer that the runtime computes well is still wrong if it does not mean what PyTorch meant."""
    wrong = {name for x in found.wrong_layers if x.symptom == "meaning" for name in x.nodes}
    rows = (
        row if wrong.isdisjoint(row.nodes) else replace(row, status="wrong") for row in found.rows
    )
    return list(map(astuple, rows))
