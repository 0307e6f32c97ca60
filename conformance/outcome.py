"""What a backend did with one case."""

from dataclasses import dataclass

from conformance.forms import Declined
from reference.precision import Array


@dataclass(frozen=True)
class Outcome:
    """Outputs, or a `fault` (declined, exception, crash or timeout) with its message.

    `changed` names the inputs that the backend wrote to.
    """

    outputs: tuple[Array, ...] = ()
    fault: str | None = None
    message: str = ""
    changed: tuple[str, ...] = ()

    @staticmethod
    def failed(error: Exception, message: str) -> "Outcome":
        if isinstance(error, Declined):
            return Outcome(fault="declined", message=str(error))
        return Outcome(fault="exception", message=message)
