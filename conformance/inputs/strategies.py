"""The hypothesis strategies, and the seeded stream of distinct cases that a search consumes."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import TypeVar

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from conformance.core.case import Case
from conformance.core.seeds import seed_for
from conformance.core.variant import Variant
from conformance.inputs import regimes
from conformance.inputs.build import drawn_case, exhaustive_cases
from conformance.inputs.draw import Dealer, DealtDraw, Draw, HugeDraw
from conformance.inputs.regimes import Regime
from reference.numerics import Array

T = TypeVar("T")

_BY_ELEMENT = 6  # Larger arrays are a recipe with a planted value: elements cost 0.1 ms each.
_DEALT_PER_DRAWN = 15
_DRAWN_PER_ROUND = 16
_SETTINGS = hypothesis.settings(
    # Named in full, so that no profile loaded by a user or by CI changes the cases.
    backend="hypothesis",
    database=None,
    deadline=None,
    derandomize=False,
    phases=[hypothesis.Phase.generate],
    suppress_health_check=list(hypothesis.HealthCheck),
    verbosity=hypothesis.Verbosity.quiet,
)
# Hypothesis also draws constants from whichever local modules are imported, so one more import would
# change the cases of a seed. The hook is private; a test guards it. Only our commands import this.
providers._get_local_constants = Constants


# Hypothesis's own cache of strategies costs as much as a draw.
_integers, _floats = lru_cache(maxsize=4096)(st.integers), lru_cache(st.floats)


class _HypothesisDraw(Draw):
    def __init__(self, variant: Variant, draw: st.DrawFn) -> None:
        self._draw = draw
        super().__init__(variant)

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def integer(self, low: int, high: int) -> int:
        return self._draw(_integers(low, high))

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.integer(0, 2**24))

    def values(self, shape: tuple[int, ...], options: Sequence[Regime]) -> Array:
        values, count = super().values(shape, options), math.prod(shape)
        if not count or regimes.special not in options:
            return values
        largest = self.format.largest
        elements = _floats(
            allow_nan=regimes.not_a_number in options,
            allow_infinity=regimes.infinite in options,
            width=16 if largest < 1e5 else 32 if largest < 1e39 else 64,
        )
        for at in range(count) if count <= _BY_ELEMENT else [self.integer(0, count - 1)]:
            value = self._draw(elements)
            finite = math.isfinite(value)
            values.flat[at] = min(max(value, -largest), largest) if finite else value
        return np.where(np.isnan(values), np.nan, values)


@st.composite
def cases(draw: st.DrawFn, variant: Variant) -> Case:
    """Cases over the whole domain of a variant."""
    return drawn_case(_HypothesisDraw(variant, draw))


def stream(variant: Variant, count: int, run_seed: int) -> Iterator[Case]:
    """`count` distinct cases, or as many as a small domain yields, after any exhaustive ones.

    Hypothesis makes every choice of one case in sixteen. The others take the same strategy's choices
    from shuffled decks, which is far cheaper and meets each rare regime on schedule.
    """
    yield from exhaustive_cases(variant)
    seed = seed_for(run_seed, variant.id)
    dealer, seen = Dealer(seed), set[int]()
    while len(seen) < count:
        before = len(seen)
        wanted = min(_DRAWN_PER_ROUND, -(-(count - before) // (_DEALT_PER_DRAWN + 1)))
        for case in _round(variant, dealer, wanted, seed + before):
            if (fingerprint := case.operands.fingerprint()) not in seen:
                seen.add(fingerprint)
                yield case
                if len(seen) == count:
                    return
        if len(seen) == before:
            return


def huge_cases(variant: Variant, run_seed: int) -> Iterator[Case]:
    yield drawn_case(HugeDraw(variant, Dealer(seed_for(run_seed, variant.id))))


def _round(variant: Variant, dealer: Dealer, count: int, seed: int) -> Iterator[Case]:
    for case in _generated(variant, count, seed):
        yield from (drawn_case(DealtDraw(variant, dealer)) for _ in range(_DEALT_PER_DRAWN))
        yield case


def _generated(variant: Variant, count: int, seed: int) -> list[Case]:
    """Collects rather than asserts: hypothesis stops generating soon after a first failure."""
    found: list[Case] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(_SETTINGS, max_examples=count)
    @hypothesis.given(cases(variant))
    def collect(case: Case) -> None:
        found.append(case)

    collect()
    return found
