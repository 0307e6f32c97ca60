"""The arithmetic that a formula can be run in. A formula and an arithmetic make a kernel."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.honest import orders
from benchmarks.kernel import Kernel
from conformance.core.dtypes import is_float
from reference.numerics import Array

Formula = Callable[..., Any]  # Takes an `Arithmetic`, then the op's inputs and attributes.


@dataclass(frozen=True)
class Arithmetic:
    """Inputs are widened to at least `bits`. Sums are taken in at least float32."""

    name: str
    kind: str
    bits: int = 32
    order: Callable[[Array], Array] = orders.numpy_sum
    divides_first: bool = False
    flushes: bool = False
    rounds_attributes: bool = False

    def sum(self, terms: Array, axis: int | None = None, keepdims: bool = False) -> Array:
        terms = at_least(32, terms)
        last = terms.reshape(-1) if axis is None else np.moveaxis(terms, axis, -1)
        total = np.asarray(self.order(last) if last.size else last.sum(axis=-1))
        return np.expand_dims(total, axis) if keepdims and axis is not None else total

    def mean(self, terms: Array, divisor: Any, axis: int | None = None) -> Array:
        terms = at_least(32, terms)
        divisor = np.asarray(divisor).astype(terms.dtype)
        if self.divides_first and terms.size and divisor != 0:
            return self.sum(terms * (1 / divisor), axis)
        return self.sum(terms, axis) / divisor

    def reduced(self, terms: Array, reduction: str) -> Array:
        if reduction == "none":
            return terms
        return self.mean(terms, divisor(np.shape(terms), reduction))

    def run(self, formula: Formula, /, **arguments: Any) -> Any:
        arrays = [given for given in arguments.values() if isinstance(given, np.ndarray)]
        dtype = next((array.dtype for array in arrays if is_float(array.dtype)), None)
        with np.errstate(all="ignore"):
            found = formula(self, **{k: self._loaded(v, dtype) for k, v in arguments.items()})
            if isinstance(found, tuple):
                return tuple(self._stored(output, dtype) for output in found)
            return self._stored(found, dtype)

    def _loaded(self, given: Any, dtype: np.dtype[Any] | None) -> Any:
        if isinstance(given, float) and self.rounds_attributes and dtype != np.float64:
            return float(np.float32(given))
        if isinstance(given, np.ndarray) and is_float(given.dtype):
            return at_least(self.bits, self._flushed(given))
        return given

    def _stored(self, output: Any, dtype: np.dtype[Any] | None) -> Array:
        array = np.asarray(output)
        return self._flushed(array.astype(dtype)) if is_float(array.dtype) else array

    def _flushed(self, values: Array) -> Array:
        if not self.flushes or values.dtype == np.float16:
            return values
        wide = at_least(32, values)
        subnormal = np.abs(wide) < np.finfo(wide.dtype).smallest_normal
        return np.where(subnormal, wide * 0, wide).astype(values.dtype)


WIDE = Arithmetic("float64", "wider intermediates", bits=64)
PLAIN = Arithmetic("float32", "16 bits in float32")
NATIVE = Arithmetic("native", "arithmetic in the dtype", bits=16, order=orders.pairwise)
SEQUENTIAL = Arithmetic("sequential", "order of summation", order=orders.sequential)
BACKWARDS = Arithmetic("backwards", "order of summation", order=orders.backwards)
LANES = Arithmetic("16-lanes", "order of summation", order=partial(orders.lanes, width=16))
KAHAN = Arithmetic("kahan", "order of summation", order=orders.kahan)
DIVIDE_FIRST = Arithmetic(
    "divide-first", "order of summation", order=orders.sequential, divides_first=True
)
FLUSHED = Arithmetic(
    "flushed", "flushed subnormals", order=partial(orders.lanes, width=8), flushes=True
)
ROUNDED = Arithmetic("float32-attributes", "rounded attributes", rounds_attributes=True)


def kernels(op: str, **formulas: tuple[Formula, *tuple[Arithmetic, ...]]) -> list[Kernel]:
    """A kernel for each named formula in each arithmetic that follows it."""
    return [
        Kernel(f"{op}/{name}/{arithmetic.name}", op, arithmetic.kind, partial(arithmetic.run, form))
        for name, (form, *arithmetics) in formulas.items()
        for arithmetic in arithmetics
    ]


def at_least(bits: int, values: Array) -> Array:
    values = np.asarray(values)
    return values if 8 * values.itemsize >= bits else values.astype(f"float{bits}")


def divisor(shape: tuple[int, ...], reduction: str) -> int:
    """What PyTorch's `reduction` divides a sum by."""
    return {"mean": math.prod(shape), "batchmean": math.prod(shape[:1])}.get(reduction, 1)
