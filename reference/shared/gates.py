"""The activations of a recurrent layer, as ONNX names them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from reference.numerics import Tracked, domain
from reference.numerics.arithmetic import add, divide, multiply, subtract
from reference.numerics.functions import FUNCTIONS, exp, sigmoid
from reference.numerics.selections import compare, maximum, minimum, where
from reference.shared.activations import clipped, or_closed, soft_positive_part

Gate: TypeAlias = Callable[[Tracked], Tracked]


def _beside_one(found: Tracked) -> Tracked:
    """Recurrent kernels take sigmoid and tanh from one polynomial, or each from the other. So the 4 ULP
    that a function may be off are those of 1, however small its result.
    """
    return found.within(8 * found.p.u_acc, 1 / 4)


def _sigmoid(x: Tracked) -> Tracked:
    found = sigmoid(x)
    return found if x.p.values_only else _beside_one(or_closed(found, x))


def _tanh(x: Tracked) -> Tracked:
    return _beside_one(FUNCTIONS["tanh"](x))


def _affine(x: Tracked, alpha: float, beta: float) -> Tracked:
    return add(multiply(x, alpha), beta)


def _thresholded(x: Tracked, alpha: float) -> Tracked:
    """ONNX lets alpha itself through in a recurrent node, and not in the node of that name."""
    return where(compare(np.less, x.within(x.p.u * x.size), alpha), Tracked.exact(x.p, 0), x)


def _by_sign(x: Tracked, below: Tracked) -> Tracked:
    return where(compare(np.less, x, 0), below, x)


# Each with the default of its alpha and of its beta, if it takes them. NaN stands for no default.
_KINDS: dict[str, tuple[Callable[..., Tracked], tuple[float, ...]]] = {
    "sigmoid": (_sigmoid, ()),
    "tanh": (_tanh, ()),
    "relu": (lambda x: maximum(x, 0), ()),
    "softsign": (lambda x: divide(x, add(abs(x), 1)), ()),
    "softplus": (lambda x: _beside_one(soft_positive_part(x)), ()),
    "leakyrelu": (lambda x, a: _by_sign(x, multiply(minimum(x, 0), a)), (0.01,)),
    "elu": (lambda x, a: _by_sign(x, multiply(subtract(exp(minimum(x, 0)), 1), a)), (1.0,)),
    "thresholdedrelu": (_thresholded, (1.0,)),
    "hardsigmoid": (lambda x, a, b: clipped(_affine(x, a, b), 0, 1), (0.2, 0.5)),
    "affine": (_affine, (np.nan, np.nan)),
    "scaledtanh": (lambda x, a, b: multiply(_tanh(multiply(x, b)), a), (np.nan, np.nan)),
}


@dataclass(frozen=True)
class Activation:
    """`parameters` are its alpha and its beta, as far as it takes them."""

    name: str
    parameters: tuple[float, ...] = ()
    clip: float | None = None

    def __call__(self, x: Tracked) -> Tracked:
        x = x if self.clip is None else clipped(x, -self.clip, self.clip)
        return _KINDS[self.name][0](x, *self.parameters)


def activations_of(
    names: Sequence[str | Gate], alphas: Sequence[float], betas: Sequence[float], clip: float | None
) -> list[Gate]:
    """A function in place of a name is taken as it is, for the model of a faulty kernel."""
    if clip is not None:
        domain.require(domain.number("clip", clip) > 0, f"clip must be positive, not {clip}")
    kinds = [domain.one_of("activations", x.lower(), *_KINDS) for x in names if isinstance(x, str)]
    taken = [list(_dealt("alphas", alphas, kinds, 0)), list(_dealt("betas", betas, kinds, 1))]
    named = (
        Activation(kind, tuple(pair[: len(_KINDS[kind][1])]), clip)
        for kind, *pair in zip(kinds, *taken, strict=True)
    )
    return [next(named) if isinstance(each, str) else each for each in names]


def with_the_cell_unclipped(gates: Sequence[Gate]) -> tuple[Gate, ...]:
    """An LSTM's activations, of which each third takes the cell state."""
    return tuple(
        replace(gate, clip=None) if at % 3 == 2 and isinstance(gate, Activation) else gate
        for at, gate in enumerate(gates)
    )


def _dealt(name: str, given: Sequence[float], kinds: Sequence[str], place: int) -> Iterator[float]:
    """The values go in order to the activations that take one. Some files have one for every
    activation instead, which is taken only where it comes to the same.
    """
    left = [domain.number(name, each) for each in domain.listed(given)]
    takers = [at for at, kind in enumerate(kinds) if len(_KINDS[kind][1]) > place]
    domain.require(
        len(left) <= len(takers) or takers == list(range(len(takers))),
        f"{name} has {len(left)} values, but only {len(takers)} of the activations take one",
    )
    for at, kind in enumerate(kinds):
        value = 0.0 if at not in takers else left.pop(0) if left else _KINDS[kind][1][place]
        domain.require(not np.isnan(value), f"{name} must have a value for {kind}")
        yield value
