"""Generates PyTorch programs of a few calls, toward what compilers and exporters rewrite."""

import contextlib
import itertools
import random
from collections.abc import Sequence

import numpy as np

from conformance.core.errors import UsageError
from conformance.core.seeds import seed_for
from conformance.graphs.pytorch.generating import arithmetic, moving, reducing, writing
from conformance.graphs.pytorch.generating.draft import DTYPES, Draft
from conformance.graphs.pytorch.truth import expected
from conformance.graphs.trials import Expectation, Wanted

_MOVES = {**arithmetic.MOVES, **moving.MOVES, **reducing.MOVES, **writing.MOVES}
_LENGTHS = (2, 2, 3, 3, 4, 4, 5, 6, 7)
_USUAL_OPSETS = (17, 18, 18, 18, 20, 20, 21, 23)
_MOST_DRAFTS, _MOST_MOVES = 2000, 40


def generated(seed: int, number: int, wanted: Wanted) -> Expectation:
    rng = random.Random(seed_for(seed, f"program {number}"))
    opset = _opset(rng, wanted.opsets)
    for _ in range(_MOST_DRAFTS):
        with contextlib.suppress(ValueError):
            case = _drafted(rng, rng.choice(wanted.dtypes or DTYPES)).case(opset)
            if not wanted.dtypes or case.dtype in wanted.dtypes:
                found = expected(case, wanted.precision)
                if _tells_much(found):
                    return found
    raise UsageError(f"no PyTorch program can be generated in {', '.join(wanted.dtypes)}")


def _opset(rng: random.Random, opsets: Sequence[int]) -> int:
    usual = [each for each in _USUAL_OPSETS if each in opsets]
    return rng.choice(usual if usual and rng.random() < 0.75 else opsets)


def _drafted(rng: random.Random, dtype: str) -> Draft:
    draft, length = Draft(rng, dtype), rng.choice(_LENGTHS)
    moves = rng.choices([*_MOVES], [*_MOVES.values()], k=_MOST_MOVES)
    for move in itertools.takewhile(lambda _: len(draft.nodes) < length, moves):
        with contextlib.suppress(ValueError):  # Most moves take only some shapes and dtypes.
            move(draft, draft.any_tensor())
    return draft


def _tells_much(expectation: Expectation) -> bool:
    values = [each.value for each in expectation.truth.answers]
    is_finite = all(np.isfinite(each).all() for each in values)
    return is_finite and any(each.size for each in values) and not expectation.truth.is_weak
