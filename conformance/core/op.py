"""How an op is declared: its reference, its inputs, how to draw a case, its forms and its traits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from conformance.core.dtypes import FLOATS, INTEGERS
from conformance.core.layouts import Operands
from reference.numerics import Answer, Array, Definition

Axis = str | int  # A name for a dynamic size, or a fixed size.
Shapes = Mapping[str, tuple[int, ...]]
Axes = Mapping[str, list[Axis]]  # Of each input.
Sizes = Mapping[str, int]  # Of named axes.
Sample = tuple[Operands, frozenset[str]]  # Inputs, and the kinds of input that they are.
# Where a leaf of a result is: the keys of the dicts around it. And what it is: "tensor", "None" or "value".
Place = tuple[tuple[str, ...], str]


@dataclass(frozen=True)
class Input:
    """`axes` names each axis; inputs that share a name share its size. A number is a fixed size.

    `...` stands for any number of axes, named from the right (d1 is the last) as broadcasting
    aligns them. `|` parts patterns for different ranks.
    An input has the dtype under test, unless it has `dtypes` of its own, the usual one first.
    A `label` is what the others are measured against, so a model check never scales it, and only
    an input that `may_be_empty` is empty in a model.
    With `real_axes` it may also have the dtype under test, and then has those axes: in place of
    booleans, or in place of indices if it has the main input's rank.
    A `constant` is one that models hold in their graph, so some cases hand it over in that way.
    """

    axes: str = "..."
    dtypes: Sequence[str] = ()
    label: bool = False
    may_be_empty: bool = False
    real_axes: str = ""
    constant: bool = False

    def holding(self, dtype: str, has_main_rank: bool) -> "Input":
        """What it is when it is given so."""
        real = dtype in ("real", *FLOATS) if "bool" in self.dtypes else has_main_rank
        return Input(self.real_axes, label=self.label) if self.real_axes and real else self

    def mark(self, dtype: str) -> str:
        """What a variant's name says of an unusual dtype."""
        if self.real_axes and dtype in FLOATS:
            return "real"
        return dtype.replace("int", "i") if dtype in self.dtypes[1:] else ""

    def names(self, rank: int) -> list[Axis]:
        patterns = [pattern.split() for pattern in self.axes.split("|")]
        words = next((pattern for pattern in patterns if len(pattern) == rank), patterns[-1])
        if "..." in words:
            at, count = words.index("..."), rank - len(words) + 1
            words[at : at + 1] = [f"d{count - i}" for i in range(count)]
        return [int(word) if word.isdigit() else word for word in words[:rank]]


@dataclass(frozen=True)
class Space:
    """Values that combine freely. The plan covers each pair of them.

    Each of `shapes` is an example that says which inputs are present, their ranks, and where a
    size of 1 broadcasts. Attributes that are left out keep their defaults. `dtypes` keeps a space
    to some of the op's dtypes. Each of `index_dtypes` goes to the inputs that can have it, and
    `real` stands for the dtype under test.
    """

    shapes: Sequence[Shapes]
    attrs: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    index_dtypes: Sequence[str] = ("int64",)
    dtypes: Sequence[str] = ()


@dataclass(frozen=True)
class Arguments:
    """The part of a case that an op's `smaller` may change."""

    inputs: Mapping[str, Array]
    attrs: Mapping[str, Any]
    axes: Mapping[str, tuple[Axis, ...]] = field(default_factory=dict)

    def with_inputs(self, **inputs: Array) -> "Arguments":
        return replace(self, inputs={**self.inputs, **inputs})


@dataclass(frozen=True)
class Origin:
    """What an op has that comes from a user's formula."""

    snippet: str  # Gives a worker its PyTorch form. Like a cache key, it changes with the sources.
    module: str  # The one of `sources` that declares it.
    sources: Mapping[str, str]  # The text of its file and of that file's helpers, by relative path.
    returned: tuple[Place, ...]  # Of each leaf of its result.
    written: tuple[str, ...]  # The inputs that it writes to. They are its last outputs.
    # Given a dtype, the sizes if they are static, a seed, and whether to stretch.
    samples: Callable[[str, Sizes | None, int, bool], Iterator[Sample]]
    with_coarse_step: Callable[..., tuple[Answer, ...]]  # For the ledger, which has no PyTorch.


@dataclass(frozen=True, eq=False)
class Op:
    """The first four fields are all that an op needs. docs/contribute/add-an-op.md has examples."""

    definition: Definition
    inputs: Mapping[str, Input]
    spaces: Sequence[Space]
    draw: Callable[[Any], Mapping[str, Array]]  # Takes an `inputs.draw.Draw`.
    # For each language that it is written in, the module that has a function of its name.
    forms: Mapping[str, str] = field(default_factory=dict)
    # The first opset that can express it, and both sides of each change of meaning.
    opsets: Sequence[int] = (9, 13)
    dtypes: Sequence[str] = FLOATS
    gradient_of: str = ""  # An input, if its PyTorch form differentiates with respect to one.
    main: str = ""  # The input that it is about, if that is neither this one nor the first.
    # How it reduces, given the attributes: none, sum, mean or batchmean.
    reduction: Callable[[Mapping[str, Any]], str] = lambda attrs: "none"
    # The ranges from which the nightly profile draws fresh attributes.
    continuous: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    # The axes that PyTorch cannot export as dynamic, given the attributes.
    fixed_axes: Callable[[Mapping[str, Any]], Sequence[str]] = lambda attrs: ()
    # Other names for some inputs' axes, given the attributes and the names that the inputs declare.
    renamed_axes: Callable[[Mapping[str, Any], Axes], Axes] = lambda attrs, axes: {}
    exhaustive: bool = False  # Its one input is also given every value of a dtype with few enough.
    # Cuts that keep a case valid, for the shrinker, where plain slicing does not.
    smaller: Callable[[Arguments], Sequence[Arguments]] = lambda given: ()
    further: Sequence[Space] = ()  # More ranks and values, for backends with nothing to build.
    longest: Mapping[str, int] = field(default_factory=dict)  # Axes too dear to stretch further.
    arithmetic: bool = True  # False if its result does not depend on its inputs' values.
    # The functions and ATen ops that are this op, under its arguments' names.
    aten: Sequence[str] = ()
    nodes: Sequence[str] = ()  # The types of ONNX node that can be this op.
    origin: Origin | None = None
    # The same op on integers, which have spaces and a strategy of their own. That one is `of_integers`.
    integers: "Op | None" = None
    of_integers: bool = False

    def with_integers(self, draw: Callable[[Any], Mapping[str, Array]], **changes: Any) -> "Op":
        """`changes` are the other fields that differ for integers."""
        own = replace(self, draw=draw, dtypes=INTEGERS, of_integers=True, **changes)
        return replace(self, integers=own)

    def in_dtype(self, dtype: str) -> "Op":
        return self.integers if self.integers and dtype in self.integers.dtypes else self

    @property
    def every_dtype(self) -> tuple[str, ...]:
        return (*self.dtypes, *(self.integers.dtypes if self.integers else ()))

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def main_input(self) -> str:
        return self.main or self.gradient_of or next(iter(self.inputs))

    @property
    def is_elementwise(self) -> bool:
        """Whether an output of the main input's shape lines up with it element by element."""
        return self.inputs[self.main_input].axes == "..."

    def inputs_given(self, shapes: Shapes, dtypes: Mapping[str, str]) -> dict[str, Input]:
        """Those that are present, each as what it is with this shape and dtype."""
        rank = len(shapes.get(self.main_input, ()))
        return {
            name: each.holding(dtypes.get(name, ""), len(shapes[name]) == rank)
            for name, each in self.inputs.items()
            if name in shapes
        }

    def inputs_like(self, arrays: Mapping[str, Array]) -> dict[str, Input]:
        shapes = {name: array.shape for name, array in arrays.items()}
        return self.inputs_given(shapes, {name: array.dtype.name for name, array in arrays.items()})

    @property
    def is_layer(self) -> bool:
        """Whether real models are made of it. A model check judges such an op in the graph itself."""
        return bool(self.aten)
