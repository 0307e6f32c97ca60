"""Whether the export of one call, by itself, means what PyTorch meant."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from conformance.core.dtypes import is_float, widened
from conformance.core.errors import UsageError
from conformance.model.exports.evaluating import evaluated
from conformance.model.graph.reading import graph_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.distance import gaps
from conformance.model.layers.running import Runner
from conformance.model.recording.fingerprints import Fingerprint, fingerprint_of
from conformance.model.recording.records import CallExport
from reference.numerics import Array

_MARGIN = 32  # Times eager's own error, as for the whole model.
_VERDICTS = ("same", "unknown", "differs")


@dataclass(frozen=True)
class CallMeaning:
    """`results` are the fingerprints of the export's outputs, and `nodes` has the type of each node that
    works on those, with that of what it gives. Unless it `is_exact`, the runtime did some arithmetic.
    """

    verdict: Literal["same", "differs", "unknown"] = "unknown"
    detail: str = ""
    results: tuple[Fingerprint, ...] = ()
    nodes: tuple[tuple[str, Fingerprint], ...] = ()
    is_exact: bool = True


def judged(export: CallExport, runner: Runner) -> CallMeaning:
    try:
        graph = graph_of(export.content)
    except UsageError:
        return CallMeaning()
    model = ModelWithInputs(graph, {name: export.inputs[name] for name in graph.inputs})
    found = {**{name: graph.weight(name) for name in graph.weights}, **model.inputs}
    nodes, is_exact = [], True
    for at, outputs, is_own in evaluated(replace(runner, model=model)):
        found |= outputs
        is_exact &= is_own or not model.computes[at]
        nodes += [
            (graph.nodes[at].op_type, fingerprint_of(array))
            for name, array in outputs.items()
            if model.varies[at] and (is_float(array.dtype) or name in graph.outputs)
        ]
    if len(graph.outputs) != len(export.exact) or not found.keys() >= set(graph.outputs):
        return CallMeaning()
    results = [found[name] for name in graph.outputs]
    # A runtime's kernel has no bound here, so it need only keep half of the digits.
    u = export.u if is_exact else max(export.u, math.sqrt(export.u) / _MARGIN)
    verdicts = (
        _compared(got, true, own, u)
        for got, true, *own in zip(results, export.exact, *export.runs, strict=True)
    )
    worst = max(verdicts, key=lambda each: _VERDICTS.index(each.verdict))
    if worst.verdict == "same" and not is_exact:
        return CallMeaning()
    fingerprints = tuple(map(fingerprint_of, results))
    return replace(worst, results=fingerprints, nodes=tuple(nodes), is_exact=is_exact)


def _compared(got: Array, true: Array, own: Sequence[Array], u: float) -> CallMeaning:
    """`own` are eager's results at the model's dtype. Their errors are what rounding and ties explain."""
    if any(each.shape != true.shape for each in own):
        return CallMeaning()
    if got.shape != true.shape:
        return CallMeaning("differs", f"it has the shape {list(got.shape)} for {list(true.shape)}")
    errors, honest = _errors(got, true), max(_errors(each, true).max(initial=0) for each in own)
    if true.dtype.kind not in "iub":
        wide = widened(true)
        honest = max(honest, u * np.abs(wide[np.isfinite(wide)]).max(initial=0))
    if errors.max(initial=0) <= _MARGIN * honest:
        return CallMeaning("same" if errors.max(initial=0) <= honest < np.inf else "unknown")
    if honest and true.dtype.kind in "iub":
        return CallMeaning()
    at = np.unravel_index(errors.argmax(), errors.shape)
    return CallMeaning(
        "differs",
        f"at {[*map(int, at)]} it gives {float(got[at]):.9g}, and PyTorch {float(true[at]):.9g}",
    )


def _errors(got: Array, true: Array) -> Array:
    return gaps(np.asarray(got, np.float64), np.asarray(true, np.float64))
