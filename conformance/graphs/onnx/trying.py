"""Hands a graph to a runtime or to a pass, and says whose fault a divergence is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import onnx

from conformance.backends.program import Blueprint
from conformance.backends.records import Backend, Runtime
from conformance.backends.registry import GRAPH
from conformance.backends.stages import OURS, StageError
from conformance.core.dtypes import FLOATS
from conformance.core.outcome import FATAL, Outcome
from conformance.frontends.onnx import exact
from conformance.graphs.onnx.protos import proto_of
from conformance.graphs.onnx.rewritten import Unjudged, lines_of, overlooked_flaw, verdict_on
from conformance.graphs.onnx.sketching import is_changed, sketch_of_model
from conformance.graphs.trials import EVERY_REWRITE, Expectation, Trial, ran
from conformance.judging.judge import Verdict
from conformance.ledger.matching import Ledger
from conformance.model.layers import qdq
from conformance.model.layers.cases import Nodes
from conformance.model.layers.causes import OPTIMISER
from conformance.model.layers.known import explained
from conformance.search.judged import JudgedCase
from conformance.workers.pool import LostBuilding, Pool
from reference.numerics import Array
from reports.format.blame import Blame
from reports.format.graphs import GRAPH_OP

_TRANSFORM = "conformance.workers.whole:transform"
# They have a worker to themselves, whose memory no runtime or pass can spoil.
_REFERENCES = Backend("", GRAPH, Runtime("references", f"{__package__}.rewritten", ()))


def tried(expectation: Expectation, backend: Backend, pool: Pool, off: Sequence[str] = ()) -> Trial:
    blueprint = replace(blueprint_for(expectation, backend, off), tuned=pool.as_users_do)
    if not backend.runtime.transforms:
        return ran(expectation, backend, pool, backend.runtime.code, blueprint, expectation.program)
    try:
        return _rewritten(expectation, backend, pool, blueprint)
    except StageError as error:
        return Trial.unbuilt(expectation, backend, error)


def known_as_an_op(trial: Trial, ledger: Ledger) -> JudgedCase | None:
    """An op's entries speak of one node that computes, with the codes around it."""
    case = trial.case
    nodes = [proto_of(node, case.opset) for node in case.nodes]
    working = [n for n in nodes if not exact.only_moves(n) and n.op_type not in qdq.AROUND]
    is_last = set(case.outputs) <= set(nodes[-1].output)
    if trial.backend.runtime.transforms or len(working) > 1 or not is_last:
        return None
    computing = [at for at, n in enumerate(nodes) if not exact.only_moves(n) or n is nodes[-1]]
    truth, precision = trial.expectation.truth, trial.backend.runtime.setup.precision
    given, dtype = (case.given, case.constants, case.outputs), truth.dtype(0).name
    part = Nodes(nodes, case.opset, *given, computing, dtype, precision)
    return explained(part, trial.outcome, trial.target, ledger, trial.stage)


def blamed(trial: Trial, pool: Pool) -> Blame:
    def is_cured_without(rewrite: str) -> bool:
        return tried(trial.expectation, trial.backend, pool, [rewrite]).conforms

    runtime = trial.backend.runtime
    name = runtime.component or runtime.name
    if runtime.rewrites and not is_cured_without(EVERY_REWRITE):
        return Blame(name)
    name += OPTIMISER * runtime.rewrites
    for rewrite in filter(is_cured_without, fired(trial, pool)):
        return Blame(name, "rewrite", (rewrite,))
    return Blame(name, "optimiser" if runtime.rewrites else "alone")


def fired(trial: Trial, pool: Pool) -> list[str]:
    """The rewrites that change the graph, with the narrowest first. Asking would repeat a crash."""
    backend, expectation = trial.backend, trial.expectation
    if not backend.runtime.names_rewrites or trial.symptom in FATAL:
        return []
    blueprint = blueprint_for(expectation, backend)
    try:
        return pool.attempt(
            backend, f"{backend.runtime.code}:fired", blueprint, expectation.program
        )
    except StageError:
        return []


def blueprint_for(expectation: Expectation, backend: Backend, off: Sequence[str] = ()) -> Blueprint:
    """OpenVINO takes one dtype for all, which must be the widest."""
    case, runtime = expectation.case, backend.runtime
    reals = {array.dtype.name for array in expectation.wiring.values.values()}.intersection(FLOATS)
    widest = "float64" if "float64" in reals else case.dtype if reals <= {case.dtype} else "float32"
    return Blueprint(
        GRAPH_OP,
        widest,
        case.opset,
        module=runtime.module,
        optimised=EVERY_REWRITE not in off,
        switched_off=tuple(off),
        setup=runtime.setup,
    )


def _rewritten(
    expectation: Expectation, backend: Backend, pool: Pool, blueprint: Blueprint
) -> Trial:
    given = (backend.runtime.code, blueprint, expectation.program)
    model = pool.attempt(backend, _TRANSFORM, *given)
    if isinstance(model, Outcome):
        return Trial.failed(expectation, backend, model, "run")
    trial = Trial(expectation, backend, Outcome(), Verdict((), {}))
    if model == expectation.program:
        return trial
    if flaw := overlooked_flaw(model):
        outcome = Outcome(fault="invalid", message=f"the rewritten model cannot be loaded: {flaw}")
        return Trial.failed(expectation, backend, outcome, "run")
    if is_changed(expectation.program, model):
        trial = replace(
            trial, rewritten=partial(lines_of, model), sketch=partial(sketch_of_model, model)
        )
    try:
        outcome, verdict = verdict_on(model, expectation, partial(_evaluated, pool))
    except Unjudged as error:
        return replace(trial, unjudged=error.args)
    return replace(trial, outcome=outcome, verdict=verdict)


def _evaluated(
    pool: Pool, model: onnx.ModelProto, inputs: Mapping[str, Array]
) -> Outcome | Unjudged:
    """In a worker, since one node that a pass wrote can ask for terabytes."""
    try:
        return pool.attempt(_REFERENCES, f"{_REFERENCES.runtime.code}:outcome_of", model, inputs)
    except LostBuilding as lost:
        return Outcome(fault=lost.fault, message=f"evaluating the rewritten model: {lost.message}")
    except StageError as error:
        raise StageError(OURS, error.message) from None
