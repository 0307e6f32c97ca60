"""Holds one export to eager at the other sizes that its dynamic shapes allow."""

from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec.structs import replace

from conformance.model.exports.exporting import Export
from conformance.model.recording.dimensions import Dimension, Resizing
from reports.format.checks import Configuration, Measurement

Measure = Callable[[Resizing], Sequence[Measurement]]


def at_other_sizes(
    found: Configuration, export: Export, resizings: Sequence[Resizing], measure: Measure
) -> Configuration:
    """A dimension that the export has fixed is told once, and is not run."""
    fixed, told, new = export.fixed_dimensions, set[str](), list[Measurement]()
    for resizing in resizings:
        if not (stuck := [each for each in fixed if each.name in resizing.dimensions]):
            new += [replace(each, inputs=resizing.label) for each in measure(resizing)]
        for each in stuck:
            why = (
                f"the export takes only {each.name}={each.size}: the exporter made that axis static"
            )
            if each.is_auto:
                found = found.lacking(f"{why}, as Dim.AUTO allows, though eager takes others")
            elif each.name not in told:
                new.append(Measurement(1, "", "wrong", why, inputs=resizing.label))
            told.add(each.name)
    return replace(found, measurements=(*found.measurements, *new))


def gaps(
    found: Configuration, dimensions: Collection[Dimension], resizings: Sequence[Resizing]
) -> Iterator[str]:
    """Each of the `dimensions` must be judged at another size, in each output that the example's is."""
    telling = {m.output for m in found.measurements if not m.inputs and m.verdict == "close"}
    judged: set[str] = set()
    for resizing in resizings:
        own = [m for m in found.measurements if m.inputs == resizing.label]
        close = {m.output for m in own if m.verdict == "close"}
        if (close and close >= telling) or any(m.verdict == "wrong" for m in own):
            judged |= resizing.dimensions
        for each in own:
            if each.verdict == "inconclusive" and not each.output:
                yield f"it was not run at {resizing.label}: {each.detail}"
    for dimension in dimensions:
        if dimension.name not in judged:
            is_tried = any(dimension.name in each.dimensions for each in resizings)
            why = "no output tells there" if is_tried else "eager fails at each that was tried"
            yield f"{dimension.name} was judged at no other size than {dimension.size}, since {why}"
