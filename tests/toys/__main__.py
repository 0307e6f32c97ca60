"""The `opconform` command, with one registration for the op and one for the runtime."""

import sys

from conformance import cli
from conformance.backends.records import Registry, Runtime
from conformance.backends.registry import GRAPH, ONNX, REGISTRY
from conformance.ops import CATALOGUE, Catalogue

TOY = Runtime("toy", "tests.toys.runtime", (GRAPH,), (ONNX,), component="the toy runtime")
WITH_THE_OP = Catalogue((*CATALOGUE.homes, "tests.toys.op"))
WITH_THE_RUNTIME = Registry((*REGISTRY.runtimes, TOY))

if __name__ == "__main__":
    sys.exit(cli.main(sys.argv[1:], catalogue=WITH_THE_OP, registry=WITH_THE_RUNTIME))
