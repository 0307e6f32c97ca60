"""Graphs that tests write out, and passes that stand in a file."""

import textwrap

from conformance.files.graphs import graph_from
from conformance.graphs.onnx import expected
from tests.helpers import settings

_PRELUDE = """
import os, time
import onnx
from onnx import helper

def transform_onnx(content):
    model = onnx.load_from_string(content)
    writers = {name: node for node in model.graph.node for name in node.output}
    for node in model.graph.node:
        before = writers.get(node.input[0], onnx.NodeProto()) if node.input else onnx.NodeProto()
        rewrite(model, node, before)
    return model.SerializeToString()

def rewrite(model, node, before):
"""


def graph(nodes, inputs, constants=None, **fields):
    table = {
        "op": "graph",
        "nodes": nodes.split("; "),
        "inputs": inputs,
        "constants": constants or {},
    }
    return graph_from(table | fields)


def expectation(*arguments, **fields):
    return expected(graph(*arguments, **fields))


def of(dtype, values, **fields):
    return {"dtype": dtype, "values": values, **fields}


def pass_file(folder, body, name="my_pass"):
    """`body` changes a `node` of a `model`, whose first input comes from the node `before`."""
    path = folder / f"{name}.py"
    path.write_text(_PRELUDE + textwrap.indent(textwrap.dedent(body), "    "))
    return path


def backend(name, **options):
    return settings(backend=str(name), graphs="1", **options).graph_backends[0]
