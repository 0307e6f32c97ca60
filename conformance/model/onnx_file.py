"""Checks a user's ONNX file on each runtime. This needs no PyTorch."""

from conformance.core.errors import UsageError
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.inspection import Inspector
from conformance.model.layers.running import Runner
from conformance.model.simulation.narrowing import SIMULATED
from conformance.model.simulation.simulator import simulated
from conformance.planning.settings import Settings
from conformance.workers.pool import Pool
from reports.format.checks import SOUND, Configuration, ModelCheck
from reports.format.results import Results


class FileChecker:
    """Gathers its results as it goes, so that an interrupted check still has them."""

    def __init__(self, settings: Settings, pool: Pool, inspector: Inspector) -> None:
        self._settings, self._pool, self._inspector = settings, pool, inspector
        self._configurations: list[Configuration] = []
        self.parts: list[Results] = []
        self.notes: dict[str, None] = {}

    def result(self, name: str) -> ModelCheck:
        return ModelCheck(name, configurations=tuple(self._configurations), is_onnx=True)

    def check(self, model: ModelWithInputs) -> None:
        own = model.main_dtype
        dtypes = self._settings.dtypes or [own]
        for dtype in dtypes:
            if dtype != own and (own != "float32" or dtype not in SIMULATED):
                raise UsageError(
                    f"the model is {own}, and --dtype can only simulate float16 or bfloat16 for a "
                    "float32 one"
                )
        for backend in self._settings.backends:
            name, tell = backend.runtime.name, self._inspector.tell
            start = Configuration(name, model.graph.opset, own, SOUND, runtime=name)
            runner = Runner(self._pool, backend, model)
            with self._inspector.inspected(runner, start) as (found, effects):
                self._configurations += [
                    simulated(found, effects, dtype, tell).concluded() for dtype in dtypes
                ]
