"""A remainder is exact, however large the quotient."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.core.dtypes import FLOATS, rounded, widened
from conformance.frontends.onnx.node import Node
from conformance.frontends.onnx.rules import RULES
from conformance.inputs.strategies import stream
from conformance.judging.judge import Truth
from conformance.search.judged import Subject
from conformance.search.search import Search
from reference.numerics import FORMATS, Precision
from reference.numerics.tracked import Tracked
from tests.helpers import case, symptoms

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize(
    ("a", "b", "result", "expected"),
    [
        (1e9, 3, 1, []),
        (1e9, 3, 0, ["value"]),
        (-1e9, 3, 2, []),
        (-1e9, 3, -1, ["value"]),
        (1, 0.322, 0.0340000093, []),
        (1, 0.322, 0.0340000391, ["value"]),
        (-1e-30, 1, 1, []),
        (-1e-30, 1, 1 - 2**-24, []),
        (-1e-30, 1, 0, ["value"]),
        (1, INF, 1, []),
        (1, INF, NAN, ["nan"]),
        (-1, INF, INF, []),
        (1, 0, NAN, []),
        (INF, 1, 0, ["finite"]),
    ],
)
def test_what_conforms(a, b, result, expected):
    given = case("remainder", input=[a], other=[b])
    assert symptoms(given, [result]) == expected
    assert not Truth.of(given).is_weak


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_exact_result_conforms_at_every_magnitude_and_is_judged(dtype):
    rng, most = np.random.default_rng(0), math.log2(FORMATS[dtype].largest) - 1
    a, b = widened(
        rounded(rng.choice([-1, 1], (2, 200)) * 2 ** rng.uniform(-most, most, (2, 200)), dtype)
    )
    exact = [float(Fraction(x) % Fraction(y)) for x, y in zip(a, b, strict=True)]
    given = case("remainder", dtype, input=a, other=b)
    assert symptoms(given, exact) == []
    assert not Truth.of(given).is_weak


@pytest.mark.parametrize(("fmod", "expected"), [(1, -1), (0, 2)])
def test_onnx_mod_is_held_as_tightly_and_takes_on_an_earlier_error(fmod, expected):
    p = Precision.of("float32")
    a, b = Tracked.exact(p, [-1e9]), Tracked.exact(p, [3])
    nodes = (Node(28, p, [x, b], {"fmod": fmod}) for x in (a, a.within(64)))
    exact, moved = (node.evaluated(RULES["Mod"](node)).bounded() for node in nodes)
    assert exact.value == moved.value == expected
    assert exact.bound < 1e-6
    assert moved.bound >= 3


@pytest.mark.parametrize(
    ("backend", "opset", "entries"),
    [
        ("torch", None, []),
        ("ort-graph", 28, []),
        ("ort-dynamo", 18, ["exported-remainder-rounds-its-product"]),
        ("ort-torchscript", 18, ["exported-remainder-rounds-its-product"]),
        ("tvm-te", None, ["tvm-remainder-rounds-its-product"]),
    ],
)
def test_the_backends_that_lose_every_digit_diverge(backend, opset, entries, pool, ledger):
    given = case("remainder", input=[1e9], other=[3])
    program = Program(given.variant(), REGISTRY.backends[backend].at(opset))
    judged = Subject.of(program, pool, ledger).judged(given)
    assert judged.status == ("known" if entries else "pass")
    assert [entry.id for _, entry in judged.parts] == entries


@pytest.mark.parametrize("dtype", FLOATS)
def test_tvm_as_users_build_it_is_known_whether_or_not_it_fuses_the_product(dtype, pool, ledger):
    variant = case("remainder", dtype, input=[[1, 2]] * 2, other=[[3], [4]]).variant()
    targets = [REGISTRY.backends["tvm-te"].at(), REGISTRY.backends["tvm-torchscript"].at(18)]
    tuned = [replace(target, tuned=True) for target in targets]
    found = Search(pool, ledger, shrink_seconds=0).run(variant, tuned, stream(variant, 200, 0))
    assert [finding.smallest.detail for finding in found.new] == []
    assert {cell.status for cell in found.cells} == {"known"}
