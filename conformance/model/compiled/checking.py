"""The verdict on a whole compiled model."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from conformance.backends.records import Target
from conformance.model.recording.model_worker import ModelWorker
from conformance.model.recording.records import TorchModel
from reports.format.checks import Configuration, Site
from reports.format.layers import Deviation


def checked(
    worker: ModelWorker, model: TorchModel, target: Target, start: Configuration
) -> Configuration:
    """On a backend that takes no ONNX models."""
    message = "this backend runs only the calls, not the whole model"
    return replace(start, message=message).lacking(message)


def cleared_sites(found: Configuration, layers: Mapping[int, Site]) -> set[int]:
    """Those of the calls of layers that need no build of their own, since the whole model was judged."""
    if not found.compilation or found.gaps or not found.is_measured:
        return set()
    is_explained = found.wrong_layers or all(m.verdict != "wrong" for m in found.measurements)
    return {at for at, site in layers.items() if is_explained and not _is_accused(site, found)}


def with_causes(found: Configuration, sites: Sequence[Site]) -> Configuration:
    """A wrong call that is an op of the catalogue has been set against the ledger by itself."""

    def cited(layer: Deviation) -> Deviation:
        own = (p for p in found.problems if p.on == "example" and _is_at(sites[p.site], layer))
        if layer.nodes[1:] or not (problem := next(own, None)):
            return layer
        return replace(layer, entry=problem.entry, finding=problem.finding)

    if not found.compilation:
        return found
    return replace(found, wrong_layers=tuple(map(cited, found.wrong_layers)))


def _is_accused(site: Site, found: Configuration) -> bool:
    return any(_is_at(site, layer) for layer in found.wrong_layers)


def _is_at(site: Site, layer: Deviation) -> bool:
    return (site.module, site.file, site.line) == (layer.module, layer.file, layer.line)
