"""What passes between the suite and the worker that compiles a user's model."""

from collections.abc import Mapping
from dataclasses import dataclass

from conformance.model.recording.records import CodePlace, TorchModel
from reference.numerics import Array
from reports.format.checks import Measurement
from reports.format.setup import Setup


@dataclass(frozen=True)
class Subject:
    """A model with the way to run it: under `torch.compile` with that `compiler`, or else eagerly.

    One that `is_dynamic` has axes that may take other lengths.
    """

    model: TorchModel
    compiler: str
    setup: Setup
    is_dynamic: bool = False


@dataclass(frozen=True)
class ModelRun:
    """`tensors` are the outputs, and then the inputs and the model's own tensors that it changed.

    So many `graphs` ran, with so many `calls`. If the compiler failed and eager took over in silence,
    `fallback` has the error.
    """

    tensors: Mapping[str, Array]
    graphs: int = 0
    calls: int = 0
    breaks: tuple[str, ...] = ()
    fallback: str = ""


@dataclass(frozen=True)
class RunVerdict:
    """`gaps` says what could not be judged. Any real output would fail if it were off by `caught`."""

    measurements: tuple[Measurement, ...] = ()
    gaps: tuple[str, ...] = ()
    caught: float | None = None


@dataclass(frozen=True)
class NamedCall:
    name: str
    place: CodePlace


@dataclass(frozen=True)
class WrongCalls:
    """Calls that are wrong by themselves, and a `script` that shows it, which is saved as `file`."""

    calls: tuple[NamedCall, ...]
    detail: str
    is_eager_wrong: bool
    script: str
    file: str
