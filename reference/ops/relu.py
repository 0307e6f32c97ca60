import numpy as np
from numpy.typing import ArrayLike

from reference.answers import Bounded
from reference.definition import Definition
from reference.precision import Precision


@Definition
def relu(p: Precision, input: ArrayLike) -> Bounded:
    """`max(x, 0)`. NaN propagates.

    Domain: any input.

    Bound: exact. The sign of a zero is not judged.
    """
    return Bounded.exact(np.maximum(p.real("input", input), 0))
