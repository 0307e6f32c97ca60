"""What a ledger condition looks at."""

from dataclasses import dataclass

from conformance.core.case import Case
from conformance.core.dtypes import widened
from conformance.core.outcome import Outcome
from conformance.judging.judge import Measured
from reference.numerics import Array


@dataclass(frozen=True)
class Observed:
    """A case and, once it has run, one of its outputs. `measured` is None unless that was compared."""

    case: Case
    outcome: Outcome
    output: int = 0
    measured: Measured | None = None

    def input(self, name: str = "input") -> Array:
        return widened(self.case.inputs[name])

    @property
    def compared(self) -> Array | None:
        """The output as real numbers, if it has the answer's shape."""
        return None if self.measured is None or self.actual is None else widened(self.actual)

    @property
    def actual(self) -> Array | None:
        outputs = self.outcome.outputs
        return outputs[self.output] if self.output < len(outputs) else None
