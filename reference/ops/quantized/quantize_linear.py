from numpy.typing import ArrayLike

from reference.numerics import Bounded, Definition, Precision, Values, domain, read
from reference.numerics.grids import in_format
from reference.shared.quantization import as_codes, parameters, quantized, values_of


@Definition
def quantize_linear(
    p: Precision,
    input: Values,
    scale: Values,
    zero_point: ArrayLike,
    *,
    axis: int = 1,
    block_size: int = 0,
    saturate: bool = True,
    format: str = "",
) -> Bounded:
    """`round(input / scale) + zero_point`, as a code of the zero point's dtype. A tie goes to even, and
    the result saturates. Codes that are reals, such as float8, are the nearest to `input / scale +
    zero_point`; without `saturate` they are NaN or inf past their range, where they can be.

    Domain: scale is finite and not 0. It is one number, one for each place along `axis`, or has the
    input's shape with one entry for each `block_size` places along `axis`. zero_point has its shape.
    With a `format` such as int4 or float8_e4m3fn, a wider dtype holds the codes: for reals, float32.

    Bound: the exact code, or any that the error of `div` gives, so near a tie two codes are right.
    A kernel may add the zero point in float32 before it rounds. Where the scale is a power of two a
    tie is exact, and must go to even. NaN may give any code of a format that lacks it.
    """
    held = in_format("zero_point", zero_point, format) if format else zero_point
    x, zero = read(p, "input", input), as_codes("zero_point", held)
    points, steps = parameters(x.shape, read(p, "scale", scale), zero, axis, block_size)
    assert points is not None
    return quantized(p, x, steps, values_of(points), domain.flag("saturate", saturate))
