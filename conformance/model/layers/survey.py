"""One pass through a model: each layer is run and judged, beside the exact model."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from conformance.core.dtypes import is_float
from conformance.core.outcome import OVERRUNS, Outcome
from conformance.core.values import is_narrow
from conformance.model.graph import plain
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.disk_arrays import DiskArrays
from conformance.model.layers.distance import distance
from conformance.model.layers.grouping import Layer
from conformance.model.layers.parts import is_link
from conformance.model.layers.running import NOT_LOADED, LayerRun, Runner
from conformance.model.layers.verdicts import LayerVerdict, judged
from reference.numerics import FORMATS, Array
from reference.numerics.precision import TF32
from reports.format.grouping import grouped

Tensors = Mapping[str, Array]
# From a node's place, and the name and value of one of its outputs, what later nodes are given.
OutputChange = Callable[[int, str, Array], Array]
# What a survey keeps of a tensor: the runtime's value, the true one on its inputs, the exact model's,
# and the likely error of its layer.
ACTUAL, TRUE, EXACT, LIKELY = "actual", "true", "exact", "likely"
_STEPS = {"Floor", "Ceil", "Round", "Sign", "Dropout", "Hardmax", "Binarizer"}
_STEPS |= {f"TreeEnsemble{kind}" for kind in ("", "Classifier", "Regressor")}
_TELL_EVERY = 16


@dataclass(frozen=True, eq=False)
class SurveyedLayer:
    """`gathered` is its distance from the exact model, if that is known. `failure` is the runtime's."""

    layer: Layer
    verdict: LayerVerdict
    gathered: float | None
    failure: Outcome | None


@dataclass(frozen=True)
class Survey:
    """The runtime's own values stand in for the `opaque` tensors, which the exact model cannot give, and
    for its `choices`, where the two went different ways. No change to earlier tensors passes those, so
    what they are made from is `watched` beside the model's result.
    """

    runner: Runner
    kept: DiskArrays = field(default_factory=DiskArrays)
    layers: list[SurveyedLayer] = field(default_factory=list)
    watched: dict[str, None] = field(default_factory=dict)
    opaque: dict[str, Layer] = field(default_factory=dict)
    choices: set[str] = field(default_factory=set)
    # Of each tensor that the runtime gave, and the shapes also of those between them.
    dtypes: dict[str, np.dtype[Any]] = field(default_factory=dict)
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def model(self) -> ModelWithInputs:
        return self.runner.model

    @property
    def deviating(self) -> list[SurveyedLayer]:
        return [each for each in self.layers if each.verdict.symptom]

    def by_node(self, layers: Iterable[SurveyedLayer]) -> list[list[SurveyedLayer]]:
        """The runs of each of the user's layers, of which one in a loop has many."""
        own = (each for each in layers if each.failure or not is_link(self.model, each.layer))
        return [*grouped((self.model.graph.place(e.layer.last).address, e) for e in own).values()]

    @cached_property
    def outputs(self) -> dict[str, Array]:
        """Those that the inspection reached. One may also be an input or a weight."""
        graph, inputs = self.model.graph, self.model.inputs
        found = {name: self.kept[ACTUAL, name] for name in graph.outputs if name in self.watched}
        found |= {name: inputs[name] for name in graph.outputs if name in inputs}
        return found | {name: graph.weight(name) for name in graph.outputs if name in graph.weights}

    @cached_property
    def half_the_digits(self) -> float:
        """The relative error that leaves half of the digits of the coarsest reals in the model."""
        forms = [FORMATS[each.name] for each in self.dtypes.values() if each.name in FORMATS]
        forms += [TF32] * ("tf32" in self.model.precision)
        return math.sqrt(max((each.u for each in forms), default=FORMATS["float32"].u))

    @property
    def is_narrow(self) -> bool:
        return any(each.name in ("float16", "bfloat16") for each in self.dtypes.values())

    def rests_on_the_runtime(self, name: str) -> bool:
        graph, given = self.model.graph, (*self.opaque, *self.choices)
        return not graph.before([name]).isdisjoint(graph.writers[each] for each in given)

    def dtype(self, name: str) -> str:
        """Where neither the run nor ONNX tells, it is that of the first real that its node takes."""
        graph = self.model.graph
        while (dtype := self.dtypes.get(name, self.model.dtype(name))) is None:
            taken = graph.reads[graph.writers[name]] if name in graph.writers else ()
            if not (name := next(filter(self.model.is_real, taken), "")):
                return self.model.main_dtype
        return dtype.name

    def inputs_of(self, layer: Layer) -> dict[str, Array]:
        return {name: self.kept[ACTUAL, name] for name in layer.inputs}

    def is_choice(self, at: int, array: Array) -> bool:
        """Whether the least change of this node's input may change that output by a whole step."""
        is_whole = not is_float(array.dtype) or is_narrow(array.dtype)
        is_step = self.model.graph.nodes[at].op_type in _STEPS
        return is_step or (is_whole and self.model.computes[at])

    def walk(
        self, reading: plain.Reading = plain.as_it_is, as_run: bool = False
    ) -> Iterator[tuple[int, dict[str, Array]]]:
        """Through the exact model again. It makes its own choices, unless `as_run`."""
        graph, given = self.model.graph, self.opaque.keys() | (self.choices if as_run else set())
        for at, outputs in plain.walk(graph, self.model.inputs, reading):
            own = given.intersection(graph.nodes[at].output)
            outputs |= {name: self.kept[ACTUAL, name] for name in own}
            yield at, outputs

    @np.errstate(all="ignore")
    def evaluated(
        self,
        change: OutputChange = plain.as_it_is,
        reading: plain.Reading = plain.as_it_is,
        as_run: bool = False,
    ) -> dict[str, Array]:
        """The watched tensors of such a walk."""
        found: dict[str, Array] = {}
        for at, outputs in self.walk(reading, as_run):
            outputs |= {name: change(at, name, array) for name, array in outputs.items()}
            found |= {name: array for name, array in outputs.items() if name in self.watched}
        return found

    @cached_property
    def exact(self) -> Tensors:
        """The watched tensors, with the runtime's choices."""
        return {name: self.kept[EXACT, name] for name in self.watched}

    def keep(self, kind: str, name: str, array: Array) -> None:
        if (kind, name) not in self.kept:
            self.kept[kind, name] = array


def survey_of(runner: Runner, layers: Sequence[Layer], tell: Callable[[str], None]) -> Survey:
    model = runner.model
    survey, ends = Survey(runner), _ends(model, layers)
    last_use = {name: layer for layer in layers for name in layer.inputs}
    exact_nodes, live = plain.walk(model.graph, model.inputs), dict[str, Array]()
    after_opaque = set[str]()
    for count, run in enumerate(runner.layers(layers)):
        if not count % _TELL_EVERY:
            tell(f"layer {count + 1:,} of {len(layers):,}")
        found = _verdict(model, run)
        exact = _exact_outputs(survey, exact_nodes, run.layer)
        gathered = _followed(survey, run, found, exact, live)
        if after_opaque.intersection(run.inputs) or survey.opaque.keys() & run.outputs.keys():
            after_opaque.update(run.outputs)
            gathered = None
        _keep(survey, run, found, exact, ends)
        bare = replace(found, true=(), likely={})
        failure = run.outcome if run.outcome.fault else None
        survey.layers.append(SurveyedLayer(run.layer, bare, gathered, failure))
        live |= {name: exact[name] for name in run.outputs if name in last_use}
        for name in (name for name in run.inputs if last_use[name] is run.layer):
            live.pop(name, None)
        if run.outcome.fault in OVERRUNS:
            break
    return survey


def _verdict(model: ModelWithInputs, run: LayerRun) -> LayerVerdict:
    """Where the runtime fails, the true outputs stand in, so that later layers are still judged."""
    if is_link(model, run.layer):
        return LayerVerdict(why=run.outcome.message)
    run.outputs.update({name: _as_declared(model, name, a) for name, a in run.outputs.items()})
    outcome, found = run.outcome, judged(model, run.layer, run.inputs, [*run.outputs.values()])
    if not outcome.fault:
        return found
    run.outputs.update(zip(run.layer.outputs, found.true, strict=False))
    why = f"the runtime does not {'load' if outcome.fault == NOT_LOADED else 'run'} it by itself"
    return replace(found, why=found.why or f"{why}: {outcome.message}")


def _as_declared(model: ModelWithInputs, name: str, array: Array) -> Array:
    """An importer may work out a scalar of shapes as a Python float, which shows only if that is exposed."""
    is_inner_constant = model.is_constant(name) and name not in model.graph.outputs
    is_of_python = is_inner_constant and array.dtype == np.float64 and not array.ndim
    return array.astype(np.float32) if is_of_python and model.dtype(name) == np.float32 else array


def _exact_outputs(
    survey: Survey, nodes: Iterator[tuple[int, dict[str, Array]]], layer: Layer
) -> dict[str, Array]:
    for at, outputs in nodes:
        survey.shapes.update((name, array.shape) for name, array in outputs.items())
        if at == layer.last:
            break
    return outputs


def _followed(
    survey: Survey, run: LayerRun, found: LayerVerdict, exact: dict[str, Array], live: Tensors
) -> float | None:
    """The layer's distance from the exact model. That takes the runtime's value where it has none, and
    where rounding decided a choice, or the two would part for good.
    """
    distances = []
    for name, actual in run.outputs.items():
        if name not in exact:
            survey.opaque[name] = run.layer
        elif exact[name].shape != actual.shape or (
            survey.is_choice(run.layer.last, actual)
            and not found.symptom
            and distance(actual, exact[name])
        ):
            survey.choices.add(name)
        else:
            distances.append(distance(actual, exact[name]))
            continue
        exact[name] = actual
        for taken in live.keys() & run.inputs.keys():
            _watch(survey, taken, run.inputs[taken], live[taken])
    return max(distances, default=None)


def _keep(
    survey: Survey, run: LayerRun, found: LayerVerdict, exact: Tensors, ends: set[str]
) -> None:
    deviates = bool(found.symptom or run.outcome.fault)
    for name, array in run.inputs.items():
        survey.dtypes[name], survey.shapes[name] = array.dtype, array.shape
        if deviates:
            survey.keep(ACTUAL, name, array)
    for name, array in run.outputs.items():
        survey.dtypes[name], survey.shapes[name] = array.dtype, array.shape
        if deviates or name in survey.opaque or name in survey.choices:
            survey.keep(ACTUAL, name, array)
        if name in survey.model.graph.unrolling.ends:
            survey.keep(ACTUAL, name, array)
            survey.keep(EXACT, name, exact[name])
        if name in ends:
            _watch(survey, name, array, exact[name])
    for name, array in zip(run.layer.outputs, found.true if deviates else (), strict=False):
        survey.keep(TRUE, name, array)
    for name, array in found.likely.items():
        survey.keep(LIKELY, name, array)


def _watch(survey: Survey, name: str, actual: Array, exact: Array) -> None:
    survey.watched[name] = None
    survey.keep(ACTUAL, name, actual)
    survey.keep(EXACT, name, exact)


def _ends(model: ModelWithInputs, layers: Sequence[Layer]) -> set[str]:
    """The outputs, and the reals from which those that are whole numbers are chosen.

    In an unrolled graph no change passes a decision, so those count too, and so does what leads nowhere.
    """
    unrolling, found = model.graph.unrolling, set(model.graph.outputs)
    for layer in reversed(layers):
        if any(name in found and not model.is_real(name) for name in layer.outputs):
            found |= set(layer.inputs)
    return found | unrolling.loose | {n for each in unrolling.passages for n in each.decisions}
