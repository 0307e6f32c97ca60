from numpy.random import Generator

import reference
from conformance.inputs import regimes
from conformance.inputs.regimes import Regime
from conformance.inputs.unary import around
from conformance.ops import forms_in
from conformance.ops.elementwise import unary_op
from reference.numerics import Array, Format


def _seams(rng: Generator, n: int, form: Format) -> Array:
    """Where a kernel is likely to change from one approximation to the next."""
    return around(rng, n, form, [8, 8, 3.75, 7.75, 15, 20, 25])


def _middle(rng: Generator, n: int, form: Format) -> Array:
    """Where neither the power series nor the asymptotic one converges fast."""
    return rng.uniform(-40, 40, n)


_OWN = (Regime("exact boundaries", _seams), Regime("ordinary values", _middle))

OP = unary_op(
    reference.bessel_i1e,
    (*regimes.EVERYTHING, *_OWN, *_OWN),
    forms_in("elementwise", "pytorch", "te"),
)
