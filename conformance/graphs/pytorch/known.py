"""Whether the ledger knows of a program's fault as that of one op."""

from conformance.backends.program import Program
from conformance.core.case import Case
from conformance.core.errors import UsageError
from conformance.files.cases import attributes
from conformance.graphs.pytorch.calls import tensors_of
from conformance.graphs.trials import Trial
from conformance.judging.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.search.judged import JudgedCase


def known_as_an_op(trial: Trial, ledger: Ledger) -> JudgedCase | None:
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
