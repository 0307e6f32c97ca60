import functools
from collections.abc import Sequence

from numpy.typing import ArrayLike

from reference.numerics import Definition, Precision, Tracked, Values, domain
from reference.numerics.arithmetic import add, multiply
from reference.numerics.recurrence import Parts, Recurrence, Weights
from reference.shared.gates import Gate, activations_of
from reference.shared.recurrent import layer_of, parted, projected


@Definition
def gru(
    p: Precision,
    input: Values,
    weight: Values,
    recurrence: Values,
    bias: Values | None = None,
    lengths: ArrayLike | None = None,
    initial_h: Values | None = None,
    *,
    direction: str = "forward",
    batch_first: bool = False,
    activations: Sequence[str] = ("sigmoid", "tanh"),
    alphas: Sequence[float] = (),
    betas: Sequence[float] = (),
    clip: float | None = None,
    linear_before_reset: bool = False,
    sequence: bool = True,
) -> tuple[Tracked, ...]:
    """One layer of gated recurrent units, as ONNX has it. The weights' three parts are the update
    gate z, the reset gate r and the candidate n, and each step takes `h ← (1 − z)·n + z·h`. The gates
    take the first activation, and n the second. r multiplies h before n's product, or with
    `linear_before_reset` that product and its bias. It gives h at every step unless `sequence` is
    off, and the last h.

    Domain: that of `lstm`, with 3H in place of 4H and 6H in place of 8H.

    Bound: as for `lstm`. `n + z·(h − n)` is accepted too.

    Conventions: PyTorch orders the parts r, z, n, and always has `linear_before_reset`.
    """
    initial = {"initial_h": initial_h}
    layer = layer_of(
        p, 3, input, weight, recurrence, bias, lengths, initial, direction, batch_first
    )
    resets_late = domain.flag("linear_before_reset", linear_before_reset)
    cell = functools.partial(_cell, resets_late=resets_late)
    return layer.outputs(cell, activations_of(activations, alphas, betas, clip), 2, sequence)


def _cell(weights: Weights, gates: Sequence[Gate], resets_late: bool) -> Recurrence:
    gate, candidate = gates
    width = weights["state"].shape[-1]
    of_gates, of_candidate = slice(2 * width), slice(2 * width, None)

    def feed(x: Tracked, weights: Weights) -> Parts:
        return [projected(x, weights, "input", rows) for rows in (of_gates, of_candidate)]

    def step(fed: Parts, state: Parts, weights: Weights) -> Parts:
        (h,) = state
        z, r = parted(gate(add(fed[0], projected(h, weights, "state", of_gates))), 2)
        if resets_late:
            recalled = multiply(r, projected(h, weights, "state", of_candidate))
        else:
            recalled = projected(multiply(r, h), weights, "state", of_candidate)
        n = candidate(add(fed[1], recalled))
        found = add(multiply(add(-z, 1), n), multiply(z, h))
        # As `n + z·(h − n)`, it rounds n's share even where z is 1.
        return [found if h.p.values_only else found.within(2 * h.p.u * z.size * n.size)]

    return Recurrence(feed, step, weights)
