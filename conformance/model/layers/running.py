"""Runs a model on a runtime: untouched, or a part at a time."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from conformance.backends.program import Blueprint
from conformance.backends.records import Backend
from conformance.backends.stages import OURS, StageError
from conformance.core.dtypes import FLOATS
from conformance.core.layouts import Operands
from conformance.core.outcome import OVERRUNS, Outcome
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers import parts
from conformance.model.layers.grouping import Layer, exposed
from conformance.workers.pool import LostBuilding, Pool
from reference.numerics import Array

NOT_LOADED = "not loaded"
TOO_LARGE = "too large"
_MOST_BYTES = 2**31 - 2**26  # Protobuf's limit, less some room for the nodes.


@dataclass(frozen=True)
class LayerRun:
    """A layer with the runtime's own inputs to it. `outputs` is empty if the `outcome` is a fault,
    and what it holds when the run goes on is what later layers get.
    """

    layer: Layer
    inputs: Mapping[str, Array]
    outcome: Outcome
    outputs: dict[str, Array]


@dataclass(frozen=True)
class Runner:
    pool: Pool
    backend: Backend
    model: ModelWithInputs

    def exposed(self) -> set[str]:
        """What its fusions leave. If it cannot tell, all is exposed, and the deployed model shows what
        that changes.
        """
        runtime, survivors = self.backend.runtime, None
        if runtime.rewrites:
            with contextlib.suppress(StageError):
                ask = f"{runtime.code}:survivors"
                survivors = self.pool.call(
                    runtime.worker_name, ask, self._untouched(), runtime.setup
                )
        return exposed(self.model, survivors, runtime.any_value)

    def foreign_values(self) -> list[str]:
        """The model's inputs and outputs that cannot be handed to this runtime, or taken from it."""
        runtime, graph = self.backend.runtime, self.model.graph
        ends = () if runtime.any_value or runtime.module else (*graph.inputs, *graph.outputs)
        return [name for name in ends if not self.model.can_pass(name, False)]

    def deployed(self) -> Outcome:
        untouched = self._untouched()
        if untouched is None:
            return Outcome(
                fault=TOO_LARGE, message="it is handed a model as bytes, which hold 2 GB"
            )
        return self.run(untouched, self.model.inputs)

    def _untouched(self) -> str | bytes | None:
        """An importer that compiles is told the shapes, as its users tell it."""
        graph, runtime = self.model.graph, self.backend.runtime
        if runtime.rewrites and graph.path:
            return graph.path
        if sum(map(graph.weight_bytes, graph.weights)) > _MOST_BYTES:
            return None
        is_open = runtime.rewrites or runtime.module
        if is_open and not graph.outside:
            return graph.proto.SerializeToString()
        body = graph.proto.graph
        inputs = graph.inputs.values() if is_open else self.model.declared_inputs
        known = body.value_info if is_open else ()
        return graph.model_of(
            graph.nodes, inputs, body.output, graph.weights, known
        ).SerializeToString()

    def layers(self, layers: Sequence[Layer]) -> Iterator[LayerRun]:
        """Ends early where a layer's input is missing."""
        live, last_use = dict(self.model.inputs), {n: each for each in layers for n in each.inputs}
        for part in parts.parts_of(self.model, layers):
            for layer, outcome in self._outcomes(part, live):
                if not live.keys() >= set(layer.inputs):
                    return
                outputs = dict(zip(layer.outputs, outcome.outputs, strict=False))
                yield LayerRun(layer, {name: live[name] for name in layer.inputs}, outcome, outputs)
                live |= {name: array for name, array in outputs.items() if name in last_use}
                for name in (name for name in layer.inputs if last_use[name] is layer):
                    del live[name]

    def _outcomes(
        self, part: Sequence[Layer], live: Mapping[str, Array]
    ) -> Iterator[tuple[Layer, Outcome]]:
        """A part that fails is halved, until the layer that fails is alone."""
        outcome = self.part(part, live)
        if outcome.fault and outcome.fault not in OVERRUNS and len(part) > 1:
            yield from self._outcomes(part[: len(part) // 2], live)
            yield from self._outcomes(part[len(part) // 2 :], live)
            return
        outputs = list(reversed(outcome.outputs))  # Each is let go as soon as it is handed on.
        outcome = Outcome(fault=outcome.fault, message=outcome.message)
        for layer in part:
            own = () if outcome.fault else tuple(outputs.pop() for _ in layer.outputs)
            yield layer, replace(outcome, outputs=own)

    def part(
        self, part: Sequence[Layer], live: Mapping[str, Array], optimised: bool = True
    ) -> Outcome:
        names = parts.inputs_of(self.model, part)
        if not live.keys() >= set(names):
            return Outcome(fault=NOT_LOADED, message="an earlier layer gave no result")
        given = {name: live[name] for name in names}
        outcome = self.run(self.model_of(part, given), parts.varying(self.model, given), optimised)
        gave, count = len(outcome.outputs), sum(len(layer.outputs) for layer in part)
        if not outcome.fault and gave != count:
            return Outcome(fault=NOT_LOADED, message=f"it gave {gave} outputs for {count}")
        return outcome

    def model_of(self, part: Sequence[Layer], given: Mapping[str, Array]) -> bytes:
        return parts.model_of(self.model, part, given, self.backend.runtime.rewrites)

    def run(self, content: Any, given: Mapping[str, Array], optimised: bool = True) -> Outcome:
        self.pool.release()
        dtype = self.model.main_dtype if self.model.main_dtype in FLOATS else FLOATS[0]
        blueprint = Blueprint(
            "model", dtype, module=self.backend.runtime.module, optimised=optimised
        )
        try:
            built = self.pool.load(self.backend, blueprint, content)
        except StageError as error:
            if error.stage == OURS:
                raise
            fault = error.fault if isinstance(error, LostBuilding) else ""
            return Outcome(fault=fault if fault in OVERRUNS else NOT_LOADED, message=error.message)
        outcome = self.pool.run_one(built, Operands(dict(given), {}))
        if outcome.fault == OURS:
            raise StageError(OURS, outcome.message)
        return replace(outcome, fault=NOT_LOADED) if outcome.fault == "declined" else outcome
