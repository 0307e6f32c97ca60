"""Lays out a small acyclic graph in rows, from the top down. No line crosses a box."""

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from reports.format.grouping import grouped

_ACROSS, _DOWN, _MARGIN = 16, 28, 3
_SWEEPS = 3


@dataclass(eq=False)
class Spot:
    """A box, or a place where a line passes a row. `x` is its middle, and `y` its top.

    The lines from its `sources` arrive from left to right.
    """

    row: int
    width: float = 0
    height: float = 0
    sources: list["Spot"] = field(default_factory=list)
    x: float = 0
    y: float = 0

    def port(self, index: int) -> float:
        """How far from its middle the line of that source arrives."""
        return min(self.width, 60 * len(self.sources)) * ((index + 0.5) / len(self.sources) - 0.5)


@dataclass(frozen=True)
class Layout:
    """`lines` and `arrows` are SVG paths."""

    width: int
    height: int
    lines: str
    arrows: str


def laid_out(boxes: Sequence[Spot]) -> Layout:
    """It moves each box to its place. A box's sources must be in higher rows."""
    spots = [*boxes, *_passing_places(boxes)]
    by_row = grouped((spot.row, spot) for spot in spots)
    rows = [by_row[row] for row in sorted(by_row)]
    _place_across(rows)
    left = min(spot.x - spot.width / 2 for spot in spots) - _MARGIN
    top, bottoms = float(_MARGIN), {}
    for row in rows:
        for spot in row:
            spot.x, spot.y = spot.x - left, top
        bottoms[row[0].row] = top + max(spot.height for spot in row)
        top = bottoms[row[0].row] + _DOWN
    ends = [(s, spot, spot.x + spot.port(i)) for spot in spots for i, s in enumerate(spot.sources)]
    return Layout(
        round(max(spot.x + spot.width / 2 for spot in spots)) + _MARGIN,
        round(top) - _DOWN + _MARGIN,
        "".join(_line(source, bottoms[source.row], x, spot.y) for source, spot, x in ends),
        "".join(f"M{x:.0f} {spot.y:.0f}l-3.5-6h7z" for _, spot, x in ends if spot.width),
    )


def _passing_places(boxes: Sequence[Spot]) -> list[Spot]:
    """The lines from one box share theirs. Afterwards each source is in the row just above."""
    rows = sorted({box.row for box in boxes})
    found: dict[tuple[Spot, int], Spot] = {}
    for box in boxes:
        for index, source in enumerate(box.sources):
            for row in (each for each in rows if source.row < each < box.row):
                passing = Spot(row, sources=[box.sources[index]])
                box.sources[index] = found.setdefault((source, row), passing)
    return [*found.values()]


def _place_across(rows: Sequence[list[Spot]]) -> None:
    """Each row in turn moves toward the one above it, or the one below."""
    ends = [(s, spot, i) for row in rows for spot in row for i, s in enumerate(spot.sources)]
    above = grouped((spot, (source, -spot.port(i))) for source, spot, i in ends)
    below = grouped((source, (spot, spot.port(i))) for source, spot, i in ends)
    for _, (order, pulls) in itertools.product(
        range(_SWEEPS), [(rows, above), (rows[::-1], below)]
    ):
        for row in order:
            for spot in (each for each in row if each in pulls):
                spot.x = statistics.fmean(other.x + offset for other, offset in pulls[spot])
            _spread(sorted(row, key=lambda spot: spot.x))


def _spread(row: Sequence[Spot]) -> None:
    """Those that overlap move apart, and keep their common middle."""
    gaps = ((one.width + other.width) / 2 + _ACROSS for one, other in itertools.pairwise(row))
    offsets = [0.0, *itertools.accumulate(gaps)]
    crowds: list[list[float]] = []
    for spot, offset in zip(row, offsets, strict=True):
        crowds.append([spot.x - offset])
        while crowds[1:] and statistics.fmean(crowds[-2]) > statistics.fmean(crowds[-1]):
            crowds[-2:] = [crowds[-2] + crowds[-1]]
    starts = (statistics.fmean(crowd) for crowd in crowds for _ in crowd)
    for spot, start, offset in zip(row, starts, offsets, strict=True):
        spot.x = start + offset


def _line(source: Spot, bottom: float, x: float, y: float) -> str:
    """It goes straight down until it has left its source's row."""
    start, bend = f"{source.x:.0f}", f"{(bottom + y) / 2 - 3:.0f}"
    curve = f"C{start} {bend} {x:.0f} {bend} {x:.0f} {y - 6:.0f}"
    return f"M{start} {source.y + source.height:.0f}V{bottom:.0f}{curve}v6"
