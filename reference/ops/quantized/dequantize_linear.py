from numpy.typing import ArrayLike

from reference.numerics import Bounded, Definition, Precision, Tracked, Values, domain, read
from reference.shared.quantization import Quantized, as_codes, dequantized, parameters, values_of


@Definition
def dequantize_linear(
    p: Precision,
    input: ArrayLike | Bounded,
    scale: Values,
    zero_point: ArrayLike | Bounded | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
) -> Tracked:
    """`(input − zero_point)·scale`.

    Domain: input holds codes: integers of up to 32 bits, or reals of up to 8. zero_point has their
    dtype. It and the scale are laid out as for `quantize_linear`.

    Bound: the difference is exact. It may be rounded to the dtype, and the product is.
    """
    codes = as_codes("input", input)
    zero = None if zero_point is None else as_codes("zero_point", zero_point)
    given = values_of(codes)
    is_alike = zero is None or values_of(zero).dtype == given.dtype
    domain.require(is_alike, f"zero_point must be {given.dtype}, as input is")
    laid_out = parameters(given.shape, read(p, "scale", scale), zero, axis, block_size)
    return dequantized(p, Quantized(codes, *laid_out))
