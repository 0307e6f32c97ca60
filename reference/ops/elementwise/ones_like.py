import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Definition, Precision, Tracked


@Definition
def ones_like(p: Precision, input: ArrayLike) -> Tracked:
    """Ones in the input's shape and dtype, whatever its values.

    Domain: any input.

    Bound: exact.
    """
    return Tracked.exact(p, np.ones_like(p.real("input", input)))
