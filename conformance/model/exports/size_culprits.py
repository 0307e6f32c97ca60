"""Where an export that is right on its example goes wrong at another size."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from conformance.backends.stages import StageError
from conformance.core.errors import UsageError
from conformance.model.exports.export_layers import ExportLayers
from conformance.model.exports.whole_model import WholeModel
from conformance.model.graph import plain
from conformance.model.recording.steps import RecordedRun, first_lacking
from reference.numerics import FORMATS
from reports.format.checks import SOUND, Configuration, Measurement, Site
from reports.format.layers import Deviation

_MOST_SIZES = 2
_SUSPECT = 8  # Times the errors of eager and on the example. It only decides where to look.


@dataclass(frozen=True)
class SizeCulprits:
    """`layers` are those on the example."""

    whole: WholeModel
    layers: ExportLayers
    sites: Sequence[Site]

    def added_to(self, found: Configuration) -> Configuration:
        """Inspects the export where it is wrong, or else where it is further off than rounding seems to
        explain: a measurement alone passes whatever keeps half of the digits.
        """
        if found.outcome == "wrong":
            return found
        for there, seen in list(self._suspects(found))[:_MOST_SIZES]:
            layers = replace(self.layers, eager=there.eager_runs[1])
            layers.inspector.tell(f"{found.name}: its layers at {seen.inputs}")
            start = Configuration(found.backend, found.opset, found.dtype, SOUND)
            inspected, _ = layers.inspected(start, self.sites, simulates=False)
            if seen.verdict != "wrong" and inspected.outcome != "wrong":
                continue
            found = _with_verdict(found, seen)
            if culprits := inspected.wrong_layers or self._parting(there, layers, seen):
                told = (
                    structs.replace(c, detail=f"at {seen.inputs}, {c.detail}") for c in culprits
                )
                return structs.replace(found, wrong_layers=tuple(told))
        return found

    def _suspects(self, found: Configuration) -> Iterator[tuple[WholeModel, Measurement]]:
        """A size of 1 comes last, since too many of a model's tensors are alike there."""
        fixed = {each.name for each in self.layers.export.fixed_dimensions}
        wrong = [m for m in found.measurements if m.verdict == "wrong"]
        by_size = {m.inputs: m for m in wrong or _beyond_rounding(found)}
        for each in sorted(self.whole.resized, key=lambda each: 1 in dict(each.sizes).values()):
            if each.label in by_size and "" not in by_size and fixed.isdisjoint(each.dimensions):
                yield self.whole.resized[each], by_size[each.label]

    def _parting(
        self, there: WholeModel, layers: ExportLayers, seen: Measurement
    ) -> Sequence[Deviation]:
        """The node at which the graph fails, or the first call whose result it lacks."""
        at_fault = f"{layers.backend.source.component}, or code that it traced for one size only"
        with contextlib.suppress(StageError, UsageError):  # The verdict stands without a place.
            locator = layers.locator(layers.runner(), self.sites, there.dtype)
            run: RecordedRun = there.ask("fingerprinting", "recorded_run")
            model = locator.model
            for node, why in () if seen.output else plain.objections(model.graph, model.inputs):
                return [
                    locator.of_node(node, run.steps, f"this node has no result: {why}", at_fault)
                ]
            for step in first_lacking(run, locator.has):
                name = step.name.partition(".")[0].strip("_")
                detail = (
                    f"the graph has the tensors that {name} takes, but not the one that it gives"
                )
                return [
                    locator.deviation(step.place, locator.nodes_at(step), name, detail, at_fault)
                ]
        return []


def _beyond_rounding(found: Configuration) -> list[Measurement]:
    close = [m for m in found.measurements if m.verdict == "close" and m.scale == 1 and m.size]
    usual = {m.output: _share(m.error, m) for m in close if not m.inputs}
    unit = FORMATS[found.dtype].u
    return [
        m
        for m in close
        if _share(m.error, m)
        > _SUSPECT * max(unit, usual.get(m.output, 0), _share(m.eager_error, m))
    ]


def _share(error: float | None, of: Measurement) -> float:
    return (error or 0) / (of.size or 1)


def _with_verdict(found: Configuration, seen: Measurement) -> Configuration:
    if seen.verdict == "wrong":
        return found
    detail = f"off by {seen.error:.3g}, which its layers show to be more than rounding"
    wrong = structs.replace(seen, verdict="wrong", detail=detail)
    every = (wrong if each is seen else each for each in found.measurements)
    return structs.replace(found, measurements=tuple(every))
