from reference.numerics import Definition, Precision, Tracked, Values, read
from reference.shared.activations import logistic


@Definition
def sigmoid(p: Precision, input: Values) -> Tracked:
    """`1 / (1 + e⁻ˣ)`.

    Domain: any input.

    Bound: relative, so a small sigmoid must keep its digits. The accepted formulas are the one
    above and the two-branch form, which is `eˣ / (1 + eˣ)` for negative x. They take one function
    and three roundings: the sum, a reciprocal and a product. The exponent adds `2|x|·u_acc`, damped
    by `1 − sigmoid(x)`. Where e⁻ˣ overflows the dtype, 0 conforms too.
    """
    return logistic(read(p, "input", input))
