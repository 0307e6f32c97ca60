"""Whether the ledger knows of a program's fault as that of one op, or of some nodes of its model."""

from dataclasses import replace

from conformance.backends.program import Program
from conformance.backends.records import Backend, Target
from conformance.backends.registry import GRAPH
from conformance.core.case import Case
from conformance.core.errors import UsageError
from conformance.files.cases import attributes
from conformance.graphs.pytorch.calls import tensors_of
from conformance.graphs.pytorch.trying import ExportedTrial, optimiser_of
from conformance.graphs.trials import Trial
from conformance.judging.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.search.judged import JudgedCase
from reports.format.results import Gap


def known_as_an_op(trial: Trial, ledger: Ledger) -> JudgedCase | None:
    if (found := _known_call(trial, ledger)) or not isinstance(trial, ExportedTrial):
        return found
    if trial.is_right is False:
        return _of_the_optimiser(trial, ledger)
    on_graphs = [each for each in trial.backend.runtime.backends if each.source == GRAPH]
    return _in_the_model(trial, trial.model, on_graphs[0], ledger) if on_graphs else None


def _of_the_optimiser(trial: ExportedTrial, ledger: Ledger) -> JudgedCase | None:
    if not (optimiser := optimiser_of(trial.backend)):
        return None
    if isinstance(untouched := trial.untouched(), ExportedTrial) and untouched.conforms:
        return _in_the_model(trial, untouched.model, optimiser, ledger)
    return None


def _in_the_model(
    trial: Trial, model: bytes, backend: Backend, ledger: Ledger
) -> JudgedCase | None:
    """With the record that would explain such a fault of the model as a graph on that backend."""
    from conformance.graphs.pytorch import models  # PyTorch's own backends do without onnx.

    scoped = ledger.for_graphs(trial.case.dtype, Target(backend, trial.case.opset))
    wiring, message = models.wiring_of(model, trial.expectation), trial.outcome.message
    if message and (gap := scoped.gap(wiring, trial.stage, message)):
        return replace(trial.judged, parts=(), gap=Gap(trial.stage, message, gap.id))
    for entry, _, _ in scoped.explaining(wiring, trial.symptom, message):
        return replace(
            trial.judged, parts=tuple((each, entry) for each in trial.verdict.divergences)
        )
    return None


def _known_call(trial: Trial, ledger: Ledger) -> JudgedCase | None:
    try:
        if not (case := _as_an_op(trial)):
            return None
        truth = Truth.under(trial.backend.runtime.setup.precision, case)
    except (UsageError, ValueError, TypeError):  # The call goes beyond the op.
        return None
    scoped = ledger.scoped(Program(case.variant(), trial.target))
    found = JudgedCase.of(truth, trial.outcome, scoped, trial.stage)
    return found if found.status in ("known", "unsupported") else None


def _as_an_op(trial: Trial) -> Case | None:
    """The catalogue's ops have PyTorch's names, and so do their arguments."""
    case = trial.case
    node, *others = case.nodes
    dtypes = {array.dtype.name for array in case.given.values()}
    if others or len(dtypes) > 1 or node.kind not in CATALOGUE.ops or case.outputs != node.outputs:
        return None
    op, (dtype,) = CATALOGUE.ops[node.kind].in_dtype(case.dtype), dtypes
    inputs = {name: case.given[tensor] for name, tensor in tensors_of(node).items()}
    if dtype not in op.dtypes or not inputs.keys() <= op.inputs.keys():
        return None
    return Case(op, dtype, inputs, attributes(op, node.attrs), static=not case.axes)
