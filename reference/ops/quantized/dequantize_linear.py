import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, Definition, Precision, Tracked, Values, domain, read
from reference.numerics.grids import in_format
from reference.shared.quantization import (
    Codes,
    Quantized,
    as_codes,
    dequantized,
    parameters,
    values_of,
)


@Definition
def dequantize_linear(
    p: Precision,
    input: ArrayLike | Bounded,
    scale: Values,
    zero_point: ArrayLike | Bounded | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    format: str = "",
) -> Tracked:
    """`(input − zero_point)·scale`.

    Domain: input holds codes: integers of up to 32 bits, or reals of up to 8. zero_point has their
    dtype. It and the scale are laid out, and a `format` is held, as for `quantize_linear`.

    Bound: the difference is exact. It may be rounded to the dtype, and the product is.
    """
    codes = _codes("input", input, format)
    zero = None if zero_point is None else _codes("zero_point", zero_point, format)
    given = values_of(codes)
    is_alike = zero is None or values_of(zero).dtype == given.dtype
    domain.require(is_alike, f"zero_point must be {given.dtype}, as input is")
    laid_out = parameters(given.shape, read(p, "scale", scale), zero, axis, block_size)
    return dequantized(p, Quantized(codes, *laid_out))


def _codes(name: str, values: ArrayLike | Bounded, format: str) -> Codes:
    return as_codes(name, in_format(name, np.asarray(values), format) if format else values)
