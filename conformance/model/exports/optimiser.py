"""Whether an export means the wrong thing only through the optimiser that its exporter runs."""

import itertools
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from conformance.backends.program import Blueprint
from conformance.backends.records import Target
from conformance.backends.registry import DYNAMO, PASSES
from conformance.backends.stages import StageError
from conformance.core.errors import UsageError
from conformance.model.exports.export_layers import ExportLayers
from conformance.model.exports.exporting import Export
from conformance.model.exports.whole_model import WholeModel
from conformance.model.graph import plain
from conformance.model.graph.reading import graph_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.citing import Citer
from conformance.model.layers.distance import distance
from reports.format.checks import Configuration
from reports.format.graphs import GRAPH_OP
from reports.format.layers import Deviation

(_OPTIMISER,) = (b for p in PASSES for b in p.backends if set(p.libraries) <= set(DYNAMO.libraries))
# A graph is right if it is within the first distance of PyTorch, and the second times the wrong one's.
_NEAR, _NEARER = 1e-3, 1e-2


@dataclass(frozen=True)
class ExportOptimiser:
    """`apart` is how far the export's exact graph is from PyTorch."""

    whole: WholeModel
    target: Target
    layers: ExportLayers
    apart: float

    def added_to(self, found: Configuration, before: Configuration) -> Configuration:
        """The wrong layers that were there `before` are the runtime's. This takes one more export."""
        if self.target.backend.source != DYNAMO:
            return found
        export = self.whole.unoptimised(self.target)
        if not (export.file and (model := self._if_right(export, export.file.content))):
            return found
        content, inspector = export.file.content, self.layers.inspector
        citer = Citer(model, inspector.ledger, inspector.entries)
        sightings = (e for each in ("value", "shape") for e in citer.sightings(_OPTIMISER, each))
        cited = citer.confirmed(sightings, lambda name: self._is_cured(export, content, name))

        def blamed(layer: Deviation) -> Deviation:
            if layer in before.wrong_layers or layer.entry:
                return layer
            named = {"entry": cited.entry, "rewrite": cited.rewrite} if cited else {}
            return replace(layer, at_fault=_OPTIMISER.runtime.component, **named)

        return replace(
            found,
            wrong_layers=tuple(map(blamed, found.wrong_layers)),
            citations=(*found.citations, *filter(None, [cited])),
            is_right_unoptimised=True,
        )

    def _is_cured(self, export: Export, content: bytes, rewrite: str) -> bool:
        blueprint = Blueprint(GRAPH_OP, self.whole.dtype, switched_off=(rewrite,))
        try:
            transform = f"{_OPTIMISER.runtime.code}:transform"
            rewritten = self.layers.pool.call(DYNAMO.worker, transform, blueprint, content)
        except StageError:
            return False
        return self._if_right(export, rewritten) is not None

    @np.errstate(all="ignore")
    def _if_right(self, export: Export, content: bytes) -> ModelWithInputs | None:
        """The model, if it means what PyTorch does when it is evaluated exactly."""
        eager = self.layers.eager
        assert eager
        try:
            model = ModelWithInputs(graph_of(content), export.feed(eager.inputs))
        except UsageError:
            return None
        graph, theirs = model.graph, [*(eager.exact or eager.outputs).values()]
        ours = {name: graph.weight(name) for name in graph.outputs if name in graph.weights}
        ours |= model.inputs
        for _, made in plain.walk(graph, model.inputs):
            ours |= {name: made[name] for name in graph.outputs if name in made}
        names = [*itertools.compress(graph.outputs, export.kept)]
        is_right = len(names) == len(theirs) and all(
            name in ours and distance(ours[name], true) <= min(_NEAR, _NEARER * self.apart)
            for name, true in zip(names, theirs, strict=True)
        )
        return model if is_right else None
