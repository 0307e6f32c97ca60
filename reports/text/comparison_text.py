"""What a check says of a converted model beside its original, in phrases that the terminal and the page share."""

from collections.abc import Iterator

from reports.format.comparison import ModelComparison


def lines(found: ModelComparison) -> Iterator[tuple[int, str]]:
    """For the terminal, each after its depth."""
    yield 0, f"Against {found.original}: {found.verdict}"
