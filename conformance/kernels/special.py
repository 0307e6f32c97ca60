"""Inputs that aim at one fault each: a swallowed NaN or infinity, and a mask of −1e4."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from torch.overrides import TorchFunctionMode

from conformance.core.case import Case
from conformance.core.dtypes import is_float, rounded, widened
from conformance.frontends.aten.tensors import array_of, tensors_in
from conformance.kernels.trials import Trial, Trials
from reference.numerics import Array

NAN, INFINITY, SCORES = "one NaN", "one +inf", "scores below -10,000"
_MOST_INPUTS = 6
# How far below 0 the score of the first key lies, and that of those after it but the last. Each
# row then has one sure winner, so that the bound stays sharp though 16 bits hardly hold the scores.
_FIRST, _OTHERS = 11_000, 14_500
_WEIGHING = (
    "softmax",
    "attention",
    "exp",
)  # In the names of the functions that make scores matter.


def tried(trials: Trials, base: Case) -> Iterator[tuple[str, Trial]]:
    """Each with its kind. They differ from `base`, which is plain and was judged, in a few values."""
    options, rng = trials.options, np.random.default_rng(trials.options.seed)
    generated = trials.generated(base).items()
    names = [name for name, array in generated if is_float(array.dtype) and array.size][
        :_MOST_INPUTS
    ]
    for name in () if options.finite else names:
        size = base.inputs[name].size
        inner = int(rng.integers(size // 2, size))
        for kind, value, at in ((NAN, np.nan, inner), (NAN, np.nan, -1), (INFINITY, np.inf, inner)):
            yield kind, trials.run(_with_one(base, name, at, value))
    for choices in _low_scores(base, names) if _weighs(trials, base) else ():
        # The rows that have no sure winner get no bound, though nothing overflows.
        for case in filter(lambda case: _is_finite(trials, case), choices):
            yield SCORES, trials.run(case, even_undefined=True)
            break


def _with_one(base: Case, name: str, at: int, value: float) -> Case:
    values = widened(base.inputs[name]).copy()
    values.flat[at] = value
    return _with(base, {name: values})


def _with(base: Case, values: dict[str, Array]) -> Case:
    return base.with_inputs(**{k: rounded(v, base.inputs[k].dtype.name) for k, v in values.items()})


def _low_scores(base: Case, names: list[str]) -> Iterator[Iterator[Case]]:
    """Any input may be the keys, or the scores themselves, and a mask may hide either end."""
    values = {name: widened(base.inputs[name]) for name in names if base.inputs[name].ndim}
    for name, array in values.items():
        alike = {k: v for k, v in values.items() if v.ndim > 1 and v.shape[-1] == array.shape[-1]}
        for way in (1, -1):
            if name in alike and len(alike) > 1:
                yield (_with(base, each) for each in _opposed(alike, name, way))
            if name == names[0]:
                depth = _depths(array.shape, [array.ndim - 1], way)
                yield (_with(base, {name: array - gain * depth}) for gain in (16, 4, 1))
    # For queries and keys that share a tensor, or that the formula projects.
    yield (_with(base, {k: gain * v for k, v in values.items()}) for gain in (100, 70))


def _opposed(values: dict[str, Array], keys: str, way: int) -> Iterator[dict[str, Array]]:
    """The first feature is large, and of the other sign in the keys. The choices fall in size, since
    neither the scale of the scores is known, nor whether the dtype holds them before it.
    """
    *shape, width = values[keys].shape
    every, longest = (
        _depths(shape, range(len(shape)), way),
        _depths(shape, [shape.index(max(shape))], way),
    )
    root, centred = (
        math.sqrt(width),
        longest - _OTHERS / 2,
    )  # A mask that is added needs only the gap.
    for gain, depths in (
        (3 * root, every),
        (root, every),
        (root, longest),
        (root, centred),
        (1, every),
    ):
        size = math.sqrt(gain * _FIRST)
        found = {name: array.copy() for name, array in values.items()}
        for name, array in found.items():
            array[..., 0] = -gain / size * depths if name == keys else size
        yield found


def _depths(shape: Sequence[int], axes: Iterable[int], way: int) -> Array:
    """Along each of those axes, whichever of them is the sequence, the last is far the highest."""
    found = np.zeros(shape)
    for axis in axes:
        line = np.full(shape[axis], _OTHERS)
        line[0], line[-1] = _FIRST, 0
        np.moveaxis(found, axis, -1)[...] += line[::way]
    return found


def _is_finite(trials: Trials, case: Case) -> bool:
    """Whether it fits its dtypes, and PyTorch's own run of the formula gives numbers."""
    formula = trials.formula
    try:
        result = formula.apply(formula.function, trials.tensors(case))
    except Exception:
        return False
    generated = trials.generated(case).values()
    return all(
        np.isfinite(widened(a)).all() for a in (*generated, *map(array_of, tensors_in(result)))
    )


def _weighs(trials: Trials, base: Case) -> bool:
    tensors = trials.tensors(base)
    with _Names() as called:
        trials.formula.apply(trials.formula.function, tensors)
    names = {name for name in called.names if not name.startswith("expand")}
    return any(word in name for name in names for word in _WEIGHING)


class _Names(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_function__(
        self, function: Any, types: Any, given: Any = (), named: Any = None
    ) -> Any:
        self.names.add(getattr(function, "__name__", ""))
        return function(*given, **(named or {}))
