import numpy as np
from numpy.typing import ArrayLike

from reference.bounds import Bounded, Definition, Precision


@Definition
def ones_like(p: Precision, input: ArrayLike) -> Bounded:
    """Ones in the input's shape and dtype, whatever its values.

    Domain: any input.

    Bound: exact.
    """
    return Bounded.exact(np.ones_like(p.real("input", input)))
