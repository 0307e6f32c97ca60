"""A sound kernel, and the ways to put one fault into it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import ml_dtypes
import numpy as np

from benchmarks.kernel import Kernel

Step = Callable[..., Any]

FORMULA = "wrong formula"
ATTRIBUTE = "attribute or optional input"
BOUNDARY = "boundary or special value"
RANGE = "range of values"
PRECISION = "lost precision"
LENGTH = "length or index width"
SHAPE = "shape, rank or dtype"
MEMORY = "layout, buffers or state"


def _is_real(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "iub"


@dataclass(frozen=True)
class Base:
    """Runs `formula` in float32, or in float64 if the inputs are, and rounds its results.

    A formula takes its arguments as one namespace, which also has the `dtype` under test. Its
    keyword parameters are steps with sound defaults.
    """

    op: str
    formula: Step
    at_least: type = np.float32

    @np.errstate(all="ignore")
    def __call__(self, **given: Any) -> Any:
        dtype = next(iter(given.values())).dtype
        work = np.float64 if dtype == np.float64 else self.at_least
        wide = {name: v.astype(work) if _is_real(v) else v for name, v in given.items()}
        results = self.formula(SimpleNamespace(**wide, dtype=dtype))
        outputs = tuple(
            np.array(result, dtype if _is_real(result) else None, order="C")
            for result in (results if isinstance(results, tuple) else (results,))
        )
        return outputs if len(outputs) > 1 else outputs[0]

    def fault(self, name: str, kind: str, function: Step) -> Kernel:
        return Kernel(f"{self.op}: {name}", self.op, kind, np.errstate(all="ignore")(function))

    def step(self, name: str, kind: str, **steps: Step) -> Kernel:
        """Replaces a step of the formula."""
        return self.fault(name, kind, replace(self, formula=partial(self.formula, **steps)))

    def reads(self, name: str, kind: str, when: Step = lambda a: True, **changes: Any) -> Kernel:
        """Misreads an argument that is present: as a constant, or as a function of its value."""

        def misreading(**given: Any) -> Any:
            for key, new in changes.items() if when(SimpleNamespace(**given)) else ():
                if (old := given[key]) is not None:
                    value = new(old) if callable(new) else new
                    cast = isinstance(old, np.ndarray) and value is not None
                    given[key] = np.asarray(value).astype(old.dtype) if cast else value
            return self(**given)

        return self.fault(name, kind, misreading)

    def then(self, name: str, kind: str, change: Step, output: int = 0) -> Kernel:
        """Spoils a finished output. `change` also gets the caller's own arguments."""

        def spoiling(**given: Any) -> Any:
            results = self(**given)
            outputs = list(results) if isinstance(results, tuple) else [results]
            outputs[output] = change(outputs[output], SimpleNamespace(**given))
            return tuple(outputs)

        return self.fault(name, kind, spoiling)

    def assumes_contiguous(self, argument: str) -> Kernel:
        changes: dict[str, Any] = {argument: _in_memory_order}
        return self.reads(f"assumes {argument} is contiguous", MEMORY, **changes)

    def writes_over(self, argument: str, output: int = 0) -> Kernel:
        def in_place(y: Any, a: Any) -> Any:
            if (buffer := getattr(a, argument)).shape == y.shape:
                buffer[...] = y
            return y

        return self.then(f"writes over {argument}", MEMORY, in_place, output)

    def skips_tail(self, width: int, axis: int | None = None) -> Kernel:
        """Writes whole blocks only, though an output shorter than one block is handled."""

        def blocks(y: Any, a: Any) -> Any:
            out = np.zeros(y.shape, y.dtype)
            rows, source = (
                z.reshape(-1) if axis is None else z.swapaxes(0, axis) for z in (out, y)
            )
            stop = len(rows) // width * width or width
            rows[:stop] = source[:stop]
            return out

        where = "" if axis is None else f" on axis {axis}"
        return self.then(f"skips the tail after blocks of {width}{where}", LENGTH, blocks)

    def in_float32(self) -> Kernel:
        def narrow(a: Any) -> Any:
            return self.formula(
                SimpleNamespace(**{k: single(v) if _is_real(v) else v for k, v in vars(a).items()})
            )

        return self.fault("float32 inside float64", PRECISION, replace(self, formula=narrow))


def _in_memory_order(x: Any) -> Any:
    return x.ravel(order="K").reshape(x.shape)


def clamp(limit: float) -> Step:
    return lambda x: np.clip(x, -limit, limit)


def single(x: Any) -> Any:
    return np.asarray(x).astype(np.float32)


def through(dtype: Any) -> Step:
    return lambda x: np.asarray(x).astype(dtype).astype(np.asarray(x).dtype)


half, brain = through(np.float16), through(ml_dtypes.bfloat16)


def same(x: Any, *context: Any) -> Any:
    return x


def summed(terms: Any, a: Any, axis: Any = None) -> Any:
    return terms.sum(axis)


def summed_in_storage(terms: Any, a: Any, axis: Any = None) -> Any:
    """A running sum that is rounded to the dtype under test after every term."""
    if not terms.size:
        return terms.sum(axis)
    return np.take(np.cumsum(terms.astype(a.dtype), axis), -1, axis).astype(terms.dtype)


def logistic(x: Any) -> Any:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def times(weight: Any, x: Any) -> Any:
    """A product in which a zero weight adds 0, whatever it meets."""
    return np.where(weight == 0, 0, weight * x)
