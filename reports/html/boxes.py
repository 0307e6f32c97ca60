"""Lays out the boxes of an NMS or RoiAlign case for drawing."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from reports.format.results import Evidence

BOX_OPS = ("nms", "batched_nms", "nms_filter", "roi_align")
_WIDTH, _HEIGHT, _MARGIN = 340, 220, 20
_MOST_BOXES = 16
_MOST_SCORES = 3  # More such labels would cover the boxes.
_MOST_GRID_LINES = 24
_LETTER, _LINE = 7.5, 15  # The room that a label takes.

Corners = tuple[float, float, float, float]


@dataclass(frozen=True)
class Box:
    """`style` names CSS classes. `grid` is its rows and columns: an image's pixels or a RoI's bins."""

    corners: Corners
    label: str
    style: str
    grid: tuple[int, int] = (1, 1)
    label_at: tuple[float, float] = (0, 0)  # Where its baseline starts.

    @property
    def outline(self) -> str:
        x1, y1, x2, y2 = self.corners
        return f"M{x1:.1f} {y1:.1f}H{x2:.1f}V{y2:.1f}H{x1:.1f}Z"

    @property
    def lines(self) -> str:
        x1, y1, x2, y2 = self.corners
        rows, columns = self.grid if max(self.grid) <= _MOST_GRID_LINES else (1, 1)
        across = (f"M{x1:.1f} {y1 + (y2 - y1) * i / rows:.1f}H{x2:.1f}" for i in range(1, rows))
        down = (f"M{x1 + (x2 - x1) * i / columns:.1f} {y1:.1f}V{y2:.1f}" for i in range(1, columns))
        return "".join([*across, *down])


@dataclass(frozen=True)
class Drawing:
    caption: str
    boxes: Sequence[Box]
    size: tuple[int, int] = (_WIDTH, _HEIGHT)


def drawings(op: str, backend: str, evidence: Evidence) -> list[Drawing]:
    """Nothing if the case does not list its boxes: a large one is packed, a stored one may be odd."""
    try:
        return _rois(evidence) if op == "roi_align" else _selections(op, backend, evidence)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return []


def _selections(op: str, backend: str, evidence: Evidence) -> list[Drawing]:
    """A drawing of what the reference keeps, and one of what the backend does."""
    inputs, attrs = evidence.case["inputs"], evidence.case["attrs"]
    centred = op == "nms_filter" or bool(attrs.get("center_point_box"))
    corners = [_corners(row, centred) for row in _values(inputs["boxes"])]
    labels = [f"#{i}" for i in range(len(corners))]
    if len(corners) <= _MOST_SCORES:
        scores = _values(inputs["scores"])
        labels = [f"{a}, score {float(b):.3g}" for a, b in zip(labels, scores, strict=True)]
    if "idxs" in inputs and len(corners) <= _MOST_SCORES:
        labels = [f"{a}, class {b}" for a, b in zip(labels, _values(inputs["idxs"]), strict=True)]
    answers = [("The reference", evidence.expected), (backend, evidence.actual)]
    kept = [(name, _kept(op, answer)) for name, answer in answers if isinstance(answer, list)]
    disputed = kept[0][1] ^ kept[1][1] if len(kept) == 2 else set()
    shown = sorted(_drawable(corners), key=lambda i: i not in disputed)[:_MOST_BOXES]

    def drawing(caption: str, chosen: set[int]) -> Drawing:
        styles = {i: "kept" if i in chosen else "dropped" for i in shown}
        boxes = [
            Box(corners[i], labels[i], styles[i] + " disputed" * (i in disputed)) for i in shown
        ]
        return Drawing(caption + _omitted(len(shown), len(corners)), _fitted(boxes[::-1]))

    found = [
        drawing(f"{name} keeps {len(chosen)} of {len(corners)}", chosen) for name, chosen in kept
    ]
    return found or [drawing("The input's boxes", set(shown))]


def _rois(evidence: Evidence) -> list[Drawing]:
    inputs, attrs = evidence.case["inputs"], evidence.case["attrs"]
    height, width = map(int, _shape(inputs["input"])[-2:])
    scale = float(attrs.get("spatial_scale", 1.0))
    rows, columns = map(int, attrs["output_size"])
    rois = _values(inputs["rois"])
    corners = [_corners([float(x) * scale for x in row[1:]], centred=False) for row in rois]
    disputed = _differing_rois(evidence)
    shown = sorted(_drawable(corners), key=lambda i: i not in disputed)[:_MOST_BOXES]
    # Pixel i is centred on i, or with `aligned` on i + 1/2.
    start = 0.0 if attrs.get("aligned") else -0.5
    frame = (start, start, start + width, start + height)
    boxes = [Box(frame, "image", "image", (height, width))]
    for i in reversed(shown):
        boxes.append(
            Box(corners[i], f"RoI {i}", "kept" + " disputed" * (i in disputed), (rows, columns))
        )
    caption = f"RoIs, in {rows}×{columns} bins, over the {height}×{width} image"
    return [Drawing(caption + _omitted(len(shown), len(rois)), _fitted(boxes))]


def _differing_rois(evidence: Evidence) -> set[int]:
    if evidence.at:
        return {evidence.at[0]}
    tables = (evidence.expected, evidence.actual, evidence.bound)
    if not all(isinstance(table, list) for table in tables):
        return set()
    return {i for i, roi in enumerate(zip(*tables, strict=False)) if _differs(*roi)}


def _differs(expected: Any, actual: Any, bound: Any) -> bool:
    if isinstance(expected, list):
        return any(_differs(*each) for each in zip(expected, actual, bound, strict=False))
    return expected != actual and not abs(float(expected) - float(actual)) <= float(bound)


def _kept(op: str, answer: list[Any]) -> set[int]:
    if op == "nms_filter":
        return {i for i, score in enumerate(answer) if float(score) != 0}
    return set(map(int, answer))


def _values(given: Any) -> list[Any]:
    return list(given["values"] if isinstance(given, dict) else given)


def _shape(given: Any) -> list[int]:
    if isinstance(given, dict):
        return given["shape"] if "shape" in given else _shape(given["values"])
    return [len(given), *_shape(given[0])] if isinstance(given, list) else []


def _corners(row: Sequence[Any], centred: bool) -> Corners:
    a, b, c, d = map(float, row)
    return (a - c / 2, b - d / 2, a + c / 2, b + d / 2) if centred else (a, b, c, d)


def _drawable(corners: Sequence[Corners]) -> list[int]:
    return [i for i, box in enumerate(corners) if all(map(math.isfinite, box))]


def _omitted(shown: int, total: int) -> str:
    return f" ({shown} of {total} drawn)" if shown < total else ""


def _fitted(boxes: Sequence[Box]) -> list[Box]:
    """The boxes, moved and scaled alike to fill the drawing."""
    # Halved, so that the span of the largest doubles is finite.
    xs, ys = ([x / 2 for box in boxes for x in box.corners[axis::2]] for axis in (0, 1))
    left, top, across, down = min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    unit = max(across / (_WIDTH - 2 * _MARGIN), down / (_HEIGHT - 2 * _MARGIN)) or 1.0

    def point(x: float, y: float) -> tuple[float, float]:
        return (
            (x / 2 - left - across / 2) / unit + _WIDTH / 2,
            (y / 2 - top - down / 2) / unit + _HEIGHT / 2,
        )

    return _labelled(
        [replace(b, corners=(*point(*b.corners[:2]), *point(*b.corners[2:]))) for b in boxes]
    )


def _labelled(boxes: Sequence[Box]) -> list[Box]:
    """Each label takes the free place nearest to its box's corner. The last drawn chooses first."""
    placed: list[Box] = []
    for box in reversed(boxes):
        width, (x1, y1, _, _) = _LETTER * len(box.label), box.corners
        corner = (min(x1 + 4, _WIDTH - width), min(y1 + _LINE, _HEIGHT - 3))
        grid = itertools.product(range(2, int(_WIDTH - width), 12), range(_LINE, _HEIGHT, _LINE))
        spots = [corner, *sorted(grid, key=functools.partial(math.dist, corner))]
        free = (spot for spot in spots if not any(_covers(other, spot, width) for other in placed))
        placed.append(replace(box, label_at=next(free, corner)))
    return placed[::-1]


def _covers(box: Box, spot: tuple[float, float], width: float) -> bool:
    x, y = box.label_at
    return abs(y - spot[1]) < _LINE and x - width < spot[0] < x + _LETTER * len(box.label)
