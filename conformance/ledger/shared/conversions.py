"""Conditions and models for quantizing and dequantizing."""

from dataclasses import dataclass, replace

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import numpy_dtype
from conformance.ledger.model import changed_answer, tracked
from conformance.ledger.observed import Observed
from reference.numerics import Array, Bounded, Precision
from reference.numerics.grids import Grid, grid_of
from reference.shared.quantization import parameters, values_of


@dataclass(frozen=True)
class Conversion:
    """A case's inputs as reals that broadcast to each other."""

    input: Array
    scale: Array
    zero: Array
    format: str

    @staticmethod
    def of(case: Case) -> "Conversion":
        p, x, given = Precision.of(case.dtype), case.inputs["input"], case.inputs.get("zero_point")
        layout = case.attrs["axis"], case.attrs["block_size"]
        zero, scale = parameters(x.shape, tracked(case, p, "scale"), given, *layout)
        format = case.attrs["format"] or (x if given is None else given).dtype.name
        reals = p.real("zero_point", 0 if zero is None else values_of(zero))
        return Conversion(p.real("input", x), scale.value, reals, format)

    @property
    def grid(self) -> Grid:
        return grid_of(numpy_dtype(self.format))

    @property
    def quotient(self) -> Array:
        return self.input / self.scale


def codes_are(seen: Observed, among: list[str]) -> bool:
    """They have one of these formats."""
    return Conversion.of(seen.case).format in among


def quotient_between(seen: Observed, low: float = 0, high: float = np.inf) -> Array:
    """The size of `input / scale` is in this range, ends included."""
    size = np.abs(Conversion.of(seen.case).quotient)
    return (low <= size) & (size <= high)


def actual_is_the_other_end(seen: Observed) -> Array | bool:
    """The least code for a positive quotient, and the most for a negative one."""
    given = Conversion.of(seen.case)
    other = np.where(given.quotient > 0, given.grid.least, given.grid.most)
    return seen.compared is not None and seen.compared == other


@changed_answer
def adds_the_zero_point_first(case: Case, p: Precision, answer: Bounded) -> Bounded:
    """So a tie goes to the even code, and not to the even number of steps."""
    given = Conversion.of(case)
    tied = given.grid.nearest(given.quotient + given.zero)
    return with_codes(answer, tied, (given.quotient % 1 == 0.5) & (answer.bound == 0))


def with_codes(answer: Bounded, codes: Array, where: Array | bool = True) -> Bounded:
    """Exactly these. NaN becomes 0, as x86 converts it."""
    assert answer.ends
    codes = np.nan_to_num(codes)
    low, high = (np.where(where, codes, end) for end in answer.ends)
    value = np.where(where, codes, answer.value).astype(answer.value.dtype)
    return replace(answer, value=value, bound=np.where(where, 0, answer.bound), ends=(low, high))


@changed_answer
def clamps_to_the_dtype(case: Case, p: Precision, answer: Bounded) -> Bounded:
    """NaN becomes the largest number."""
    largest = p.storage.largest
    value = np.clip(np.nan_to_num(answer.value, nan=largest), -largest, largest)
    return Bounded(value, np.abs(value), np.where(value == answer.value, answer.bound, 0))
