import numpy as np
from tvm import te

from conformance.forms.te._expressions import Expr, Tensor, elementwise, number


def quantized_sigmoid(
    input: Tensor, *, scale: float, zero_point: int, output_scale: float, output_zero_point: int
) -> Tensor:
    ends = np.iinfo(str(input.dtype))

    def code(*index: Expr) -> Expr:
        x = (input(*index).astype("int32") - zero_point).astype("float32")
        steps = te.sigmoid(x * number(scale, x)) / number(output_scale, x)
        result = te.nearbyint(steps) + number(output_zero_point, x)
        return te.max(te.min(result, number(ends.max, x)), number(ends.min, x))

    return elementwise(input, code)
