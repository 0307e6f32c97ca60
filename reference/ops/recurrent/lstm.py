import functools
from collections.abc import Sequence

from numpy.typing import ArrayLike

from reference.numerics import Definition, Precision, Tracked, Values, domain
from reference.numerics.arithmetic import add, multiply
from reference.numerics.recurrence import Parts, Recurrence, Weights
from reference.shared.gates import Gate, activations_of
from reference.shared.recurrent import layer_of, parted, projected


@Definition
def lstm(
    p: Precision,
    input: Values,
    weight: Values,
    recurrence: Values,
    bias: Values | None = None,
    lengths: ArrayLike | None = None,
    initial_h: Values | None = None,
    initial_c: Values | None = None,
    peepholes: Values | None = None,
    *,
    direction: str = "forward",
    batch_first: bool = False,
    activations: Sequence[str] = ("sigmoid", "tanh", "tanh"),
    alphas: Sequence[float] = (),
    betas: Sequence[float] = (),
    clip: float | None = None,
    input_forget: bool = False,
    sequence: bool = True,
) -> tuple[Tracked, ...]:
    """One layer of long short-term memory, as ONNX has it. With the activations f, g and k, and the
    four parts of `x·weightᵀ + h·recurrenceᵀ + bias` in the order i, o, f, c, each step takes
    `c ← f(f)·c + f(i)·g(c̃)` and `h ← f(o)·k(c)`. It gives h at every step unless `sequence` is off,
    then the last h and the last c.

    `peepholes` add a multiple of the old c to i and f, and of the new c to o. With `input_forget`,
    the forget gate is 1 less the input gate. `clip` limits what each activation is given, k too,
    but not the c that is kept. `alphas` and `betas` go in order to the activations that take one.
    Past a sequence's length h is 0, and the reverse direction starts from that length.

    Domain: for D directions, input is `(T, N, I)`, weight `(D, 4H, I)`, recurrence `(D, 4H, H)`, bias
    `(D, 8H)`, peepholes `(D, 3H)`, each state `(D, N, H)`, and the first result `(T, D, N, H)`.
    `batch_first` moves N to the front of each. lengths lie in [0, T]. The activations are ONNX's
    eleven, for each direction or once for both.

    Bound: each step's own error is derived, and how those errors travel is measured by shaking the
    states. Sigmoid, tanh and softplus may be 4 ULP of 1 off, in float32 or wider. Once a
    sequence's errors near its size, as in chaos, its later steps are not judged. An empty sequence
    ends in 0, or in its initial state.

    Conventions: PyTorch orders the parts i, f, c, o. onnxruntime and OpenVINO do not clip what k is
    given.
    """
    initial = {"initial_h": initial_h, "initial_c": initial_c}
    layer = layer_of(
        p, 4, input, weight, recurrence, bias, lengths, initial, direction, batch_first, peepholes
    )
    cell = functools.partial(cell_of, is_coupled=domain.flag("input_forget", input_forget))
    return layer.outputs(cell, activations_of(activations, alphas, betas, clip), 3, sequence)


def cell_of(weights: Weights, gates: Sequence[Gate], is_coupled: bool) -> Recurrence:
    gate, candidate, squash = gates

    def step(fed: Parts, state: Parts, weights: Weights) -> Parts:
        def opened(x: Tracked, peephole: int, c: Tracked) -> Tracked:
            if "peepholes" not in weights:
                return gate(x)
            return gate(add(x, multiply(c, parted(weights["peepholes"], 3)[peephole])))

        h, c = state
        i, o, f, new = parted(add(fed[0], projected(h, weights, "state")), 4)
        i = opened(i, 0, c)
        f = add(-i, 1) if is_coupled else opened(f, 2, c)
        c = add(multiply(f, c), multiply(i, candidate(new)))
        return multiply(opened(o, 1, c), squash(c)), c

    return Recurrence(lambda x, weights: [projected(x, weights, "input")], step, weights)
