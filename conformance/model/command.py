"""One model check, of a PyTorch model or an ONNX file, from its start to its results."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from conformance.backends.user.importing import is_path
from conformance.core.errors import UsageError, located
from conformance.ledger.layers import unused
from conformance.ledger.sightings import known
from conformance.model.exports.checker import CallFindings, ExportChecker
from conformance.model.layers.inspection import Inspector
from conformance.model.onnx_file.checking import FileChecker
from conformance.model.onnx_file.subject import OnnxSubject, subject_of
from conformance.model.recording.records import TorchModel
from conformance.planning.check_request import CheckRequest
from conformance.planning.settings import Settings
from conformance.planning.user_backends import existing
from conformance.search.search import Search
from reports.format.checks import Configuration, ModelCheck
from reports.format.comparison import ModelComparison
from reports.format.merge import merged
from reports.format.results import Results, Run
from reports.text.wording import left_to_cpu


def checked(
    request: CheckRequest, settings: Settings, tell: Callable[[str], None]
) -> tuple[Results, dict[str, bytes]]:
    """With the evidence of each wrong layer, by its id. An interrupt gives partial results."""
    inspector = Inspector(settings.ledger(), tell, settings.seed, request.trusted)
    subject = subject_of(request, settings) if request.is_onnx else _module(request, settings.seed)
    calls, configurations = CallFindings(), list[Configuration]()
    against, partial = _not_yet_compared(subject), False
    with settings.pool(inspector.ledger, as_users_do=True) as pool, located(request.name):
        try:
            if isinstance(subject, OnnxSubject):
                checker = FileChecker(subject, settings, pool, inspector)
                configurations.extend(checker.configurations())
                against = checker.comparison()
            else:
                options = settings.replay_options
                search = Search(pool, inspector.ledger, shrink_seconds=1, replay_options=options)
                configurations.extend(
                    ExportChecker(settings, search, inspector, calls).check(subject)
                )
        except KeyboardInterrupt:
            partial = True
    found = merged([Results(ledger=tuple(map(known, inspector.entries.values()))), *calls.results])
    is_told = pool.on_cpu <= {node for cell in found.cells for node in cell.on_cpu}
    left = [] if is_told else [left_to_cpu(pool.on_cpu)]
    notes = (*dict.fromkeys(calls.notes), *left, *unused(inspector.ledger.layers, configurations))
    sites, uncovered = tuple(calls.sites), dict(sorted(calls.uncovered.items()))
    check = ModelCheck(
        request.name, sites, tuple(configurations), uncovered, request.is_onnx, against
    )
    results = replace(found, run=Run(notes=(*settings.notes, *notes)), partial=partial, check=check)
    return results, {id: inspector.files[id] for id in _ids(configurations)}


def _module(request: CheckRequest, seed: int) -> TorchModel:
    if request.is_live:
        from conformance.model.recording.live import live_model  # It needs PyTorch.

        return live_model(request.model, request.inputs, request.dynamic_shapes, seed)
    module, _, function = request.model.rpartition(":")
    if not (module and function.isidentifier()):
        raise UsageError(
            f"{request.model!r} must name a file and a function, as in model.py:build, or an .onnx file"
        )
    if is_path(module):
        existing(module)
    return TorchModel(module, function, seed)


def _not_yet_compared(subject: TorchModel | OnnxSubject) -> ModelComparison | None:
    if not (isinstance(subject, OnnxSubject) and (original := subject.original)):
        return None
    return ModelComparison(
        original.name, original.budget, "not checked", gaps=("it was interrupted",)
    )


def _ids(configurations: Sequence[Configuration]) -> Iterator[str]:
    return (each.id for found in configurations for each in found.wrong_layers if each.id)
