"""What sources and runtimes share: the shape of a built program, and naming the failing stage."""

import contextlib
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from conformance.core.errors import BrokenLibrary
from conformance.core.outcome import Declined
from reference.numerics import Array

# The parameters of a C++ function, which may fill a message before it comes to its reason.
_SIGNATURE = re.compile(r"\((?=[^()]*::)[^()]{200,}\)")
Runner: TypeAlias = Callable[[Mapping[str, Array]], Sequence[Array]]

# In place of a stage:
NOT_WRITTEN = "not written"  # The op has no form for the backend.
INVALID = "invalid"  # The export succeeded, but its model is not ONNX.
OURS = "error"  # Our own code failed. The message is the traceback.

_PACKAGE = str(Path(__file__).parents[1])
_SLIPS = (NameError, AttributeError, KeyError, TypeError, ImportError, AssertionError)


@dataclass(frozen=True)
class Traits:
    """`on_cpu` holds the types of node that a provider left to the CPU's. Runners with one `binary`
    are the same machine code, called in the same way.
    """

    on_cpu: tuple[str, ...] = ()
    binary: str = ""


@dataclass(frozen=True)
class RunnerWithTraits:
    """A runner that says more of itself."""

    run: Runner
    traits: Traits

    def __call__(self, arrays: Mapping[str, Array]) -> Sequence[Array]:
        return self.run(arrays)


class StageError(Exception):
    """A program could not be built. The stages are form, export, load and compile."""

    def __init__(self, stage: str, message: str) -> None:
        super().__init__(stage, message)
        self.stage, self.message = stage, message


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    try:
        yield
    except (StageError, BrokenLibrary):
        raise
    except Exception as error:
        declined = [cause for cause in _causes(error) if isinstance(cause, Declined)]
        if declined:
            raise StageError("form", str(declined[0])) from error
        if name == OURS or is_ours(error):
            raise StageError(OURS, "".join(traceback.format_exception(error))) from error
        raise StageError(name, describe(error)) from error


def is_ours(error: BaseException) -> bool:
    """A slip in a line of ours. A framework's C code leaves no frame, but raises other types."""
    cause = _causes(error)[-1]
    frames = traceback.extract_tb(cause.__traceback__)[-1:]
    return isinstance(cause, _SLIPS) and any(f.filename.startswith(_PACKAGE) for f in frames)


def describe(error: BaseException) -> str:
    """The innermost cause, on one line: exporters wrap it in pages of advice."""
    cause = _causes(error)[-1]
    return _SIGNATURE.sub("(…)", " ".join(f"{type(cause).__name__}: {cause}".split()))[:600]


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while chain[-1].__cause__ is not None and len(chain) < 20:
        chain.append(chain[-1].__cause__)
    return chain
