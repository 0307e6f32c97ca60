"""What passes between the suite and the worker that holds a user's model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conformance.model.recording.dimensions import Dimension, DynamicAxis, Resizing
from reference.numerics import Array
from reports.format.checks import TracerWarning


@dataclass(frozen=True)
class SavedModule:
    """A user's live module in a `file`, with so many `examples`. It needs `imports` made first."""

    file: str
    examples: int
    imports: tuple[str, ...]
    default_dtype: str


@dataclass(frozen=True)
class TorchModel:
    """`function` of `module` makes the model. An empty `dtype` leaves it as it is.

    For one that was `saved`, those two name its class, and `example` says which of its examples is meant.
    """

    module: str
    function: str
    seed: int
    dtype: str = ""
    saved: SavedModule | None = None
    example: int = 0
    resizing: Resizing | None = None  # Of the example, wherever it is run.

    @property
    def examples(self) -> int:
        return self.saved.examples if self.saved else 1


@dataclass(frozen=True)
class CodePlace:
    """`module` is the path of the innermost `torch.nn.Module`, and is empty for the model itself."""

    module: str
    file: str
    line: int


@dataclass(frozen=True)
class TracedCall:
    """One call of a catalogue op. `beyond` says how it goes beyond the catalogue's op, if it does.

    Where its values were not kept, it has `outlines` in place of `inputs`: each one's shape and dtype.
    """

    op: str
    place: CodePlace
    inputs: Mapping[str, Array]
    attrs: Mapping[str, Any]
    beyond: str = ""
    outlines: Mapping[str, tuple[tuple[int, ...], Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Signature:
    """What a model takes and returns. A tensor is named by the code that reaches it."""

    unpacking: str  # What stands before `example` in the model's call: *, ** or nothing.
    inputs: tuple[str, ...]
    reals: tuple[str, ...]
    by_position: tuple[str | float, ...]  # The inputs and numbers, in the order of `forward`.
    has_flat_inputs: bool
    outputs: tuple[str, ...]
    numbers: tuple[str, ...]  # The outputs, with those that are Python's numbers.
    dropped: tuple[str, ...]  # What it returns beside tensors, each with its type.
    has_flat_outputs: bool
    is_training: bool
    mode_matters: bool
    was_lazy: bool
    generators: tuple[str, ...]  # The modules beside PyTorch from which its making drew.
    made: int  # How many items its function returns.
    form: str  # Equal for the examples that one export takes.
    dynamic_shapes: str  # As code, or empty.
    axes: tuple[DynamicAxis, ...]
    dimensions: tuple[Dimension, ...]


@dataclass(frozen=True)
class Trace:
    """`others` counts the calls that the catalogue does not cover. `labels` are the inputs that reach
    an op as its target or its boxes.
    """

    dtype: str
    signature: Signature
    calls: tuple[TracedCall, ...]
    others: Mapping[str, int]
    labels: frozenset[str]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class ExportedFile:
    """An exported model, with the dtype of each input and the number of outputs. `fixed` has the
    inputs' axes that take one length only.
    """

    content: bytes
    inputs: Mapping[str, Any]
    outputs: int
    fixed: frozenset[tuple[str, int]] = frozenset()
    warnings: tuple[TracerWarning, ...] = ()


@dataclass(frozen=True)
class EagerRuns:
    """The model's outputs by name: at its dtype, there again on inputs one rounding away, and in
    float64, which is None if the model does not run in it.

    If the model `draws` random numbers, `drawn` are the outputs that those are known to reach.
    """

    inputs: Mapping[str, Array]
    outputs: Mapping[str, Array]
    nudged: Mapping[str, Array]
    exact: Mapping[str, Array] | None
    draws: bool = False
    drawn: frozenset[str] = frozenset()


@dataclass(frozen=True)
class CallExport:
    """With PyTorch's `exact` results in float64, and its `runs` at the model's dtype, whose unit
    roundoff is `u`. Those break ties in different ways.
    """

    content: bytes
    inputs: Mapping[str, Array]
    exact: Sequence[Array]
    runs: Sequence[Sequence[Array]]
    u: float
