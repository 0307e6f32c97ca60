import numpy as np
from numpy.typing import ArrayLike

from reference.answers import Bounded
from reference.definition import Definition
from reference.precision import Precision


@Definition
def ones_like(p: Precision, input: ArrayLike) -> Bounded:
    """Ones in the input's shape and dtype, whatever its values.

    Domain: any input.

    Bound: exact.
    """
    return Bounded.exact(np.ones_like(p.real("input", input)))
