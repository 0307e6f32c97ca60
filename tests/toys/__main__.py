"""The `opconform` command, with one registration for the op and one for the runtime."""

import sys

from conformance import cli
from conformance.backends.records import Registry, Runtime
from conformance.backends.registry import GRAPH, ONNX, REGISTRY
from conformance.ops import CATALOGUE, Catalogue
from conformance.planning.settings import Registries

TOY = Runtime("toy", "tests.toys.runtime", (GRAPH,), (ONNX,), component="the toy runtime")
WITH_THE_OP = Catalogue((*CATALOGUE.homes, "tests.toys.op"))
WITH_THE_RUNTIME = Registry((*REGISTRY.runtimes, TOY))

if __name__ == "__main__":
    sys.exit(cli.main(sys.argv[1:], known=Registries(WITH_THE_OP, WITH_THE_RUNTIME)))
