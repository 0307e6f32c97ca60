"""What passes between the suite and the worker that holds a user's model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from reference.bounds import Array


@dataclass(frozen=True)
class Model:
    """`function` of `module` makes the model. An empty `dtype` leaves it as it is."""

    module: str
    function: str
    seed: int
    dtype: str = ""


@dataclass(frozen=True)
class Place:
    """`module` is the path of the innermost `torch.nn.Module`, and is empty for the model itself."""

    module: str
    file: str
    line: int


@dataclass(frozen=True)
class Call:
    """One call of a catalogue op. `beyond` says how it goes beyond the catalogue's op, if it does."""

    op: str
    place: Place
    inputs: Mapping[str, Array]
    attrs: Mapping[str, Any]
    beyond: str = ""


@dataclass(frozen=True)
class Trace:
    """`others` counts the calls that the catalogue does not cover. `labels` are the inputs that reach
    an op as its target or its boxes, and `chosen` the outputs that depend on a discrete choice.
    """

    dtype: str
    outputs: tuple[str, ...]
    calls: tuple[Call, ...]
    others: Mapping[str, int]
    labels: frozenset[str]
    chosen: frozenset[str]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Eager:
    """The model's outputs by name: at its dtype, there again on inputs one rounding away, and in
    float64, which is None if the model does not run in it.
    """

    inputs: Mapping[str, Array]
    outputs: Mapping[str, Array]
    nudged: Mapping[str, Array]
    exact: Mapping[str, Array] | None
