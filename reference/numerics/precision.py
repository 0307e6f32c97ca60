"""What a kernel that works in one dtype may lose: rounding, underflow and range."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reference.numerics.quick import some

Array: TypeAlias = NDArray[Any]

_BITS: dict[type, int] = {work: np.finfo(work).nmant for work in (np.float64, np.longdouble)}
_LARGEST_EXPONENT = {work: 0.6 * float(np.log(np.finfo(work).max)) for work in _BITS}
_HAS_LONG_DOUBLE = _BITS[np.longdouble] > 52


@dataclass(frozen=True)
class Format:
    """A binary floating-point format."""

    digits: int
    smallest_normal: float
    largest: float
    may_flush: bool = True

    @cached_property
    def u(self) -> float:
        """The unit roundoff: the largest relative error of one rounding."""
        return 2.0**-self.digits

    @cached_property
    def tiny(self) -> float:
        """The largest absolute error of one underflow."""
        return self.smallest_normal * (1.0 if self.may_flush else 2 * self.u)

    def holds(self, values: Array) -> Array:
        """Where a value is exactly a number of this format that cannot be flushed."""
        digits = np.ldexp(np.frexp(values)[0], self.digits)
        size = np.abs(values)
        in_range = (size >= self.smallest_normal) & (size <= self.largest)
        return (values == 0) | (in_range & (digits == np.rint(digits)))


FORMATS = {
    "float16": Format(11, 2.0**-14, 65504.0, may_flush=False),
    "bfloat16": Format(8, 2.0**-126, (2 - 2.0**-7) * 2.0**127),
    "float32": Format(24, 2.0**-126, (2 - 2.0**-23) * 2.0**127),
    "float64": Format(53, 2.0**-1022, float(np.finfo(np.float64).max)),
}
TF32 = Format(11, 2.0**-126, FORMATS["float32"].largest)
# What a kernel may declare: that its float32 products round their operands to TF32, and that a 16-bit op
# takes all its steps in float32. Without the latter, each elementwise step may be rounded to the dtype.
# The others are shortcuts of GPU libraries, which `shortcuts` prices.
DECLARATIONS = ("tf32", "float32-steps", "split-k", "float16-accumulation", "fast-convolution")


@dataclass(frozen=True)
class Precision:
    """The formats of a conforming kernel, and the wider type that the reference works in.

    `declared` lists some of `DECLARATIONS`, with commas. With `values_only`, no error is worked out.
    With `likely`, a sum counts what honest rounding gives in place of its worst case. `long_sums`
    gathers the lengths for which those differ.
    The model of a faulty kernel may take the `inner` steps of a named op in another format than the
    accumulator's, and may have an `adder`: from tracked terms and a divisor, their running sums.
    Its `integer_kernel` gives the error of a `product` or a `convolution` of codes.
    `operand_error` is the relative error that the operands of a matrix product have between them.
    """

    storage: Format
    accumulator: Format
    work: type[np.floating[Any]]
    declared: str = ""
    values_only: bool = False
    likely: bool = False
    long_sums: list[int] = field(default_factory=list, compare=False)
    inner: Format | None = None
    adder: Callable[[Any, Any], Any] | None = None
    integer_kernel: Any = None
    operand_error: float = 0
    u: float = field(init=False)
    u_acc: float = field(init=False)

    @staticmethod
    def of(dtype: str, declared: str = "") -> "Precision":
        """Integer dtypes are quantized codes, whose kernels compute in float32."""
        if dtype == "float64":
            return Precision(FORMATS[dtype], FORMATS[dtype], np.longdouble, declared)
        storage = FORMATS.get(dtype, FORMATS["float32"])
        return Precision(storage, FORMATS["float32"], np.float64, declared)

    def for_dtype(self, dtype: str) -> "Precision":
        """That of another tensor of the same formula or graph."""
        found = Precision.of(dtype, self.declared)
        return replace(found, values_only=self.values_only, integer_kernel=self.integer_kernel)

    def __post_init__(self) -> None:
        """A reference that works in no more digits errs as much as what it judges."""
        for name, form in (("u", self.storage), ("u_acc", self.accumulator)):
            object.__setattr__(self, name, form.u * (2 if form.digits > _BITS[self.work] else 1))

    @property
    def tiny(self) -> float:
        return self.storage.tiny

    @property
    def flush(self) -> float:
        """Inputs below this may be read as zero."""
        return self.storage.smallest_normal if self.storage.may_flush else 0.0

    def error(self, roundings: int, functions: int = 0) -> float:
        """The relative error k·u of a chain of roundings and elementary functions.

        A function (exp, log, log1p) may be 4 ULP = 8u off, as vectorised libraries document. In 16
        bits it is evaluated in float32, so it may be one ULP of the result off and little more.
        """
        return (roundings + 2 * functions) * self.u + 6 * functions * self.u_acc

    def real(self, name: str, values: ArrayLike) -> Array:
        """An input, widened without rounding."""
        array = np.asarray(values)
        if array.dtype.kind not in "fiub" and array.dtype.name != "bfloat16":
            raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
        return (array if array.dtype.kind == "f" else array.astype(np.float64)).astype(self.work)

    def exp(self, exponent: Array) -> Array:
        """eˣ, kept finite for finite x so that an overflow is not taken for an infinite input."""
        cap = _LARGEST_EXPONENT[self.work] if _HAS_LONG_DOUBLE else np.inf
        return np.exp(np.where(exponent == np.inf, exponent, np.minimum(exponent, cap)))

    def overflows(self, *terms: Array) -> Array:
        """Where one of these finite intermediate values can round past the largest number."""
        limit = self.storage.largest * (1 - 8 * self.u)
        found = np.asarray(False)
        for term in terms:
            size = np.abs(term)
            if some(large := size > limit):
                large = large & (size < np.inf)
            found = found | large
        return found

    def readings(self, attribute: float) -> tuple[float, ...]:
        """The values that a kernel may take a real attribute for: exact, or rounded to float32."""
        if self.accumulator.digits > 24:
            return (attribute,)
        return tuple(dict.fromkeys((attribute, float(np.float32(attribute)))))
