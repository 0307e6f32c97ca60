"""Checks a user's ONNX file on each runtime. This needs no PyTorch."""

from collections.abc import Iterator

from conformance.core.errors import UsageError
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.inspection import Inspector
from conformance.model.layers.running import Runner
from conformance.model.simulation.narrowing import SIMULATED
from conformance.model.simulation.simulator import simulated
from conformance.planning.settings import Settings
from conformance.workers.pool import Pool
from reports.format.checks import SOUND, Configuration


def check_file(
    model: ModelWithInputs, settings: Settings, pool: Pool, inspector: Inspector
) -> Iterator[Configuration]:
    own = model.main_dtype
    dtypes = settings.dtypes or [own]
    if not set(dtypes) <= ({own, *SIMULATED} if own == "float32" else {own}):
        raise UsageError(
            f"the model is {own}, and --dtype can only simulate float16 or bfloat16 for a float32 one"
        )
    for backend in settings.backends:
        name = backend.runtime.name
        start = Configuration(name, model.graph.opset, own, SOUND, runtime=name)
        found, effects = inspector.inspected(Runner(pool, backend, model), start)
        for dtype in dtypes:
            yield simulated(found, effects, dtype, inspector.tell).concluded()
