from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared import tame_softmax
from reference.shared.rows import over_classes


@Definition
def softmax(p: Precision, input: Values, *, dim: int | None = None) -> Tracked:
    """`eˣ/Σeˣ` along `dim`. Without one, PyTorch takes axis 0 of a 1-D or 3-D input, and else axis
    1.

    Domain: any input. A logit of −inf masks its class, and a row that is masked throughout gives
    NaN. So does one that holds +inf, where any result conforms.

    Bound: relative, in float32 or wider. The largest logit is subtracted first, at once or online,
    or the result is `exp(x − logsumexp)`. An exponential that is not shifted overflows, and does
    not conform.

    Conventions: below opset 13, ONNX's Softmax takes its axis and all later ones as one.
    """
    return over_classes(tame_softmax.softmax, p, input, dim)
