"""What a backend did with one case."""

from reference.numerics import Array
from reference.numerics.quick import record

FATAL = ("crash", "timeout", "memory")  # Faults that cost the worker its life.
OVERRUNS = ("timeout", "memory")  # Too dear to meet twice in a program, or to shrink.
POISON = 0x5A  # Fresh output memory holds this byte, so that an unwritten element shows.


class Declined(Exception):
    """A form has no way to say this. `NotImplementedError` would not do: frameworks raise it."""


class Fault(Exception):
    """A backend gave nothing that can be judged. `fault` is the symptom."""

    def __init__(self, fault: str, message: str) -> None:
        super().__init__(message)
        self.fault = fault


@record
class Outcome:
    """Outputs, or a `fault` (declined, or a symptom such as crash) with its message.

    `changed` names the inputs that the backend wrote to. An overrun is `doubtful` under a lowered
    limit: the case may only be slow.
    """

    outputs: tuple[Array, ...] = ()
    fault: str | None = None
    message: str = ""
    changed: tuple[str, ...] = ()
    doubtful: bool = False

    @staticmethod
    def failed(error: Exception, message: str) -> "Outcome":
        if isinstance(error, Declined):
            return Outcome(fault="declined", message=str(error))
        if isinstance(error, Fault):
            return Outcome(fault=error.fault, message=str(error))
        return Outcome(fault="exception", message=message)
