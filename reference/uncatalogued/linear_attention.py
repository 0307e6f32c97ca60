"""Attention whose past is one matrix, which each token decays, corrects and writes to."""

import math
from dataclasses import dataclass

import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain
from reference.numerics.arithmetic import multiply
from reference.numerics.named import Values, narrowed, or_not_finite, read, wide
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
) -> tuple[Tracked, Tracked]:
    """For each token, `S ← e^decay·S`, then `S ← S + k ⊗ v`, or with beta `S ← S + β·k ⊗ (v − Sᵀk)`. It gives
    `scale·qᵀS` for each token, and the last S.

    Domain: query is `(T, N, H, G, K)`, for G queries to a head. key and decay are `(T, N, H, K)`, value
    `(T, N, H, V)`, beta `(T, N, H, 1)` and state `(N, H, K, V)`. All are finite, and known exactly.

    Bound: intervals around each element would grow at every correction. So the error of each column of S is
    kept as a length, which a step multiplies by its norm: at most 1, for keys of length 1. The steps are in
    float32 or wider, and the decays may be added up over a `chunk` of tokens before their exponential.
    """
    given = [
        None if x is None else read(wide(p), "input", x)
        for x in (query, key, value, state, decay, beta)
    ]
    domain.require(all(x.is_exact for x in given if x), "its input must be known exactly")
    domain.require(all(np.isfinite(x.value).all() for x in given if x), "its input must be finite")
    q, k, v, now, g, rate = (None if x is None else x.value for x in given)
    assert not (q is None or k is None or v is None or now is None)
    read_out, fine = np.empty((*q.shape[:-1], v.shape[-1]), p.work), wide(p)
    errors = _Errors(fine, *np.zeros((4, *v.shape[1:]), p.work))
    radius, likely = np.zeros((2, *read_out.shape), p.work)
    g = np.zeros((*k.shape[:-1], 1)) if g is None else g
    slips, factors = _slips(g, chunk), np.exp(g)
    for at in range(len(q)):
        before = now * factors[at, ..., None] if decay is not None else now
        row = v[at]
        if rate is not None:
            row = rate[at] * (row - (k[at, ..., None, :] @ before)[..., 0, :])
        now = before + k[at, ..., None] * row[..., None, :]
        read_out[at] = q[at] @ now
        if not p.values_only:
            last = max(at - 1, 0)
            errors.decay(before, factors[at], slips[at], np.abs(g[at] - g[last]) <= 2 * fine.u)
            if rate is not None:
                errors.correct(before, k[at], v[at], rate[at])
            errors.write(now, k[at], row, np.abs(k[at] - k[last]), np.abs(v[at] - v[last]))
            radius[at], likely[at] = errors.of_reading(now, q[at])
    if p.values_only:
        return Tracked(read_out * scale, p), Tracked(now, p)
    overflows = errors.peak.max(initial=0) > math.sqrt(fine.storage.largest)
    found, kept = (
        or_not_finite(Tracked(x, fine, *bounds).within(0), np.asarray(overflows))
        for x, bounds in ((read_out, (radius, likely)), (now, errors.of_state()))
    )
    found = multiply(found.within(fine.error(1, 1) * found.size), scale)  # It may be a root.
    return narrowed(found, p), narrowed(kept, p)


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
            own = self.p.u * (slips * factors).max(-1, keepdims=True) / factors.max(-1)[..., None]
            # One factor for the whole column moves it along itself.
            own = np.nan_to_num(own) * _length(decayed)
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

    def _grow(self, by: Array) -> None:
        self.worst, self.scatter, self.drift = self.worst * by, self.scatter * by, self.drift * by

    def _add(self, worst: Array, likely: Array, repeats: Array | np.bool_) -> None:
        self.worst = self.worst + worst
        self.scatter = np.hypot(self.scatter, np.where(repeats, 0, likely))
        self.drift = self.drift + np.where(repeats, likely, 0)
