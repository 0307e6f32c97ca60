"""Reading dynamic shapes, and bringing an example to other sizes."""

import collections
import dataclasses

import pytest
import torch
from torch.export import Dim

from conformance.backends.stages import StageError
from conformance.model.pytorch import sizes
from conformance.model.pytorch.dynamic_shapes import read
from conformance.model.pytorch.nesting import tensors_in
from conformance.model.pytorch.resizing import resized
from conformance.model.recording.dimensions import Resizing
from tests.checking import model_writer

pytestmark = pytest.mark.slow
X, Y, D = torch.linspace(0.1, 3, 18).reshape(9, 2), torch.linspace(0.1, 1, 4), Dim("d", max=30)
Pair = collections.namedtuple("Pair", "a b")
Record = dataclasses.make_dataclass("Record", ["a", "b"])


class Two(torch.nn.Module):
    def forward(self, x, y): ...


class Many(torch.nn.Module):
    def forward(self, *args, **kwargs): ...


@pytest.mark.parametrize(
    ("module", "example", "shapes", "code"),
    [
        (Two, (X, Y), {"y": [D], "x": {-2: 2 * D + 1}}, "{'x': {0: 2 * #d + 1}, 'y': {0: #d}}"),
        (Two, {"y": Y, "x": X}, ((Dim.STATIC, 2), ["n"]), "(None, {0: 'n'})"),
        (Two, (Pair(Y, 1), 2), (Pair([D], None), None), "(type(example[0])({0: #d}, None), None)"),
        (Two, (Record(Y, 1), {"k": Y}), ([[D], None], None), "([{0: #d}, None], {'k': None})"),
        (Many, (X, Y), (None, [Dim.AUTO(max=9)]), "((None, {0: Dim.AUTO(max=9)}),)"),
        (Many, (X, Y), ((None, [Dim.DYNAMIC]),), "((None, {0: Dim.DYNAMIC}),)"),
        (Many, {"x": X, "y": Y}, {"x": None, "y": [D]}, "{'x': None, 'y': {0: #d}}"),
    ],
    ids=range(7),
)
def test_the_forms_that_dynamic_shapes_may_take(module, example, shapes, code):
    found = read(shapes, module(), example, "**" if isinstance(example, dict) else "*")
    assert found.code == code.replace("#d", "Dim('d', max=30)")
    assert [each.size for each in found.dimensions] == [4]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ("batch", "must be a dict or a tuple"),
        ({"x": None, "z": None}, r"each of the arguments of forward\(\), \['x', 'y'\]"),
        ((None,), "an entry for each"),
        (({2: D}, None), r"axis 2 of example\[0\], whose shape is \[9, 2\]"),
        (([D], None), "each of its 2 axes"),
        ((None, {0: 1.5}), "takes a Dim, a name or None"),
        ((None, {0: 5}), "which is 4"),
        (
            (None, {0: Dim("n", min=5)}),
            r"Dim\('n', min=5\) for example\[1\].shape\[0\], which is 4",
        ),
        (({0: 2 * D}, None), "which is 9"),
        (({0: D}, {0: D}), "d is 9, and by .* also 4"),
    ],
    ids=range(10),
)
def test_shapes_that_do_not_describe_the_example_are_refused(shapes, message):
    with pytest.raises(StageError, match=f"dynamic_shapes .*{message}"):
        read(shapes, Two(), (X, Y), "*")


def at_length(length, *example):
    shapes = read([{1: "n"} if t.dim() > 1 else None for t in example], Many(), example, "*")
    return [*resized(tensors_in(example, "example"), shapes, Resizing((("n", length),))).values()]


def test_resized_inputs_stay_of_their_kind():
    ids, mask = torch.tensor([[7, 3, 9, 5]]), torch.tensor([[0, 0, 1, 1]])
    reals, lengths = torch.tensor([[0.3, 0.1, 0.9, 0.5]]), torch.tensor([4, 2])
    example = (ids, mask, reals, torch.arange(4)[None], lengths)
    longer = [each.flatten().tolist() for each in at_length(8, *example)]
    assert {*longer[0]} == {3, 5, 7, 9}
    assert longer[1] == [0] * 4 + [1] * 4
    assert (len({*longer[2]}), min(longer[2]), max(longer[2])) == pytest.approx((8, 0.1, 0.9))
    assert longer[3:] == [[*range(8)], [4, 2]]
    _, mask, _, _, lengths = at_length(1, *example)
    assert (mask.tolist(), lengths.tolist()) == ([[1]], [1, 1])


@pytest.mark.parametrize(
    ("body", "lengths", "shapes", "labels"),
    [
        ("x.sum() + y.sum()", (8, 8), "[Dim('a', min=2, max=12)], None", "a=2 a=7 a=12"),
        ("x.view(-1, 4) + y.sum()", (8, 8), "['a'], None", "a=4 a=16 a=600"),
        (
            "torch.cat([x, x[:1]]) @ y",
            (2, 3),
            "[Dim('a', max=4)], ['b']",
            "a=1,b=2 a=3,b=4 a=4,b=5",
        ),
        ("x @ y", (8, 8), "['a'], None", ""),
    ],
    ids=range(4),
)
def test_sizes_are_those_within_the_limits_at_which_the_model_runs(
    body, lengths, shapes, labels, tmp_path, monkeypatch
):
    model = model_writer(tmp_path, monkeypatch)(f"""
from torch.export import Dim
class Applied(torch.nn.Module):
    def forward(self, x, y): return {body}
def build(): return Applied(), tuple(map(torch.randn, {lengths})), ({shapes})
""")
    assert [each.label.replace(" ", "") for each in sizes.resizings(model)] == labels.split()
