"""Where an export that is right on its example goes wrong at another size."""

import contextlib
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from conformance.backends.records import Target
from conformance.backends.stages import StageError
from conformance.core.errors import UsageError
from conformance.model.exports.export_layers import ExportLayers
from conformance.model.exports.exporting import Export
from conformance.model.exports.whole_model import WholeModel
from conformance.model.graph import plain
from conformance.model.recording.dimensions import Resizing
from conformance.model.recording.steps import RecordedRun, first_lacking
from reports.format.checks import SOUND, Configuration, Site
from reports.format.layers import Deviation

_MOST_SIZES = 2


def telling_sizes(
    found: Configuration, export: Export, every: Iterable[Resizing]
) -> list[Resizing]:
    """Those at which to look. At a size of 1, too many of a model's tensors are alike to tell apart."""
    labels = {each.inputs for each in found.measurements if each.verdict == "wrong"}
    fixed = {each.name for each in export.fixed_dimensions}
    wrong = [each for each in every if each.label in labels and fixed.isdisjoint(each.dimensions)]
    return sorted(wrong, key=lambda each: 1 in dict(each.sizes).values())[:_MOST_SIZES]


def at_wrong_size(
    whole: WholeModel, layers: ExportLayers, target: Target, sites: Sequence[Site]
) -> list[Deviation]:
    """The layers that the runtime gets wrong there, or else the first call that the graph lacks.
    `whole` and `layers` are at that size.
    """
    assert whole.model.resizing
    start = Configuration(target.backend.name, target.opset, whole.dtype, SOUND)
    found = list(layers.inspected(start, sites, simulates=False)[0].wrong_layers)
    with contextlib.suppress(StageError, UsageError):  # The verdict stands without a place.
        found = found or _first_lacking(whole, layers, target, sites)
    label = whole.model.resizing.label
    return [replace(each, detail=f"at {label}, {each.detail}") for each in found]


def _first_lacking(
    whole: WholeModel, layers: ExportLayers, target: Target, sites: Sequence[Site]
) -> list[Deviation]:
    locator = layers.locator(layers.runner(), sites, whole.dtype)
    at_fault = f"{target.backend.source.component}, or code that it traced for one size only"
    run: RecordedRun = whole.ask("fingerprinting", "recorded_run")
    for node, why in plain.objections(locator.model.graph, locator.model.inputs):
        return [locator.of_node(node, run.steps, f"this node has no result: {why}", at_fault)]
    for step in first_lacking(run, locator.has):
        name = step.name.partition(".")[0].strip("_")
        detail = f"the graph has the tensors that {name} takes, but not the one that it gives"
        return [locator.deviation(step.place, locator.nodes_at(step), name, detail, at_fault)]
    return []
