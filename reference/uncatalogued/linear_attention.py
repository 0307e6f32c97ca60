"""Attention whose past is one matrix, which each token decays, corrects and writes to."""

import math
from dataclasses import dataclass

import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain
from reference.numerics.arithmetic import multiply
from reference.numerics.named import Values, narrowed, or_not_finite, read, wide
from reference.numerics.quick import highest
from reference.numerics.tracked import LIKELY_SHARE


@Definition
def linear_attention(
    p: Precision,
    query: Values,
    key: Values,
    value: Values,
    state: Values,
    decay: Values | None = None,
    beta: Values | None = None,
    *,
    scale: float,
    chunk: int = 64,
    every_state: bool = False,
) -> tuple[Tracked, ...]:
    """For each token, `S ← e^decay·S`, then `S ← S + k ⊗ v`, or with beta `S ← S + β·k ⊗ (v − Sᵀk)`. It gives
    `scale·qᵀS` for each token, the last S, and with `every_state` that after each token.

    Domain: query is `(T, N, H, G, K)`, for G queries to a head. key and decay are `(T, N, H, K)`, value
    `(T, N, H, V)`, beta `(T, N, H, 1)` and state `(N, H, K, V)`. All are finite, and known exactly.

    Bound: intervals around each element would grow at every correction. So the error of each column of S is
    kept as a length, which a step multiplies by its norm: at most 1, for keys of length 1. The steps are in
    float32 or wider, and the decays may be added up over a `chunk` of tokens before their exponential.
    """
    fine = wide(p)
    q, k, v, now = (_known(fine, x) for x in (query, key, value, state))
    g = np.zeros((*k.shape[:-1], 1)) if decay is None else _known(fine, decay)
    rate = None if beta is None else _known(fine, beta)
    errors = _Errors(fine, *np.zeros((4, *v.shape[1:]), p.work))
    # Each holds values, radii and likely errors.
    read_out = np.zeros((3, *q.shape[:-1], v.shape[-1]), p.work)
    states = np.zeros((3, len(q) * every_state, *now.shape), p.work)
    slips, factors = _slips(g, chunk), np.exp(g)
    for at in range(len(q)):
        before, row, last = now * factors[at, ..., None], v[at], max(at - 1, 0)
        if rate is not None:
            row = rate[at] * (row - (k[at, ..., None, :] @ before)[..., 0, :])
        now = before + k[at, ..., None] * row[..., None, :]
        read_out[0, at] = q[at] @ now
        if not p.values_only:
            errors.decay(before, factors[at], slips[at], np.abs(g[at] - g[last]) <= 2 * fine.u)
            if rate is not None:
                errors.correct(before, k[at], v[at], rate[at])
            errors.write(now, k[at], row, np.abs(k[at] - k[last]), np.abs(v[at] - v[last]))
            read_out[1:, at] = errors.of_reading(now, q[at])
        if every_state:
            states[0, at], states[1:, at] = now, errors.of_state()
    found = errors.around(*read_out)
    found = multiply(found.within(fine.error(1, 1) * found.size), scale)  # It may be a root.
    kept = [errors.around(now, *errors.of_state()), errors.around(*states)][: 1 + every_state]
    return tuple(narrowed(each, p) for each in (found, *kept))


def _known(p: Precision, values: Values) -> Array:
    x = read(p, "input", values)
    domain.require(x.is_exact, "its input must be known exactly")
    domain.require(np.isfinite(x.value).all(), "its input must be finite")
    return x.value


def _slips(decay: Array, chunk: int) -> Array:
    """The relative error of each factor, in roundings: a function, its exponent, and the product."""
    sums = np.cumsum(np.abs(decay), 0)
    sums[chunk:] = sums[chunk:] - sums[:-chunk]
    return np.where(decay == 0, 0, 9 + 2 * sums)


def _length(columns: Array) -> Array:
    return np.sqrt(np.einsum("...kv,...kv->...v", columns, columns))


def _top(columns: Array) -> Array:
    return np.maximum(columns.max(-2, initial=0), -columns.min(-2, initial=0))


@dataclass
class _Errors:
    """For each column of the state, its error in any direction: the worst, the deviation of what is
    independent, and the drift of steps that repeat the one before. `peak` is its largest element so far.
    """

    p: Precision
    worst: Array
    scatter: Array
    drift: Array
    peak: Array

    def decay(self, decayed: Array, factors: Array, slips: Array, repeats: Array) -> None:
        self._grow(factors.max(-1, keepdims=True))
        if slips.any():
            own = self.p.u * _length(decayed * slips[..., None])
            self._add(own, own / 6, repeats.any(-1, keepdims=True))

    def correct(self, state: Array, key: Array, value: Array, rate: Array) -> None:
        squares, count = (key * key).sum(-1, keepdims=True), key.shape[-1]
        self._grow(np.maximum(np.abs(1 - rate * squares), 1))
        terms = (np.abs(key)[..., None, :] @ np.abs(state))[..., 0, :] + np.abs(value)
        own = self.p.u * np.abs(rate) * np.sqrt(squares) * terms
        self._add((count + 3) * own, math.sqrt(count / 12 + 1) * own, np.False_)

    def write(self, state: Array, key: Array, row: Array, key_step: Array, step: Array) -> None:
        """A term errs as the last one did if they differ by less than the spacing of the sum."""
        top, largest = _top(state), np.abs(key).max(-1, keepdims=True, initial=0)
        own = self.p.u * (top + largest * np.abs(row)) + self.p.tiny * (top > 0)
        change = key_step.max(-1, keepdims=True, initial=0) * np.abs(row) + largest * step
        root = math.sqrt(key.shape[-1])
        self._add(root * own, LIKELY_SHARE * own, change <= 4 * self.p.u * top)
        self.peak = np.maximum(self.peak, top)

    def of_reading(self, state: Array, query: Array) -> tuple[Array, Array]:
        count, (worst, likely) = query.shape[-1], self.of_state()
        length = np.sqrt((query * query).sum(-1, keepdims=True))
        own = self.p.u * (np.abs(query) @ np.abs(state))
        return (
            length * worst + (count + 1) * own,
            np.hypot(length * likely, math.sqrt(count / 6 + 1) * own),
        )

    def of_state(self) -> tuple[Array, Array]:
        return self.worst[..., None, :], (self.scatter + self.drift)[..., None, :]

    def around(self, value: Array, radius: Array, likely: Array) -> Tracked:
        if self.p.values_only:
            return Tracked(value, self.p)
        overflows = np.asarray(highest(self.peak) > math.sqrt(self.p.storage.largest))
        return or_not_finite(Tracked(value, self.p, radius, likely).within(0), overflows)

    def _grow(self, by: Array) -> None:
        self.worst, self.scatter, self.drift = self.worst * by, self.scatter * by, self.drift * by

    def _add(self, worst: Array, likely: Array, repeats: Array | np.bool_) -> None:
        self.worst = self.worst + worst
        self.scatter = np.hypot(self.scatter, np.where(repeats, 0, likely))
        self.drift = self.drift + np.where(repeats, likely, 0)
