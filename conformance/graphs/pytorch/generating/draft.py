"""A program that is being written. Eager PyTorch says which calls are valid, and what shapes they give."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from conformance.core.dtypes import FLOATS, rounded
from conformance.core.graph_case import PYTORCH_PROGRAM, GraphCase, writes_in_place
from conformance.frontends.aten.tensors import dtype_of, tensor_of
from conformance.graphs.pytorch.sizes import axis_name
from conformance.graphs.pytorch.steps import Steps, share_memory
from reference.numerics import Array
from reports.format.graphs import GraphNode

Shape: TypeAlias = tuple[int, ...]
# It adds calls that take this tensor, and gives the last result. It may raise `ValueError`.
Move: TypeAlias = Callable[["Draft", str], str]

DTYPES = (
    *["float32"] * 12, *["int64"] * 4, *["int32", "float16"] * 2,
    "float64", "bfloat16", "uint8", "int8", "bool",
)  # fmt: skip
_SIZES = (1, 2, 2, 3, 3, 3, 4, 4, 5, 6)
_LONG_SIZES = (8, 17, 35)  # Past the width of a vector, with and without a tail.
_WHOLE_NUMBERS = (0, 1, 1, -1, 2, 2, -2, 3, -3, 5)
_FRACTIONS = (0.0, 1.0, -1.0, 2.0, 0.5, -0.5, 1.5, -2.5, 0.1)
_MOST_ELEMENTS = 2000


class Draft:
    def __init__(self, rng: random.Random, dtype: str) -> None:
        self.rng, self.steps = rng, Steps({})
        self.nodes: list[GraphNode] = []
        self._inputs: dict[str, Array] = {}
        self._constants: dict[str, Array] = {}
        shape = [rng.choice(_SIZES) for _ in range(rng.choice((0, 1, 1, 1, *[2] * 6, 3, 3, 3, 4)))]
        if shape and self.chance(0.2):
            shape[rng.choice((-1, -1, 0))] = rng.choice(_LONG_SIZES)
        # Each by the name that its last write gave it.
        self._live = [self.given(self.data(tuple(shape), dtype), may_be_constant=False)]

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def pick(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def maybe(self, share: float = 0.5, **attrs: Any) -> dict[str, Any]:
        return attrs if self.chance(share) else {}

    def shape(self, x: str) -> Shape:
        return tuple(self.steps.tensors[x].shape)

    def dtype(self, x: str) -> str:
        return dtype_of(self.steps.tensors[x].dtype)

    def dim(self, x: str, more: int = 0) -> int:
        """One of its axes, counted from either end."""
        rank = len(self.shape(x)) + more
        return self.rng.randrange(-rank, rank)

    def dims(self, x: str) -> tuple[int, ...]:
        rank = len(self.shape(x))
        chosen = self.rng.sample(range(rank), self.rng.randint(1, rank))
        return tuple(each - rank * self.chance(0.4) for each in chosen)

    def number(self, x: str, promotes: float = 0.15) -> Any:
        """A Python number to go with it. With the chance `promotes`, it is of another kind."""
        if self.dtype(x) == "bool" and not self.chance(promotes):
            return self.chance(0.5)
        is_real = self.chance(0.6 if self.dtype(x) in FLOATS else promotes)
        number = self.rng.choice(_FRACTIONS if is_real else _WHOLE_NUMBERS)
        return abs(number) if self.dtype(x).startswith("uint") else number

    def data(self, shape: Shape, dtype: str) -> Array:
        """Some reals are halves, so that there are ties and zeros."""
        rng = np.random.default_rng(self.rng.getrandbits(32))
        if dtype == "bool":
            return np.asarray(rng.random(shape) < 0.5)
        if dtype not in FLOATS:
            most = self.pick(4, 9, 9, 100)
            return rounded(rng.integers(0 if dtype[0] == "u" else -most, most + 1, shape), dtype)
        values = rng.standard_normal(shape) * self.pick(1, 3)
        return rounded(np.round(2 * values) / 2 + 0.0 if self.chance(0.25) else values, dtype)

    def given(self, array: Array, may_be_constant: bool = True) -> str:
        is_constant = may_be_constant and self.chance(0.4)
        group, letter = (self._constants, "c") if is_constant else (self._inputs, "x")
        group[name := f"{letter}{len(group) + 1}"] = array
        self.steps.tensors[name] = tensor_of(array)
        return name

    def tensor(self, shape: Sequence[int], dtype: str) -> str:
        """One that the program has already, or a new one. Some new ones are all 0 or all 1."""
        fitting = [n for n in self._live if (self.shape(n), self.dtype(n)) == (tuple(shape), dtype)]
        if fitting and self.chance(0.35):
            return self.rng.choice(fitting)
        if self.chance(0.1):
            return self.given(rounded(np.full(shape, self.pick(0, 1)), dtype))
        return self.given(self.data(tuple(shape), dtype))

    def narrower(self, shape: Shape) -> Shape:
        """One that broadcasts to it."""
        if self.chance(0.5):
            return shape
        kept = shape[self.rng.randint(0, len(shape)) :]
        return tuple(1 if self.chance(0.3) else size for size in kept)

    def operand(self, x: str, promotes: float = 0.15) -> str:
        dtype = self.rng.choice(DTYPES[10:]) if self.chance(promotes) else self.dtype(x)
        return self.tensor(self.narrower(self.shape(x)), dtype)

    def mask(self, x: str, shape: Shape | None = None) -> str:
        if shape in (None, self.shape(x)) and self.chance(0.5):
            return self.add(self.pick("gt", "lt", "ge", "ne"), x, other=self.pick(0, 0, 1, 0.5))
        return self.tensor(self.narrower(self.shape(x)) if shape is None else shape, "bool")

    def indices(self, size: int, shape: Shape, unique: bool = False, negative: bool = False) -> str:
        count = math.prod(shape)
        if not size:
            raise ValueError("there is nothing to index")
        found = (
            self.rng.sample(range(size), count)
            if unique
            else self.rng.choices(range(size), k=count)
        )
        found = [each - size * (negative and self.chance(0.4)) for each in found]
        return self.given(np.array(found, np.int64).reshape(shape))

    def any_tensor(self) -> str:
        return self._live[-1] if self.chance(0.7) else self.rng.choice(self._live)

    def add(self, kind: str, /, *inputs: str, count: int = 1, **attrs: Any) -> str:
        """Gives one of its `count` results. Raises `ValueError`."""
        outputs = tuple(
            f"t{len(self.nodes) + 1}{'abcdef'[at] * (count > 1)}" for at in range(count)
        )
        self.steps.add(node := GraphNode(kind, inputs, outputs, attrs))
        results = [self.steps.tensors[name] for name in outputs]
        is_sound = all(t.numel() <= _MOST_ELEMENTS and not t.isnan().any() for t in results)
        if not (writes_in_place(node) or (is_sound and (results[0].numel() or self.chance(0.1)))):
            raise ValueError("its result is too large, undefined or empty")
        self.nodes.append(node)
        stale = inputs[:1] * writes_in_place(node)
        self._live = [name for name in self._live if name not in stale]
        self._live += self.rng.sample(outputs, count)
        return self._live[-1]

    def case(self, opset: int) -> GraphCase:
        """It returns what nothing reads, the bases of what it writes to, and now and then more."""
        if not self.nodes:
            raise ValueError("no call was valid")
        tensors = self.steps.tensors
        read = {name for node in self.nodes for name in node.inputs}
        targets = [tensors[node.name] for node in self.nodes if writes_in_place(node)]

        def is_output(name: str) -> bool:
            is_written = any(share_memory(tensors[name], each) for each in targets)
            if is_written and not tensors[name]._is_view():
                return name not in self._inputs
            return name == self._live[-1] or self.chance(0.1 if name in read else 0.8)

        outputs = tuple(filter(is_output, self._live)) or (self._live[-1],)
        sizes = {size for array in self._inputs.values() for size in array.shape if size > 1}
        dynamic = [size for size in sorted(sizes) if self.chance(0.7)] * self.chance(0.4)
        axes = {
            name: tuple(axis_name(size) if size in dynamic else size for size in array.shape)
            for name, array in self._inputs.items()
            if set(dynamic) & set(array.shape)
        }
        given = self._inputs, self._constants
        return GraphCase(
            opset, tuple(self.nodes), *given, outputs, axes, language=PYTORCH_PROGRAM
        ).pruned()
