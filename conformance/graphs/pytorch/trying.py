"""Hands a program to PyTorch or to an exporter and a runtime, and says whose fault a divergence is."""

import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from conformance.backends.program import Blueprint
from conformance.backends.records import Backend
from conformance.backends.registry import EAGER, PASSES
from conformance.backends.stages import INVALID, StageError
from conformance.core.outcome import Outcome
from conformance.graphs.trials import EVERY_REWRITE, Expectation, Trial, ran
from conformance.model.layers.causes import OPTIMISER
from conformance.workers.pool import LostBuilding, Pool
from reports.format.blame import Blame
from reports.format.graphs import GRAPH_OP

_PROGRAMS = "conformance.backends.torch.programs"
_FLAW = "conformance.backends.onnx.validity:flaw"
_WITHOUT_INDUCTOR, _OURS = "aot_eager", "our reference"
# One export serves every runtime.
_models = weakref.WeakKeyDictionary[Expectation, dict[tuple[str, bool], bytes]]()


@dataclass(frozen=True, eq=False, kw_only=True)
class ExportedTrial(Trial):
    """`untouched` tries the program again, with the exporter's optimiser off."""

    model: bytes
    untouched: Callable[[], Trial]

    @functools.cached_property
    def is_right(self) -> bool | None:
        """Of the model, as our own references evaluate it. None if they cannot."""
        from conformance.graphs.pytorch import models  # PyTorch's own backends do without onnx.

        return self.symptom != INVALID and models.is_right(self.model, self.expectation)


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


def optimiser_of(backend: Backend) -> Backend | None:
    """The pass that its exporter runs by default."""
    own = set(backend.source.libraries)
    return next((each.backends[0] for each in PASSES if own.issuperset(each.libraries)), None)


def _blamed_for_a_model(trial: Trial, pool: Pool) -> Blame:
    expectation, backend, runtime = trial.expectation, trial.backend, trial.backend.runtime
    name, exporter = runtime.component or runtime.name, backend.source.component
    is_right = isinstance(trial, ExportedTrial) and trial.is_right
    may_be_a_rewrite = is_right is not False and runtime.rewrites
    if may_be_a_rewrite and _exported(expectation, backend, pool, off=[EVERY_REWRITE]).conforms:
        return Blame(name + OPTIMISER, "optimiser")
    if is_right:
        return Blame(name, "runs elsewhere", (_OURS,))
    if _exported(expectation, backend, pool, optimises=False).conforms:
        optimiser = optimiser_of(backend)
        return Blame(optimiser.runtime.component if optimiser else exporter, "optimiser")
    if is_right is None:
        return Blame("", "no peer")
    if not isinstance(trial, ExportedTrial):
        return Blame(exporter)
    if trial.symptom == INVALID:
        return Blame(exporter, "invalid")
    return Blame(exporter, "wrong elsewhere", (_OURS,))


def _in_pytorch(expectation: Expectation, backend: Backend, pool: Pool, compiler: str) -> Trial:
    script = replace(expectation.program, compiler=compiler)
    return ran(expectation, backend, pool, _PROGRAMS, _blueprint(expectation, backend), script)


def _exported(
    expectation: Expectation,
    backend: Backend,
    pool: Pool,
    optimises: bool = True,
    off: Sequence[str] = (),
) -> Trial:
    """The exporter `optimises`, and the runtime does without the rewrites that are `off`."""
    try:
        model = _model(expectation, backend, pool, optimises)
    except StageError as error:
        return replace(Trial.unbuilt(expectation, backend, error), stage="export")
    blueprint, runtime = _blueprint(expectation, backend), backend.runtime
    blueprint = replace(blueprint, optimised=EVERY_REWRITE not in off, switched_off=tuple(off))
    trial = ran(expectation, backend, pool, runtime.code, blueprint, model)
    # As for an op, a model that one of our runtimes runs is not held to ONNX's checker.
    if trial.outcome.fault or runtime.module:
        trial = _as_invalid(trial, model, pool) or trial
    untouched = functools.partial(_exported, expectation, backend, pool, optimises=False)
    return ExportedTrial(**vars(trial), model=model, untouched=untouched)


def _model(expectation: Expectation, backend: Backend, pool: Pool, optimises: bool) -> bytes:
    """Raises `StageError`."""
    models, key = _models.setdefault(expectation, {}), (backend.source.name, optimises)
    if key not in models:
        blueprint = _blueprint(expectation, backend)
        blueprint = replace(blueprint, optimised=optimises, shortcuts=not pool.as_users_do)
        given = (backend.source.name, blueprint, expectation.program)
        models[key] = pool.attempt(replace(backend, runtime=EAGER), f"{_PROGRAMS}:export", *given)
    return models[key]


def _as_invalid(trial: Trial, model: bytes, pool: Pool) -> Trial | None:
    try:
        flaw = pool.attempt(replace(trial.backend, runtime=EAGER), _FLAW, model)
    except LostBuilding as lost:
        flaw = f"ONNX's checker does not survive the exported model: {lost.message}"
    outcome = Outcome(fault=INVALID, message=flaw)
    return Trial.failed(trial.expectation, trial.backend, outcome, INVALID) if flaw else None


def _blueprint(expectation: Expectation, backend: Backend) -> Blueprint:
    """OpenVINO takes one dtype for all, which must be the widest."""
    case, runtime = expectation.case, backend.runtime
    dtypes = {array.dtype.name for array in expectation.wiring.values.values()}
    widest = next((name for name in ("float64", "float32") if name in dtypes), case.dtype)
    return Blueprint(
        GRAPH_OP, widest, case.opset, module=runtime.module, tuned=True, setup=runtime.setup
    )
