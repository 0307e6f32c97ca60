"""Draws a finding's graph, and beside it what a pass made of it."""

import textwrap
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from reports.format.results import Evidence
from reports.format.sketches import Node, Sketch, Tensor, sketch_of
from reports.html.layered import Layout, Spot, laid_out
from reports.text import wording

MOST_BOXES = 48
LINE, PADDING = 16, 8
_LETTER = 7.3  # The width of one in the drawing's font.
_COLUMNS = 38


@dataclass(frozen=True)
class Box:
    """`style` names CSS classes. Its first line is its `title`, and the others are `details`."""

    style: str
    title: Sequence[str]
    details: Sequence[str]
    spot: Spot


@dataclass(frozen=True)
class Drawing:
    """One of too large a graph has no `layout`."""

    caption: str
    text: str
    boxes: Sequence[Box]
    layout: Layout | None


def drawings(evidence: Evidence, backend: str) -> list[Drawing]:
    """Nothing if the case is not a graph."""
    if not (graph := sketch_of(evidence.case)):
        return []
    if not (after := evidence.rewritten):
        noun = "program" if evidence.case.get("language") == "pytorch" else "graph"
        return [_drawing(f"The {noun}", graph, graph, evidence.output)]
    return [
        _drawing("Before", graph, after, ""),
        _drawing(f"After {backend}", after, graph, evidence.output),
    ]


def _drawing(caption: str, graph: Sketch, other: Sketch, wrong: str) -> Drawing:
    """The inputs and nodes that the `other` graph lacks stand out."""
    text = wording.in_one_line(graph)
    if not 0 < len(graph.inputs) + len(graph.nodes) + len(graph.outputs) <= MOST_BOXES:
        return Drawing(caption, text, (), None)
    shared = [(box.title, box.details) for box in _boxes(other, wrong)]
    boxes = [
        _sized(
            box
            if (box.title, box.details) in shared
            else replace(box, style=f"{box.style} changed")
        )
        for box in _boxes(graph, wrong)
    ]
    _lower_the_inputs([box.spot for box in boxes], len(graph.inputs))
    return Drawing(caption, text, boxes, laid_out([box.spot for box in boxes]))


def _boxes(graph: Sketch, wrong: str) -> Iterator[Box]:
    """A constant is written into each box that takes it. Where calls write in place their order
    matters, so each gets a row of its own.
    """
    constants = {each.name: each for each in graph.constants}
    givers: dict[str, Spot] = {}
    is_ordered, last = any(node.writes_in_place for node in graph.nodes), 0

    def spot(names: Sequence[str], after: int = 0) -> Spot:
        sources = [givers[name] for name in names if name in givers]
        return Spot(1 + max([after, *(source.row for source in sources)]), sources=sources)

    for each in graph.inputs:
        givers[each.name] = Spot(0)
        yield Box("input", [f"{each.name}: {wording.outline(each)}"], [], givers[each.name])
    for node in graph.nodes:
        own = spot(node.inputs, last * is_ordered)
        givers |= dict.fromkeys(filter(None, node.outputs), own)
        last = own.row
        yield Box(
            "node",
            [str(Node(node.kind, node.inputs, node.outputs))],
            [*_details(node, constants)],
            own,
        )
    for name in graph.outputs:
        details = [_constant(constants[name])] if name in constants else []
        style, title = (
            ("wrong", f"✕ wrong: {name}") if name == wrong else ("output", f"output {name}")
        )
        yield Box(style, [title], details, spot([name], last * is_ordered))
    if wrong and wrong not in graph.outputs:  # An input that was written: "x after the call".
        yield Box("wrong", [f"✕ wrong: {wrong}"], [], spot(wrong.split()[:1], last))


def _details(node: Node, constants: Mapping[str, Tensor]) -> Iterator[str]:
    yield from (_constant(constants[n]) for n in dict.fromkeys(node.inputs) if n in constants)
    yield from node.attrs
    yield from (f"writes {name} in place" for name in node.inputs[:1] if node.writes_in_place)


def _constant(tensor: Tensor) -> str:
    values = "" if tensor.values is None else f" = {wording.brief(tensor.values)}"
    return f"{tensor.name}: {wording.outline(tensor)}{values}"


def _sized(box: Box) -> Box:
    title, details = _wrapped(box.title), _wrapped(box.details)
    box.spot.width = _LETTER * max(map(_columns, [*title, *details]), default=0) + 2 * PADDING
    box.spot.height = LINE * len([*title, *details]) + PADDING
    return replace(box, title=title, details=details)


def _wrapped(texts: Sequence[str]) -> list[str]:
    cut = (wording.printable(text[: 4 * _COLUMNS]) for text in texts[:12])
    return [
        line
        for text in cut
        for line in textwrap.wrap(
            text, _COLUMNS, subsequent_indent="  ", max_lines=3, placeholder=" …"
        )
    ] + ["…"] * bool(texts[12:])


def _columns(line: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)


def _lower_the_inputs(spots: Sequence[Spot], count: int) -> None:
    """To just above the first box that takes each, which spares long lines."""
    for each in spots[:count]:
        each.row = min((spot.row for spot in spots if each in spot.sources), default=1) - 1
