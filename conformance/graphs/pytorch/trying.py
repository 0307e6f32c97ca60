"""Hands a program to PyTorch or to an exporter and a runtime, and says whose fault a divergence is."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace

from conformance.backends.program import Blueprint
from conformance.backends.records import Backend
from conformance.backends.registry import EAGER, PASSES
from conformance.backends.stages import INVALID, StageError
from conformance.core.outcome import Outcome
from conformance.graphs.trials import Expectation, Trial
from conformance.judging.judge import judge
from conformance.model.layers.causes import OPTIMISER
from conformance.workers.pool import Pool
from conformance.workers.running import ends_its_worker, unpacked
from reports.format.blame import Blame
from reports.format.graphs import GRAPH_OP

_PROGRAMS = "conformance.backends.torch.programs"
_RUN, _FLAW = "conformance.workers.whole:run", "conformance.backends.onnx.validity:flaw"
_WITHOUT_INDUCTOR = "aot_eager"
# One export serves every runtime.
_models = weakref.WeakKeyDictionary[Expectation, dict[tuple[str, bool], bytes]]()


@dataclass(frozen=True, eq=False)
class ExportedTrial(Trial):
    model: bytes = b""


def tried(expectation: Expectation, backend: Backend, pool: Pool, off: Sequence[str] = ()) -> Trial:
    """An exporter that lacks the program's opset takes it at the nearest. `off` is for the runtime."""
    if not backend.has_opset:
        return _in_pytorch(expectation, backend, pool, backend.runtime.compiler)
    (oldest, newest), case = backend.source.opsets, expectation.case
    if not oldest <= case.opset <= newest:
        opset = min(max(case.opset, oldest), newest)
        expectation = replace(expectation, case=replace(case, opset=opset))
    return _exported(expectation, backend, pool, off=off)


def blamed(trial: Trial, pool: Pool) -> Blame:
    expectation, backend = trial.expectation, trial.backend
    if backend.has_opset:
        return _blamed_for_a_model(trial, pool)
    if not backend.runtime.compiler:
        return Blame(backend.runtime.component)
    if not _in_pytorch(expectation, backend, pool, "").conforms:
        return Blame(EAGER.component, "baseline wrong")
    if _in_pytorch(expectation, backend, pool, _WITHOUT_INDUCTOR).conforms:
        return Blame(backend.runtime.name, "runs elsewhere", (_WITHOUT_INDUCTOR,))
    return Blame(backend.runtime.component, "wrong elsewhere", (_WITHOUT_INDUCTOR,))


def is_exported_right(trial: Trial) -> bool | None:
    """Whether its model is right as our own references evaluate it. None if they cannot."""
    import onnx  # PyTorch's own backends do without it.

    from conformance.graphs.onnx.rewritten import Unjudged, verdict_on_values

    if not isinstance(trial, ExportedTrial) or trial.symptom == INVALID:
        return False
    try:
        return not verdict_on_values(onnx.load_from_string(trial.model), trial.expectation)[
            1
        ].divergences
    except Unjudged:
        return None


def _blamed_for_a_model(trial: Trial, pool: Pool) -> Blame:
    expectation, backend, runtime = trial.expectation, trial.backend, trial.backend.runtime
    name, exporter = runtime.component or runtime.name, backend.source.component
    is_right = is_exported_right(trial)
    may_be_a_rewrite = is_right is not False and runtime.rewrites
    if may_be_a_rewrite and _exported(expectation, backend, pool, rewrites=False).conforms:
        return Blame(name + OPTIMISER, "optimiser")
    if is_right:
        return Blame(name, "runs elsewhere", ("our reference",))
    if _exported(expectation, backend, pool, optimises=False).conforms:
        own = (each for each in PASSES if set(each.libraries) <= set(backend.source.libraries))
        return Blame(next((each.component for each in own), exporter), "optimiser")
    if is_right is None:
        return Blame("", "no peer")
    if not isinstance(trial, ExportedTrial):
        return Blame(exporter)
    if trial.symptom == INVALID:
        return Blame(exporter, "invalid")
    return Blame(exporter, "wrong elsewhere", ("our reference",))


def _in_pytorch(expectation: Expectation, backend: Backend, pool: Pool, compiler: str) -> Trial:
    script = replace(expectation.program, compiler=compiler)
    return _run(expectation, backend, pool, _PROGRAMS, _blueprint(expectation, backend), script)


def _exported(
    expectation: Expectation,
    backend: Backend,
    pool: Pool,
    optimises: bool = True,
    rewrites: bool = True,
    off: Sequence[str] = (),
) -> Trial:
    """The exporter `optimises`, and the runtime `rewrites`. As for an op, a model that one of our
    runtimes runs is not held to ONNX's checker.
    """
    blueprint, runtime = _blueprint(expectation, backend), backend.runtime
    in_pytorch = replace(backend, runtime=EAGER)
    models, key = _models.setdefault(expectation, {}), (backend.source.name, optimises)
    try:
        if key not in models:
            asked = replace(blueprint, optimised=optimises, shortcuts=not pool.as_users_do)
            given = (backend.source.name, asked, expectation.program)
            models[key] = pool.attempt(in_pytorch, f"{_PROGRAMS}:export", *given)
    except StageError as error:
        return replace(Trial.unbuilt(expectation, backend, error), stage="export")
    model, blueprint = models[key], replace(blueprint, optimised=rewrites, switched_off=tuple(off))
    trial = _run(expectation, backend, pool, runtime.code, blueprint, model)
    try:
        if (trial.outcome.fault or runtime.module) and (
            flaw := pool.attempt(in_pytorch, _FLAW, model)
        ):
            outcome = Outcome(fault=INVALID, message=flaw)
            trial = Trial.failed(expectation, backend, outcome, INVALID)
    except StageError as error:
        trial = Trial.unbuilt(expectation, backend, error)
    return ExportedTrial(
        expectation, backend, trial.outcome, trial.verdict, trial.stage, model=model
    )


def _run(expectation: Expectation, backend: Backend, pool: Pool, *program: object) -> Trial:
    try:
        outcome = unpacked(pool.attempt(backend, _RUN, *program, expectation.case.inputs))
    except StageError as error:
        return Trial.unbuilt(expectation, backend, error)
    if ends_its_worker(outcome.fault, outcome.message):
        pool.stop(backend.runtime.worker_name)
    if outcome.fault:
        return Trial.failed(expectation, backend, outcome, "run")
    return Trial(expectation, backend, outcome, judge(expectation.truth, outcome, sharp=False))


def _blueprint(expectation: Expectation, backend: Backend) -> Blueprint:
    """OpenVINO takes one dtype for all, which must be the widest."""
    case, runtime = expectation.case, backend.runtime
    dtypes = {array.dtype.name for array in expectation.wiring.values.values()}
    widest = next((name for name in ("float64", "float32") if name in dtypes), case.dtype)
    return Blueprint(
        GRAPH_OP, widest, case.opset, module=runtime.module, tuned=True, setup=runtime.setup
    )
