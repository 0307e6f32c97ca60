"""Programs that tests write out."""

from conformance.graphs.pytorch import expected
from tests.graphs.written import graph


def program(nodes, inputs, constants=None, **fields):
    return graph(nodes, inputs, constants, language="pytorch", **fields)


def expectation(*arguments, **fields):
    return expected(program(*arguments, **fields))
