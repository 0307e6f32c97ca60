"""The worker that holds the user's model. Their code must not reach what goes in the cache."""

import contextlib
import os
import sys
from dataclasses import dataclass
from typing import Any

from conformance.backends.stages import StageError
from conformance.core.errors import UsageError
from conformance.model.recording.records import TorchModel
from conformance.workers.pool import LostBuilding, Pool

_NAME = "the model"


@dataclass(frozen=True)
class ModelWorker:
    pool: Pool
    case_timeout: float

    def reset(self, model: TorchModel) -> None:
        """A worker may have served an earlier check, of which nothing must reach this one."""
        surroundings = os.getcwd(), [*map(str, sys.path)] if model.saved else []
        with contextlib.suppress(StageError):
            if self.ask("resetting", "reset", *surroundings):
                return
        self.pool.stop(_NAME)
        with contextlib.suppress(StageError):  # The making of the model will fail too, and say why.
            self.ask("resetting", "reset", *surroundings)

    def ask(self, module: str, function: str, *arguments: Any) -> Any:
        return self.call(f"conformance.model.pytorch.{module}:{function}", *arguments)

    def call(self, name: str, *arguments: Any) -> Any:
        return self.pool.call(_NAME, name, *arguments, seconds=max(10 * self.case_timeout, 60))

    def needed(self, if_lost: str, module: str, function: str, model: TorchModel) -> Any:
        """Raises `UsageError` if it fails."""
        try:
            return self.ask(module, function, model)
        except LostBuilding as lost:
            hint = ". To allow longer, raise --case-timeout" * (lost.fault == "timeout")
            raise UsageError(f"{if_lost}: {lost.message}{hint}") from None
        except StageError as error:
            raise UsageError(error.message) from None
