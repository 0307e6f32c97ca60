"""The inputs that are not generated: those that the caller's functions make, and buffers for results."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from conformance.backends.user.calling import located
from conformance.core.op import Axis, Sizes
from conformance.core.outcome import POISON
from conformance.frontends.aten.tensors import Tensor, array_of, tensor_of
from reference.numerics import Array


class Undrawn(ValueError):
    """A function of the caller's gives nothing that fits these lengths."""


class Generator(torch.Generator):  # type: ignore[misc]
    """PyTorch takes it as `generator=`, and it has the methods of its `numpy` twin too."""

    numpy: np.random.Generator

    @staticmethod
    def of(seed: int) -> "Generator":
        generator = Generator()
        generator.manual_seed(seed)
        generator.numpy = np.random.default_rng(seed)
        return generator

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "numpy"), name)


@dataclass(frozen=True)
class Draw:
    """One function, and the inputs that it makes. If it `reads_others`, it takes them third."""

    names: tuple[str, ...]
    function: Callable[..., Any]
    reads_others: bool = False


@dataclass(frozen=True)
class Draws:
    """`axes` says what shape each drawn input must have; None stands for any length."""

    each: Sequence[Draw] = ()
    out: tuple[str, ...] = ()
    examples: Mapping[str, Tensor] = field(default_factory=dict)
    axes: Mapping[str, Sequence[Axis | None]] = field(default_factory=dict)
    _seeds: dict[int, int] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(n for draw in self.each for n in draw.names), *self.out]))

    @property
    def reads_others(self) -> bool:
        return any(draw.reads_others for draw in self.each)

    def made(self, inputs: Mapping[str, Array], sizes: Sizes, seed: int) -> dict[str, Array]:
        """The inputs, with those that are ours made anew. Raises `Undrawn`."""
        found = {name: array for name, array in inputs.items() if name not in self.names}
        if self.each:
            with _seeded(seed + 1):
                generator = Generator.of(seed)
                for draw in self.each:
                    found |= self._drawn(draw, found, sizes, generator)
        for name in self.out:
            found[name] = poison_like(found.get(name, inputs[name]))
        self._seeds[self._fingerprint(found)] = seed
        return {name: found[name] for name in inputs}

    def seed_of(self, inputs: Mapping[str, Array]) -> int:
        """With it, a function makes the same again where no length that it reads has changed."""
        return self._seeds.get(self._fingerprint(inputs), 0)

    def _fingerprint(self, inputs: Mapping[str, Array]) -> int:
        return hash(tuple(inputs[name].tobytes() for draw in self.each for name in draw.names))

    def _drawn(
        self, draw: Draw, others: Mapping[str, Array], sizes: Sizes, generator: Generator
    ) -> dict[str, Array]:
        given: list[Any] = [dict(sizes), generator]
        if draw.reads_others:
            given.append({k: tensor_of(v) for k, v in others.items() if k in self.examples})
        try:
            values = draw.function(*given)
        except Exception as error:
            raise _undrawn(draw.names, sizes, f"raises {located(error)}") from error
        if values is None:
            raise _undrawn(draw.names, sizes, "returns None")
        if len(draw.names) == 1:
            values = [values]
        elif not isinstance(values, tuple | list) or len(values) != len(draw.names):
            raise _undrawn(draw.names, sizes, f"must return a tuple of {len(draw.names)} values")
        pairs = zip(draw.names, values, strict=True)
        return {name: self._array(name, value, sizes) for name, value in pairs}

    def _array(self, name: str, value: Any, sizes: Sizes) -> Array:
        dtype = self.examples[name].dtype
        try:
            given = value.detach().cpu() if torch.is_tensor(value) else tensor_of(np.asarray(value))
        except (TypeError, ValueError, RuntimeError):
            what = f"returns a {type(value).__name__} that is no array of numbers"
            raise _undrawn([name], sizes, what) from None
        cast = given.to(dtype)
        if not (dtype.is_floating_point or dtype.is_complex or cast.to(given.dtype).equal(given)):
            raise _undrawn([name], sizes, f"returns values that {dtype} does not hold")
        wanted = [sizes[axis] if isinstance(axis, str) else axis for axis in self.axes[name]]
        pairs = zip(wanted, cast.shape, strict=True)
        if len(wanted) != cast.ndim or any(n not in (None, size) for n, size in pairs):
            shape = ", ".join("any" if n is None else str(n) for n in wanted)
            raise _undrawn([name], sizes, f"returns the shape {list(cast.shape)}, not [{shape}]")
        return array_of(cast).copy()


def poison_like(array: Array) -> Array:
    if array.dtype == bool:
        return np.ones_like(array)
    return np.full(array.nbytes, POISON, np.uint8).view(array.dtype).reshape(array.shape)


def _undrawn(names: Sequence[str], sizes: Sizes, what: str) -> Undrawn:
    return Undrawn(f"draw for {', '.join(names)} {what}, given the lengths {dict(sizes)}")


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """So that a function which forgets `generator=` still makes the same each time."""
    state = torch.get_rng_state()
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.set_rng_state(state)
