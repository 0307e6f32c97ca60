"""One model check, of a PyTorch model or an ONNX file, from its start to its results."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from conformance.core.errors import UsageError, located
from conformance.core.values import as_array
from conformance.ledger.sightings import known
from conformance.model.exports.checker import CallFindings, ExportChecker
from conformance.model.graph.reading import read_model
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.inputs import generated_inputs, read_inputs, taking
from conformance.model.layers.inspection import Inspector
from conformance.model.onnx_file import check_file
from conformance.model.recording.records import TorchModel
from conformance.planning.settings import Settings
from conformance.search.search import Search
from reports.format.checks import Configuration, ModelCheck
from reports.format.merge import merged
from reports.format.results import Results, Run
from reports.text.wording import left_to_cpu


def model_with_inputs(
    file: str, inputs: str | None, shapes: Sequence[str], settings: Settings
) -> ModelWithInputs:
    if inputs and shapes:
        raise UsageError("--shape is for generated inputs, and --inputs gives their shapes itself")
    graph = read_model(Path(file))
    given = (
        read_inputs(Path(inputs), graph, settings.memory_limit)
        if inputs
        else generated_inputs(graph, shapes, settings.seed, settings.memory_limit)
    )
    arrays = {name: as_array(value) for name, value in given.items()}
    return ModelWithInputs(
        taking(graph, given), arrays, settings.precision, is_generated=not inputs
    )


def checked(
    name: str,
    subject: TorchModel | ModelWithInputs,
    settings: Settings,
    trusted: Sequence[str],
    tell: Callable[[str], None],
) -> tuple[Results, dict[str, bytes]]:
    """With the evidence of each wrong layer, by its id. An interrupt gives partial results. The user
    takes nodes of the `trusted` types on trust.
    """
    inspector, partial = Inspector(settings.ledger(), tell, settings.seed, trusted), False
    calls, configurations = CallFindings(), list[Configuration]()
    with settings.pool(inspector.ledger, as_users_do=True) as pool, located(name):
        if isinstance(subject, ModelWithInputs):
            checks = check_file(subject, settings, pool, inspector)
        else:
            options = settings.replay_options
            search = Search(pool, inspector.ledger, shrink_seconds=1, replay_options=options)
            checks = ExportChecker(settings, search, inspector, calls).check(subject)
        try:
            configurations.extend(checks)
        except KeyboardInterrupt:
            partial = True
    found = merged([Results(ledger=tuple(map(known, inspector.entries.values()))), *calls.results])
    is_told = pool.on_cpu <= {node for cell in found.cells for node in cell.on_cpu}
    left = [] if is_told else [left_to_cpu(pool.on_cpu)]
    run = Run(notes=(*settings.notes, *dict.fromkeys(calls.notes), *left))
    uncovered, is_onnx = dict(sorted(calls.uncovered.items())), isinstance(subject, ModelWithInputs)
    check = ModelCheck(name, tuple(calls.sites), tuple(configurations), uncovered, is_onnx)
    return replace(found, run=run, partial=partial, check=check), inspector.files
