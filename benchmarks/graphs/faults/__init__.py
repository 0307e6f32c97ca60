"""Faulty rewrites of ONNX models, written without sight of the generator of graphs."""

from benchmarks.graphs.faults import algebra, fusions, layouts, numbers, sharing
from benchmarks.graphs.faults.fault import Fault

FAMILIES = {
    module.__name__.rpartition(".")[2]: [f for f in vars(module).values() if isinstance(f, Fault)]
    for module in (algebra, numbers, layouts, fusions, sharing)
}
FAULTS = [each for family in FAMILIES.values() for each in family]
