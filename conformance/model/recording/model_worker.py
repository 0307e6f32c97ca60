"""The worker that holds the user's model. Their code must not reach what goes in the cache."""

from dataclasses import dataclass
from typing import Any

from conformance.backends.stages import StageError
from conformance.core.errors import UsageError
from conformance.model.recording.records import TorchModel
from conformance.workers.pool import LostBuilding, Pool


@dataclass(frozen=True)
class ModelWorker:
    pool: Pool
    case_timeout: float

    def ask(self, module: str, function: str, *arguments: Any) -> Any:
        name = f"conformance.model.pytorch.{module}:{function}"
        return self.pool.call(
            "the model", name, *arguments, seconds=max(10 * self.case_timeout, 60)
        )

    def needed(self, if_lost: str, module: str, function: str, model: TorchModel) -> Any:
        """Raises `UsageError` if it fails."""
        try:
            return self.ask(module, function, model)
        except LostBuilding as lost:
            hint = ". To allow longer, raise --case-timeout" * (lost.fault == "timeout")
            raise UsageError(f"{if_lost}: {lost.message}{hint}") from None
        except StageError as error:
            raise UsageError(error.message) from None
