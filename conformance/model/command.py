"""One model check, of a PyTorch model or an ONNX file, from its start to its results."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from conformance.core.errors import located
from conformance.ledger.sightings import known
from conformance.model.exports.checker import CallFindings, ExportChecker
from conformance.model.layers.inspection import Inspector
from conformance.model.onnx_file.checking import check_file, comparison
from conformance.model.onnx_file.subject import OnnxSubject, subject_of
from conformance.model.recording.records import TorchModel
from conformance.planning.settings import Settings
from conformance.search.search import Search
from reports.format.checks import Configuration, ModelCheck
from reports.format.comparison import ModelComparison
from reports.format.merge import merged
from reports.format.results import Results, Run
from reports.text.wording import left_to_cpu

__all__ = ["checked", "subject_of"]


def checked(
    name: str,
    subject: TorchModel | OnnxSubject,
    settings: Settings,
    trusted: Sequence[str],
    tell: Callable[[str], None],
) -> tuple[Results, dict[str, bytes]]:
    """With the evidence of each wrong layer, by its id. An interrupt gives partial results. The user
    takes nodes of the `trusted` types on trust.
    """
    inspector, partial = Inspector(settings.ledger(), tell, settings.seed, trusted), False
    calls, configurations = CallFindings(), list[Configuration]()
    against = _not_yet_compared(subject)
    with settings.pool(inspector.ledger, as_users_do=True) as pool, located(name):
        if isinstance(subject, OnnxSubject):
            checks = check_file(subject.models, settings, pool, inspector)
        else:
            options = settings.replay_options
            search = Search(pool, inspector.ledger, shrink_seconds=1, replay_options=options)
            checks = ExportChecker(settings, search, inspector, calls).check(subject)
        try:
            configurations.extend(checks)
            if isinstance(subject, OnnxSubject):
                against = comparison(subject, settings, pool, inspector)
        except KeyboardInterrupt:
            partial = True
    found = merged([Results(ledger=tuple(map(known, inspector.entries.values()))), *calls.results])
    is_told = pool.on_cpu <= {node for cell in found.cells for node in cell.on_cpu}
    left = [] if is_told else [left_to_cpu(pool.on_cpu)]
    run = Run(notes=(*settings.notes, *dict.fromkeys(calls.notes), *left))
    uncovered, is_onnx = dict(sorted(calls.uncovered.items())), isinstance(subject, OnnxSubject)
    check = ModelCheck(name, tuple(calls.sites), tuple(configurations), uncovered, is_onnx, against)
    return replace(found, run=run, partial=partial, check=check), inspector.files


def _not_yet_compared(subject: TorchModel | OnnxSubject) -> ModelComparison | None:
    if not (isinstance(subject, OnnxSubject) and (original := subject.original)):
        return None
    return ModelComparison(
        original.name, original.budget, "not checked", gaps=("it was interrupted",)
    )
