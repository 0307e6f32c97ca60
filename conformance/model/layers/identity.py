"""What tells one model from another, and one fault of a layer from a worse one."""

import hashlib
import zlib
from collections.abc import Sequence

import numpy as np

from conformance.model.graph.graph import Graph
from conformance.model.layers.distance import numbers
from conformance.model.layers.survey import ACTUAL, TRUE, Survey, SurveyedLayer
from reference.numerics import Array
from reports.format.layers import NOT_FINITE


def digest_of(graph: Graph) -> str:
    """Of its nodes and weights, wherever those are stored. Comments and source lines do not count."""
    digest = hashlib.sha256()
    for node in graph.nodes:
        digest.update(repr((node.domain, node.op_type, [*node.input], [*node.output])).encode())
        for each in node.attribute:
            digest.update(each.SerializeToString(deterministic=True))
    for name in sorted(graph.weights):
        array = graph.weight(name)
        content = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
        digest.update(repr((name, array.dtype.name, array.shape, zlib.crc32(content))).encode())
    return digest.hexdigest()[:12]


def errors_of(survey: Survey, runs: Sequence[SurveyedLayer]) -> tuple[float | None, float | None]:
    """A layer's own error in root mean square, and its largest, each over the true result's. There are
    none unless it gives numbers of the right shape and dtype.
    """
    found = []
    for each in runs:
        if each.failure or each.verdict.symptom in ("dtype", "shape"):
            return None, None
        for name in each.layer.outputs:
            actual, true = (numbers(survey.kept[kind, name]) for kind in (ACTUAL, TRUE))
            if actual.shape != true.shape or true.dtype.hasobject:
                return None, None
            found.append(_errors(actual.astype(np.float64), true.astype(np.float64)))
    error, largest = np.minimum(np.max(found, axis=0), NOT_FINITE)
    return float(error), float(largest)


@np.errstate(all="ignore")
def _errors(actual: Array, true: Array) -> tuple[float, float]:
    """A wrong NaN or inf is off by the largest value. What is exact and negative may be a mask."""
    is_same = (actual == true) | (np.isnan(actual) & np.isnan(true))
    sizes = np.abs(true[np.isfinite(true) & (~is_same | (true > 0))])
    size = sizes.max(initial=0) or 1.0
    apart = np.nan_to_num(np.where(is_same, 0, np.abs(actual - true)) / size, nan=1, posinf=1)
    whole = np.linalg.norm(sizes / size) or np.sqrt(max(true.size, 1))
    return float(np.linalg.norm(apart) / whole), float(apart.max(initial=0))
