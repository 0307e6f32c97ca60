from collections.abc import Sequence

from numpy.typing import ArrayLike

from reference.numerics import Definition, Precision, Tracked, Values
from reference.numerics.arithmetic import add
from reference.numerics.recurrence import Parts, Recurrence, Weights
from reference.shared.gates import Gate, activations_of
from reference.shared.recurrent import layer_of, projected


@Definition
def rnn(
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
    activations: Sequence[str] = ("tanh",),
    alphas: Sequence[float] = (),
    betas: Sequence[float] = (),
    clip: float | None = None,
    sequence: bool = True,
) -> tuple[Tracked, ...]:
    """One plain recurrent layer, as ONNX has it: each step takes
    `h ← f(x·weightᵀ + h·recurrenceᵀ + bias)`. It gives h at every step unless `sequence` is off, and
    the last h.

    Domain: that of `lstm`, with H in place of 4H and 2H in place of 8H.

    Bound: as for `lstm`.
    """
    initial = {"initial_h": initial_h}
    layer = layer_of(
        p, 1, input, weight, recurrence, bias, lengths, initial, direction, batch_first
    )
    return layer.outputs(_cell, activations_of(activations, alphas, betas, clip), 1, sequence)


def _cell(weights: Weights, gates: Sequence[Gate]) -> Recurrence:
    def step(fed: Parts, state: Parts, weights: Weights) -> Parts:
        return [gates[0](add(fed[0], projected(state[0], weights, "state")))]

    return Recurrence(lambda x, weights: [projected(x, weights, "input")], step, weights)
