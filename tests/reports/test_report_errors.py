"""The summaries of errors, and the tolerances that are made from them."""

import csv
import io

import numpy as np
import pytest
from msgspec.structs import replace

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.backends.registry import REGISTRY
from conformance.core.dtypes import rounded, widened
from conformance.core.outcome import Outcome
from conformance.core.variant import Variant
from conformance.inputs.strategies import stream
from conformance.judging.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.search.judged import JudgedCase, Subject
from reports.compare import tolerances
from reports.format import scales
from reports.format.merge import merged
from reports.format.results import Errors, Results
from tests.helpers import case
from tests.reported import errors

PAIRED = {"input": (2, 3), "target": (2, 3)}


def judged(given, result):
    return JudgedCase.of(Truth.of(given), Outcome((rounded(result, given.dtype),)), Ledger())


def band(value):
    return int(np.sign(value)) * (1 + sum(abs(value) >= 2**edge for edge in scales.EDGES))


def joined(rows):
    return merged([Results(errors=tuple(rows))]).errors[0]


def misses(pair, judged_cases, to_dtype):
    """How many conforming finite elements a plain test with this pair rejects, and of how many."""
    missed = total = 0
    for each in judged_cases:
        true = np.asarray(each.truth.answers[0].value)
        expected = widened(rounded(true, each.truth.case.dtype if to_dtype else "float64"))
        actual = widened(each.outcome.outputs[0])
        with np.errstate(all="ignore"):
            counted = each.measured[0].conforms & np.isfinite(actual) & np.isfinite(expected)
            close = np.abs(actual - expected) <= pair.atol + pair.rtol * np.abs(expected)
        missed, total = missed + np.sum(counted & ~close), total + np.sum(counted)
    return missed, total


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
@pytest.mark.parametrize(
    ("op", "attrs", "shapes"),
    [
        ("sigmoid", {}, {"input": (3,)}),
        ("bce_with_logits", {"reduction": "none"}, PAIRED),
        ("kl_div", {"reduction": "sum"}, PAIRED),
    ],
)
def test_the_pair_passes_every_conforming_element_of_pytorch(op, attrs, shapes, dtype, pool):
    variant = Variant.of(CATALOGUE.ops[op], dtype, attrs, shapes, {})
    subject = Subject.of(Program(variant, Target(REGISTRY.backends["torch"])), pool, Ledger())
    judged_cases = [subject.judged(given) for given in stream(variant, 48, 0)]
    found = joined(errors("torch", judged_cases[i::3]) for i in range(3))
    pair = tolerances.pair(found.needs)
    for to_dtype in (False, True):
        missed, total = misses(pair, judged_cases, to_dtype)
        assert missed == 0
        assert total > 20
    tighter = tolerances.Tolerance(pair.rtol / 4, pair.atol / 4)
    assert misses(tighter, judged_cases, False)[0] + misses(tighter, judged_cases, True)[0] > 0
    if dtype != "bfloat16":  # With its 8 bits, even BCE's ordinary terms cancel to a loose pair.
        assert not tolerances.pair(found.ordinary_needs).is_loose


def test_extreme_inputs_loosen_only_the_pair_for_all_inputs():
    def mean(values, result):
        return judged(case("global_avg_pool", input=[[values]]), [[[result]]])

    judged_cases = [mean([1e12, 4.0, -1e12, 0.0], 0.0), mean([1.0, 2.0, 4.0], 7 / 3)]
    found = errors("b", judged_cases)
    assert tolerances.pair(found.needs).is_loose
    assert 0 < tolerances.pair(found.ordinary_needs).rtol < 1e-7
    assert set(found.within) == {band(1e12), band(4)}


def test_elements_are_placed_by_their_own_input_and_on_their_side_of_the_bound():
    given = case("exp", input=[0.0, 1.0, -3.0, 5.0])
    found = errors("b", [judged(given, [1, np.e, np.exp(-3) + 0.5, np.nan])])
    assert set(found.within) == {0, band(1)}
    assert found.within[0][1] == scales.ZERO
    assert scales.number(found.within[band(1)][0]) < 1
    ((place, (share, error, bound)),) = found.beyond.items()
    assert place == band(-3)
    assert 0.49 < scales.number(error) < 0.53
    assert scales.number(share) == pytest.approx(0.5 / scales.number(bound), rel=0.05)
    assert found.not_finite == {band(5): 1}
    assert sum(found.ulps.values()) == 2


def test_nothing_is_measured_without_a_real_output():
    truth = Truth.of(case("exp", input=[1.0]))
    assert (
        errors(
            "b",
            [JudgedCase.of(truth, Outcome(fault="crash"), Ledger())],
        )
        is None
    )
    assert errors("b", [judged(case("exp", input=[]), [])]) is None


def test_merging_does_not_depend_on_the_order():
    inputs = np.random.default_rng(0).normal(size=(3, 50)).astype(np.float32) * 4
    judged_cases = [judged(case("exp", input=x), np.exp(x) + (x > 3)) for x in inputs]
    a, b, c = (errors("b", [each]) for each in judged_cases)
    whole = errors("b", judged_cases)
    assert joined([a, joined([b, c])]) == joined([c, a, b])
    assert joined([a, b, c]).needs == whole.needs
    assert joined([a, b, c]).beyond.keys() == whole.beyond.keys() != set()


def test_no_pair_is_offered_for_errors_that_an_older_file_did_not_keep():
    new = errors("b", [judged(case("exp", input=[1.0]), [np.e])])
    old = Errors("exp", "b", "float32", {8: 5}, 4.0, 0.5)
    assert tolerances.pair(joined([joined([new, old]), new]).needs) is None


def test_percentiles_are_read_from_the_histogram():
    found = Errors("exp", "b", "float32", {-4: 60, 0: 39, 40: 1}, 1000.0, 0.5)
    assert [tolerances.percentile(found, q) for q in (0.5, 0.99, 1)] == [0.5, 1, 1000]


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@a", "\t=a", '=a,"b"\r\n=c'])
def test_a_backends_name_is_no_formula_in_the_csv(name):
    found = errors("b", [judged(case("exp", input=[1.0]), [np.e])])
    table = tolerances.rows(Results(errors=(replace(found, backend=name),)))
    (row,) = csv.DictReader(io.StringIO(tolerances.as_csv(table)))
    assert row["backend"].startswith("'")
    assert float(row["rtol"]) == table[0].every.rtol > 0
