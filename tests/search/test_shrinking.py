"""Shrinking past what a program fixes, on the real backends."""

import math

import numpy as np
import pytest

from conformance.backends.registry import REGISTRY
from conformance.files.cases import case_from
from conformance.ledger.matching import Ledger
from conformance.search.search import Search
from tests.helpers import case


def with_one_far_group(op, **attrs):
    """Channels 40 and 41 have a mean that is large beside their deviation."""
    values = np.random.default_rng(0).standard_normal((1, 64, 2, 2))
    values[:, 40:42] += 10_000
    return case(op, attrs=attrs, input=values, weight=np.arange(1, 65), bias=np.zeros(64))


@pytest.mark.parametrize(
    ("op", "attrs", "channels"), [("group_norm", {"num_groups": 32}, 2), ("instance_norm", {}, 1)]
)
def test_a_finding_is_shrunk_to_one_group_and_the_others_answer_that(op, attrs, channels, pool):
    given = with_one_far_group(op, **attrs)
    targets = [REGISTRY.backends[name].at() for name in ("torch", "tvm-te")]
    found = (
        Search(pool, Ledger(), shrink_seconds=math.inf).run(given.variant(), targets, [given]).new
    )
    assert {finding.backend for finding in found} == {"tvm-te"}  # Its variance takes one pass.
    for finding in found:
        smallest = case_from(finding.smallest.case)
        assert smallest.inputs["input"].shape[:2] == (1, channels)
        assert smallest.attrs.get("num_groups", 1) == 1
        statuses = {reply.backend: reply.status for reply in finding.smallest.replies}
        assert statuses["tvm-te"] == "fail"
        assert statuses["torch"] in ("pass", "unchecked")


def test_fewer_groups_keep_their_answers():
    given = with_one_far_group("group_norm", num_groups=32)
    whole, cuts = given.answers()[0].value, given.smaller()
    assert len(cuts) == 32 + 31
    for cut in cuts:
        channels = cut.inputs["weight"].astype(int) - 1
        np.testing.assert_array_equal(cut.answers()[0].value, whole[:, channels])
