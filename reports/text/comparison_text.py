"""What a check says of a converted model beside its original, for the terminal and the page."""

from collections.abc import Iterator

from reports.format.comparison import ModelComparison


def lines(found: ModelComparison) -> Iterator[tuple[int, str]]:
    """For the terminal, each after its depth."""
    yield 0, f"Against {found.original}: {found.verdict}"
