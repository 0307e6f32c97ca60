"""Runs a model on a runtime: untouched, or a part at a time."""

import contextlib
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from conformance.backends.program import Blueprint
from conformance.backends.records import Backend
from conformance.backends.stages import OURS, StageError
from conformance.core.dtypes import FLOATS
from conformance.core.layouts import Operands
from conformance.core.outcome import OVERRUNS, Outcome
from conformance.frontends.onnx.containers import CONTAINERS
from conformance.frontends.onnx.protos import type_of
from conformance.model.graph import plain
from conformance.model.graph.graph import is_tensor
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers import parts
from conformance.model.layers.grouping import Layer, exposed
from conformance.model.layers.sessions import Session, Sessions, key_of
from conformance.workers.pool import Built, LostBuilding, Pool
from reference.numerics import Array

NOT_LOADED = "not loaded"
TOO_LARGE = "too large"
MOST_MODEL_BYTES = 2**31 - 2**26  # Protobuf's limit, less some room for the nodes.
_TOO_LARGE = Outcome(fault=TOO_LARGE, message="it is handed a model as bytes, which hold 2 GB")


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
    """If it `encloses` them, the parts of a body are run inside a control node, as they are in the model.

    The runtime's rewrites that are `off` stay out.
    """

    pool: Pool
    backend: Backend
    model: ModelWithInputs
    encloses: bool = False
    sessions: Sessions = field(default_factory=Sessions)
    off: tuple[str, ...] = ()

    def without(self, rewrite: str) -> "Runner":
        return replace(self, off=(rewrite,), sessions=Sessions())

    def enclosing(self) -> "Runner":
        return replace(self, encloses=True)

    def survivors(self) -> set[str] | None:
        """The tensors that its fusions leave, if it can tell. It would rename those inside functions."""
        runtime = self.backend.runtime
        if runtime.rewrites:
            with contextlib.suppress(StageError):
                ask, model = f"{runtime.code}:survivors", self._whole(is_inlined=True)
                return self.pool.call(runtime.worker_name, ask, model, runtime.setup)
        return None

    def exposed(self, survivors: Collection[str] | None = None) -> set[str]:
        """Without `survivors`, all is exposed, and the deployed model shows what that changes. An
        unrolled graph has its own.
        """
        model, graph, runtime = self.model, self.model.graph, self.backend.runtime
        survivors = graph.unrolled.survivors if graph.unrolled else survivors
        if survivors is not None:  # No bound is carried through a sequence.
            containers = (node for node in graph.nodes if type_of(node) in CONTAINERS)
            survivors = {*survivors, *(name for node in containers for name in node.input)}

        def can_pass(name: str) -> bool:
            is_boxed = name in model.types and not is_tensor(model.types[name])
            return (
                runtime.any_value
                or model.can_pass(name, False)
                or (is_boxed and bool(runtime.module))
            )

        borders = set(filter(can_pass, graph.unrolling.borders))
        links = {
            n for n, at in graph.writers.items() if graph.place(at).is_link and n in graph.readers
        }
        return (
            (exposed(model, survivors, runtime.any_value) - links)
            | borders
            | (links & {*graph.outputs})
        )

    def foreign_values(self) -> list[str]:
        """The model's inputs and outputs that cannot be handed to this runtime, or taken from it."""
        runtime, graph = self.backend.runtime, self.model.graph
        ends = () if runtime.any_value or runtime.module else (*graph.inputs, *graph.outputs)
        return [name for name in ends if not self.model.can_pass(name, False)]

    def deployed(self, optimised: bool = True) -> Outcome:
        untouched = self._whole()
        return (
            _TOO_LARGE if untouched is None else self.run(untouched, self.model.inputs, optimised)
        )

    def _whole(self, is_inlined: bool = False) -> str | bytes | None:
        """An importer that compiles is told the shapes and given no functions, as its users do it."""
        graph, runtime = self.model.graph, self.backend.runtime
        if runtime.rewrites and graph.path and not (is_inlined and graph.calling):
            return graph.path
        if sum(map(graph.weight_bytes, graph.weights)) > MOST_MODEL_BYTES:
            return None
        is_open = runtime.rewrites or runtime.module
        if is_open and not (graph.outside or graph.calling):
            return graph.proto.SerializeToString()
        body = graph.proto.graph
        nodes = graph.calling if graph.calling and is_open and not is_inlined else graph.nodes
        inputs = graph.inputs.values() if is_open else self.model.declared_inputs
        known = body.value_info if is_open else ()
        return graph.model_of(nodes, inputs, body.output, graph.weights, known).SerializeToString()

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
        if all(parts.is_link(self.model, layer) for layer in part):
            return self._linked(part, given)
        weights = {name for layer in part for name in layer.weights}
        if sum(map(self.model.graph.weight_bytes, weights)) > MOST_MODEL_BYTES:
            return _TOO_LARGE
        if optimised and (key := key_of(self.model, part, given)):
            outcome = self._run_again((key, self.encloses), part, given)
        else:
            outcome = self.run(
                self.model_of(part, given), parts.varying(self.model, given), optimised
            )
        gave, count = len(outcome.outputs), sum(len(layer.outputs) for layer in part)
        if not outcome.fault and gave != count:
            return Outcome(fault=NOT_LOADED, message=f"it gave {gave} outputs for {count}")
        return outcome

    def _linked(self, part: Sequence[Layer], given: Mapping[str, Array]) -> Outcome:
        """Links are none of the model's nodes, so they are not the runtime's to get wrong."""
        graph, values = self.model.graph, dict(given)
        values |= {name: graph.weight(name) for layer in part for name in layer.weights}
        for at in sorted({at for layer in part for at in layer.nodes}):
            taken = {name: values[name] for name in graph.reads[at]}
            if not (found := plain.moved(graph.nodes[at], graph.opset, taken)):
                return Outcome(
                    fault="exception", message="what its bodies give does not fit together"
                )
            values |= found
        return Outcome(tuple(values[name] for layer in part for name in layer.outputs))

    def model_of(self, part: Sequence[Layer], given: Mapping[str, Array]) -> bytes:
        runtime = self.backend.runtime
        compiles = not (runtime.rewrites or runtime.module)
        return parts.model_of(self.model, part, given, runtime.rewrites, self.encloses, compiles)

    def run(self, content: Any, given: Mapping[str, Array], optimised: bool = True) -> Outcome:
        self.pool.release()
        built = self._built(content, optimised)
        return built if isinstance(built, Outcome) else self._outcome(built, given)

    def _run_again(
        self, key: Hashable, part: Sequence[Layer], given: Mapping[str, Array]
    ) -> Outcome:
        loaded, variable = self.sessions.loaded, parts.varying(self.model, given)
        if key not in loaded:
            if self.sessions.is_full:
                self.pool.release()
                loaded.clear()
            if isinstance(built := self._built(self.model_of(part, given)), Outcome):
                return built
            loaded[key] = Session(built, list(variable))
        feed = dict(zip(loaded[key].inputs, variable.values(), strict=True))
        return self._outcome(loaded[key].built, feed)

    def _built(self, content: Any, optimised: bool = True) -> Built | Outcome:
        """An outcome if it does not load."""
        dtype = self.model.main_dtype if self.model.main_dtype in FLOATS else FLOATS[0]
        blueprint = Blueprint(
            "model",
            dtype,
            module=self.backend.runtime.module,
            optimised=optimised,
            switched_off=self.off,
        )
        try:
            return self.pool.load(self.backend, blueprint, content)
        except StageError as error:
            if error.stage == OURS:
                raise
            fault = error.fault if isinstance(error, LostBuilding) else ""
            return Outcome(fault=fault if fault in OVERRUNS else NOT_LOADED, message=error.message)

    def _outcome(self, built: Built, given: Mapping[str, Array]) -> Outcome:
        outcome = self.pool.run_one(built, Operands(dict(given), {}))
        if outcome.fault == OURS:
            raise StageError(OURS, outcome.message)
        return replace(outcome, fault=NOT_LOADED) if outcome.fault == "declined" else outcome
