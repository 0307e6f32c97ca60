"""What sources and runtimes share: the shape of a built program, and naming the failing stage."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from conformance.core.outcome import Declined
from reference.bounds import Array

Runner: TypeAlias = Callable[[Mapping[str, Array]], Sequence[Array]]

NOT_WRITTEN = "not written"  # In place of a stage: the op has no form for the backend.


class StageError(Exception):
    """A program could not be built. The stages are form, export, load and compile."""

    def __init__(self, stage: str, message: str) -> None:
        super().__init__(stage, message)
        self.stage, self.message = stage, message


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    try:
        yield
    except StageError:
        raise
    except Exception as error:
        declined = [cause for cause in _causes(error) if isinstance(cause, Declined)]
        if declined:
            raise StageError("form", str(declined[0])) from error
        raise StageError(name, describe(error)) from error


def describe(error: BaseException) -> str:
    """The innermost cause, on one line: exporters wrap it in pages of advice."""
    cause = _causes(error)[-1]
    return " ".join(f"{type(cause).__name__}: {cause}".split())[:600]


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while chain[-1].__cause__ is not None and len(chain) < 20:
        chain.append(chain[-1].__cause__)
    return chain
