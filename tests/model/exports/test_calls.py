"""A model's calls, judged by themselves."""

import numpy as np
import pytest

from conformance.backends.records import Target
from conformance.backends.registry import REGISTRY
from conformance.model.exports.calls import CallJudge
from conformance.model.exports.sites import grouped
from conformance.model.recording.records import CodePlace, TracedCall
from conformance.search.search import Search

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("value", "symptoms"), [(1.0, []), (np.inf, ["finite"])])
def test_nan_is_generated_only_where_the_example_is_not_finite(value, symptoms, pool, ledger):
    (calls,) = grouped(
        [TracedCall("relu", CodePlace("", "m.py", 1), {"input": np.float32([value])}, {})]
    )
    judge, target = CallJudge(Search(pool, ledger), 200, 0), Target(REGISTRY.backends["tvm-te"])
    found = judge.judge(0, calls, calls.variant, target)
    assert [problem.symptom for problem in found.problems] == symptoms


def test_each_call_that_meets_one_entry_quotes_its_own_values(pool, ledger):
    judge, target = (
        CallJudge(Search(pool, ledger), 8, 0),
        Target(REGISTRY.backends["ort-graph"], 18),
    )
    for logit, true in ((-18, "expected 1.52"), (-20, "expected 2.06")):
        call = TracedCall("sigmoid", CodePlace("", "m.py", 1), {"input": np.float32([logit])}, {})
        (calls,) = grouped([call])
        assert true in judge.judge(0, calls, calls.variant, target).problems[0].text
