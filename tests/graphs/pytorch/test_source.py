"""A program is spelled as a user would write it, and only from the table of calls."""

import pytest

from conformance.graphs.pytorch.source import source, statement, written
from reports.format.graphs import node_from
from tests.graphs.pytorch.written import expectation, program

WRITES = program(
    "v = getitem(x, index=':, 1:'); w = add_(v, c); y = sub(w, input=2)",
    {"x": [[1, 2]]},
    {"c": [3]},
)


def test_the_source_writes_through_the_view():
    assert source(WRITES).splitlines() == [
        "class Program(torch.nn.Module):",
        "    def __init__(self, c):",
        "        super().__init__()",
        '        self.register_buffer("c", c)',
        "",
        "    def forward(self, x):",
        "        c = self.c",
        "        v = x[:, 1:]",
        "        v.add_(c)",
        "        y = 2 - v",
        "        return (y,)",
    ]


def test_an_exporter_gets_clones_of_what_is_written():
    lines = [each.strip() for each in source(WRITES, clones=True).splitlines()]
    assert written(WRITES) == ("x",)
    assert lines.index("x = x.clone()") < lines.index("v = x[:, 1:]")
    assert lines[-1] == "return y, x"


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("y = add(x, z, alpha=2)", "y = torch.add(x, z, alpha=2)"),
        ("y = sum(x, keepdim=True, dim=[0, -1])", "y = x.sum(dim=(0, -1), keepdim=True)"),
        ("y = clamp(x, max=-inf)", 'y = x.clamp(max=float("-inf"))'),
        ("y = to(x, dtype='int32')", "y = x.to(torch.int32)"),
        ("y = setitem_(x, i, v, index='..., @, ::2')", "x[..., i, ::2] = v"),
        ("y = index_put(x, i, j, v)", "y = x.index_put((i, j), v)"),
        ("y = cat(a, b, a, dim=1)", "y = torch.cat([a, b, a], dim=1)"),
        ("y = unbind(x)", "(y,) = x.unbind()"),
    ],
)
def test_a_node_is_one_statement(line, text):
    assert statement(node_from(line)) == text


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("y = load(x)", "cannot call load"),
        ("y = torch.save(x)", "cannot call torch.save"),
        ("y = __class__(x)", "cannot call __class__"),
        ("y = getitem(x, index='print(1)')", "is not an index"),
        ("y = getitem(x, index='0] + print(1) + x[0')", "is not an index"),
        ("y = to(x, dtype='load')", "is none of"),
        ("y = add(x, other='print(1)')", "is not a number"),
        ("y = view(x, shape=['a'])", "is not a number"),
        ("y = neg(x, out=1)", "does not fit"),
        ("y = neg(x, x)", "does not fit"),
        ("y = mul(x)", "does not fit"),
        ("y = mul(input=9, other=9)", "does not fit"),
        ("torch = neg(x)", "cannot be named"),
        ("y = neg_()", "does not fit"),
        ("y, z = neg_(x)", "one small tensor"),
        ("y = max(x, dim=0)", "one small tensor"),
        ("y = view(x, shape=[3])", "fails"),
    ],
)
def test_what_is_no_call_of_the_table_is_refused(line, told):
    with pytest.raises(ValueError, match=told):
        expectation(line, {"x": [1, 2]})
