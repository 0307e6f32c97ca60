from tvm import te, tirx, topi

from conformance.forms.te._expressions import Expr, Tensor, elementwise, number, wide


def sigmoid(input: Tensor) -> Tensor:
    return topi.sigmoid(input)


def exp(input: Tensor) -> Tensor:
    return topi.exp(input)


def neg(input: Tensor) -> Tensor:
    return topi.negative(input)


def relu(input: Tensor) -> Tensor:
    return topi.nn.relu(input)


def ones_like(input: Tensor) -> Tensor:
    return topi.full_like(input, 1.0)


def exp_grad(grad_output: Tensor, input: Tensor) -> Tensor:
    return elementwise(input, lambda *index: wide(grad_output, index) * te.exp(wide(input, index)))


def relu_grad(grad_output: Tensor, input: Tensor) -> Tensor:
    def element(*index: Expr) -> Expr:
        g, x = wide(grad_output, index), wide(input, index)
        return tirx.Select(x > number(0, x), g, number(0, g))

    return elementwise(input, element)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    # TOPI needs 1-D slopes and a channel axis, which an input of fewer than two axes lacks.
    slopes = weight if weight.shape else topi.expand_dims(weight, 0)
    if len(input.shape) >= 2:
        return topi.nn.prelu(input, slopes, axis=1)
    one_channel = te.compute((1, *input.shape), lambda *index: input(*index[1:]))
    result = topi.nn.prelu(one_channel, slopes, axis=0)
    return te.compute(input.shape, lambda *index: result(0, *index))
