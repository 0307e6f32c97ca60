"""The entry of a user's ledger that accepts one wrong layer of a model."""

import msgspec

from reports.format.checks import Configuration
from reports.format.constraints import Amount
from reports.format.layers import Deviation

_GROWTH, _MOST_GROWTH = 3, 0.1


class LayerEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """It holds in the `models` of these digests, or in any if there are none. The numbers are limits: on
    the layer's own `error` and its `largest`, and for a PyTorch model on the error of the `outputs`.
    """

    id: str
    models: tuple[str, ...] = ()
    backend: str
    nodes: tuple[str, ...]
    kind: str
    symptom: str
    error: Amount = 0
    largest: Amount = 0
    outputs: Amount = 0
    cause: str = ""

    def names(self, layer: Deviation) -> bool:
        return (self.nodes, self.kind) == (layer.nodes, layer.kind)


def entry_for(found: Configuration, layer: Deviation) -> LayerEntry | None:
    """The narrowest that accepts it, without an id. None if its fault has no size, and so no limit."""
    is_measured = layer.error is not None or (
        layer.symptom == "meaning" and layer.effect is not None
    )
    wrong = [each for each in found.measurements if each.verdict == "wrong"]
    if not (found.inspection and is_measured) or any(each.error is None for each in wrong):
        return None
    errors = [(each.inputs, (each.error or 0) / (each.size or 1)) for each in wrong]
    errors += [("", layer.effect or 0)] * (layer.symptom == "meaning")
    on_example = max((error for sizes, error in errors if not sizes), default=0)
    outputs = [error for _, error in errors]
    if max(outputs, default=0) > with_room(on_example):  # At another size, more is wrong than this.
        return None
    return LayerEntry(
        id="",
        models=(found.inspection.model,),
        backend=found.backend,
        nodes=layer.nodes,
        kind=layer.kind,
        symptom=layer.symptom,
        error=layer.error or 0,
        largest=layer.largest or 0,
        outputs=max(outputs, default=0),
    )


def with_room(error: float) -> float:
    """The most that other inputs make of an error. A gross one must not grow into any result at all."""
    return min(_GROWTH * error, error + _MOST_GROWTH * max(error, 1))
