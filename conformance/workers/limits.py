"""How long a worker may take over one answer, and how much memory it may gain."""

import math
from dataclasses import dataclass

from conformance.core.outcome import Outcome

GIGABYTE = 1 << 30
DEFAULT_MEMORY = 4.0
LIMITS = {"timeout": "--case-timeout", "memory": "--memory-limit"}


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: float = math.inf
    overrun: frozenset[str] = frozenset()

    def after(self, fault: str) -> "Limits":
        """Tighter limits for an op that has overrun one, so that the run stays short."""
        if fault in self.overrun:
            return self
        return Limits(
            min(self.seconds, max(self.seconds / 20, 1)) if fault == "timeout" else self.seconds,
            self.memory / 8 if fault == "memory" else self.memory,
            self.overrun | {fault},
        )

    def message(self, fault: str) -> str:
        text = {
            "timeout": f"no answer in {self.seconds:g} s",
            "memory": f"the process gained more than {self.memory / GIGABYTE:g} GB and was stopped",
        }[fault]
        return text + (" (the limit for an op that has overrun)" if fault in self.overrun else "")


def over_limit(outcome: Outcome) -> str:
    """Its message, with the remedy for an overrun: a large model may have one with nothing wrong."""
    limit = LIMITS.get(str(outcome.fault))
    return f"{outcome.message}. A large model needs a higher {limit}" if limit else outcome.message
