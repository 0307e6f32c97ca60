"""What a program may give, and which programs have no answer."""

import numpy as np
import pytest

from conformance.core.outcome import Outcome
from conformance.graphs.pytorch import generated, truth
from conformance.graphs.trials import Wanted
from conformance.judging.judge import judge
from tests.graphs.pytorch.written import expectation
from tests.graphs.written import of

X = {"x": [[1, 2, 3], [4, 5, 6]]}
WHOLE = {"x": of("int64", [-7, 7])}


def values(found):
    return [each.value.tolist() for each in found.truth.answers]


def conforms(found, *outputs):
    arrays = tuple(np.array(each, found.truth.dtype(at)) for at, each in enumerate(outputs))
    return not judge(found.truth, Outcome(arrays), sharp=False).divergences


def test_a_write_reaches_every_view_and_the_input():
    nodes = (
        "r = select(x, dim=0, at=1); t = t(x); v = getitem(t, index='::2'); w = mul_(v, other=10)"
    )
    found = expectation(nodes, X, outputs=["r"])
    assert values(found) == [[40, 5, 60], [[10, 2, 30], [40, 5, 60]]]
    assert conforms(found, *values(found))
    assert not conforms(found, [40, 5, 60], X["x"])
    assert found.wiring.values["r"].tolist() == [4, 5, 6]


def test_our_rules_answer_for_integers_and_not_eager(monkeypatch):
    nodes = "t = neg(x); y = floor_divide(t, other=2)"
    assert values(expectation(nodes, WHOLE)) == [[3, -4]]
    monkeypatch.setitem(truth._RULES, "floor_divide", lambda call: call.operand("self"))
    assert values(expectation(nodes, WHOLE)) == [[7, -7]]


def test_reals_are_cut_before_they_are_added_as_integers():
    assert values(expectation("y = cumsum(x, dim=0, dtype='int32')", {"x": [0.6, 1.6]})) == [[0, 1]]


def test_regrouping_and_finer_steps_are_no_findings():
    x, a, b = np.float32([1000.1, -1000, 0.7])
    found = expectation(
        "t = add(x, a); y = mul(t, b)", {"x": [float(x)], "a": -1000, "b": float(b)}
    )
    assert conforms(found, [x * b + a * b])
    assert not conforms(found, [(x + a) * b * 1.01])
    there_and_back = expectation(
        "t = to(x, dtype='float16'); y = to(t, dtype='float32')", {"x": 0.1}
    )
    assert conforms(there_and_back, 0.1)
    assert conforms(there_and_back, np.float16(0.1))


@pytest.mark.parametrize(
    ("nodes", "told"),
    [
        (
            "v = getitem(x, index=':, 1:'); y = setitem_(x, v, index=':, :-1')",
            "reads what it writes",
        ),
        ("e = expand(x, shape=[2, 2, 3]); v = select(e, dim=0, at=0); y = neg_(v)", "overlaps"),
        ("v = reshape(x, shape=[6]); y = neg_(x)", "may be a copy"),
        ("t = mul(x, other=100); y = to(t, dtype='int8')", "undefined"),
        ("t = to(x, dtype='uint8'); y = clamp(t, min=-2)", "negative number"),
        ("t = div(x, other=3); u = mul(t, other=3); y = eq(u, x)", "how a step is rounded"),
        ("t = zeros_like(x); y = div(t, t)", "undefined"),
    ],
)
def test_what_pytorch_leaves_open_has_no_answer(nodes, told):
    with pytest.raises(ValueError, match=told):
        expectation(nodes, X)


def test_a_dynamic_program_is_built_at_other_sizes_where_it_can_be():
    x = {"x": of("float32", X["x"], axes=["n", 3])}
    found = expectation("y = t(x)", x)
    assert found.program.example["x"].shape == (4, 3)
    assert found.axes["y"] == (3, "n2")
    for fixed in ("y = view(x, shape=[6])", "y = getitem(x, index='1:')"):
        assert expectation(fixed, x).program.example["x"].shape == (2, 3)


def test_a_generated_program_depends_on_its_seed_and_number_and_is_as_wanted():
    wanted = Wanted((13, 18), ("int32",))
    cases = [generated(1, number, wanted).case for number in range(12)]
    assert {(each.dtype, each.opset) for each in cases} <= {("int32", 13), ("int32", 18)}
    assert len({each.digest for each in cases}) == len(cases)
    assert generated(1, 5, wanted).case.digest == cases[5].digest
    assert generated(2, 5, wanted).case.digest != cases[5].digest
