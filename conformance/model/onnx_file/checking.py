"""Runs the check of a model on each runtime, and its comparison with the original."""

from collections.abc import Iterator, Sequence

from conformance.core.errors import UsageError
from conformance.model.comparing.comparison import compared
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.inspection import Inspector
from conformance.model.layers.running import Runner
from conformance.model.onnx_file.subject import OnnxSubject
from conformance.model.simulation.narrowing import SIMULATED
from conformance.model.simulation.simulator import simulated
from conformance.planning.settings import Settings
from conformance.workers.pool import Pool
from reports.format.checks import SOUND, Configuration
from reports.format.comparison import ModelComparison


def check_file(
    models: Sequence[ModelWithInputs], settings: Settings, pool: Pool, inspector: Inspector
) -> Iterator[Configuration]:
    """`models` are one model, on each set of its inputs."""
    own = models[0].main_dtype
    dtypes = settings.dtypes or [own]
    if not set(dtypes) <= ({own, *SIMULATED} if own == "float32" else {own}):
        raise UsageError(
            f"the model is {own}, and --dtype can only simulate float16 or bfloat16 for a float32 one"
        )
    for backend in settings.backends:
        name = backend.runtime.name
        start = Configuration(name, models[0].graph.opset, own, SOUND, runtime=name)
        every = [inspector.inspected(Runner(pool, backend, model), start) for model in models]
        every.sort(
            key=lambda pair: (pair[0].outcome != "wrong", pair[0].concluded().outcome == SOUND)
        )
        (found, effects), others = every[0], [each for _, each in every[1:] if each]
        for dtype in dtypes:
            yield simulated(found, effects, dtype, inspector.tell, others).concluded()


def comparison(
    subject: OnnxSubject, settings: Settings, pool: Pool, inspector: Inspector
) -> ModelComparison | None:
    if subject.original is None:
        return None
    runners = [Runner(pool, settings.backends[0], model) for model in subject.models]
    return compared(subject.original, runners, inspector.trusted, inspector.tell)
