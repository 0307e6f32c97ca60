"""A batch clears a case only where the judge finds nothing, and measures it as the judge does."""

import numpy as np
import pytest

from conformance.core.dtypes import is_float, rounded
from conformance.core.outcome import Outcome
from conformance.inputs.strategies import stream
from conformance.judging.batch import Expected
from conformance.judging.judge import Truth, judge
from conformance.ops import CATALOGUE
from conformance.planning import plan
from reference.numerics import Bounded
from tests.helpers import case, settings

# Of each element's bound. The middle ones are inside it, where a result may yet be inaccurate.
SHARES = (0, 0.05, 0.3, 0.9, 1.1)


@np.errstate(all="ignore")
def off_by(truth, share):
    values = (
        a.value + share * a.bound if share and isinstance(a, Bounded) else a.value
        for a in truth.answers
    )
    return Outcome(tuple(rounded(x, truth.dtype(at).name) for at, x in enumerate(values)))


@pytest.mark.parametrize("op", CATALOGUE.ops)
@pytest.mark.rotates
def test_it_agrees_with_the_judge(op):
    firsts = {v.dtype: v for v in reversed(plan.variants(CATALOGUE.ops[op], settings(op=op)))}
    cleared = plain = 0
    for variant in firsts.values():
        truths = [Truth.of(each) for each in stream(variant, 16, 0)]
        expected = Expected.of(truths)
        plain += any(expected.forms)
        for share in SHARES:
            outcomes = [off_by(truth, share) for truth in truths]
            compared = expected.compared(dict(enumerate(outcomes)))
            for at in np.flatnonzero(compared.is_clear):
                verdict, cleared = judge(truths[at], outcomes[at]), cleared + 1
                assert not verdict.divergences, (variant.id, share, at)
                for output in expected.outputs[at]:
                    own = verdict.measured[output.number]
                    np.testing.assert_array_equal(
                        compared.measured.error[output.span], own.error.ravel()
                    )
    assert cleared >= 12 * plain


def test_a_long_sum_that_is_inside_its_bound_but_inaccurate_is_not_cleared():
    terms = np.random.default_rng(0).random(4000, np.float32)
    for given in (case("sum", input=terms), case("l1_loss", input=terms, target=terms * 0)):
        outcomes = [off_by(truth := Truth.of(given), share) for share in (0, 0.9)]
        assert [d.symptom for d in judge(truth, outcomes[1]).divergences] == ["inaccurate"]
        assert Expected.of([truth] * 2).compared(dict(enumerate(outcomes))).is_clear == [
            True,
            False,
        ]


RIGHT = np.array([-1, np.nan, -np.inf], np.float32)


@pytest.mark.parametrize(
    "outcome",
    [
        Outcome((RIGHT.astype(np.float64),)),
        Outcome((RIGHT[None],)),
        Outcome((RIGHT, RIGHT)),
        Outcome((RIGHT,), changed=("input",)),
        Outcome((RIGHT,), fault="exception"),
        Outcome((np.array([-1, 0, -np.inf], np.float32),)),
        Outcome((np.array([-1, np.nan, np.inf], np.float32),)),
        Outcome((np.array([np.nan, np.nan, -np.inf], np.float32),)),
        None,
    ],
)
def test_only_the_case_at_fault_is_left_to_the_judge(outcome):
    empty, given = (Truth.of(case("neg", input=x)) for x in ([], [1, "nan", "inf"]))
    outcomes = {0: Outcome((RIGHT,)), 1: Outcome((RIGHT[:0],)), 2: outcome, 3: Outcome((RIGHT,))}
    compared = Expected.of([given, empty, given, given]).compared(
        {k: v for k, v in outcomes.items() if v}
    )
    assert compared.is_clear == [True, True, False, True]


def test_whole_numbers_are_left_to_the_judge():
    truth = Truth.of(case("neg", "int64", input=[2**62]))
    wrong = Outcome((np.array([1 - 2**62]),))
    assert not is_float(truth.dtype(0))
    assert Expected.of([truth]).compared({0: wrong}).is_clear == [False]
