"""How far a lossy model's outputs are from its original's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.core.dtypes import is_float
from conformance.frontends.onnx import moves
from conformance.model.comparing.original import OriginalValues
from conformance.model.graph import plain
from conformance.model.layers.distance import gaps, numbers
from reference.numerics import Array
from reports.format.layers import NOT_FINITE

MASKED = -1e4  # A mask's constant is about this, or lower.
_SCORING = ("Softmax", "LogSoftmax", "MatMul", "Gemm")


@np.errstate(all="ignore")
def relative_error(found: Array | None, true: Array) -> float:
    """In root mean square. Of whole numbers, it is the share that changes."""
    if found is None or (found := numbers(found)).shape != (true := numbers(true)).shape:
        return NOT_FINITE
    if not (is_float(true.dtype) and is_float(found.dtype)):
        return float(np.mean(found != true)) if true.size else 0
    counts = ~(_masks(true) & (found <= MASKED / 2))
    apart, size = (
        np.where(counts, gaps(found, true), 0),
        np.where(counts & np.isfinite(true), true, 0),
    )
    if not (largest := apart.max(initial=0)):
        return 0
    ratio = np.linalg.norm(apart.ravel() / largest) / np.linalg.norm(size.ravel() / largest)
    return float(ratio) if ratio < NOT_FINITE else NOT_FINITE


def finite(value: Array) -> Array:
    array = numbers(value)
    return np.isfinite(array) if is_float(array.dtype) else np.ones(array.shape, bool)


def _masks(true: Array) -> Array:
    """One constant far below the other values. It hides as well at any size, and would hide their errors."""
    low = true[np.isfinite(true) & (true <= MASKED * 0.99)]
    is_constant = not low.size or np.ptp(low) <= 0.02 * np.abs(low.max())
    found = true <= MASKED * 0.99
    return found & bool(is_constant and not found.all())


@dataclass(frozen=True, eq=False)
class Yardstick:
    """`true` has the original's outputs by their names."""

    values: OriginalValues
    true: Mapping[str, Array]

    def error(self, found: Mapping[str, Array]) -> float:
        return max(self.errors(found).values(), default=0)

    def errors(self, found: Mapping[str, Array]) -> dict[str, float]:
        """Of each output, and of each part that one is joined from: scores are small beside boxes."""
        errors = {name: relative_error(found.get(name), true) for name, true in self.true.items()}
        for name, part, where in self._parts:
            if name in found and found[name].shape == where.shape:
                errors[f"{name}, its part {part}"] = relative_error(
                    found[name][where], self.true[name][where]
                )
        return errors

    def changes(self, name: str, outputs: Mapping[str, Array]) -> tuple[int, int]:
        """How many classes or tokens an output chooses, and how many of those are others now."""
        if name not in self.true:
            return 0, 0
        true, found = numbers(self.true[name]), numbers(outputs.get(name, np.empty(0)))
        is_scores = is_float(true.dtype)
        if is_scores and not (true.size and true.shape[-1:] > (1,) and self._holds_scores(name)):
            return 0, 0
        if found.shape != true.shape:
            found = np.full(true.shape, np.nan)
        if is_scores:
            true, found = true.argmax(-1), np.where(np.isnan(found).any(-1), -1, found.argmax(-1))
        return np.size(true), int(np.count_nonzero(found != true))

    def _holds_scores(self, name: str) -> bool:
        """Whether it comes of a softmax, or of a product and its bias."""
        model = self.values.model
        name = model.ends[name]
        while (at := model.graph.writers.get(name)) is not None:
            node, taken = model.graph.nodes[at], [*filter(model.is_varying, model.graph.reads[at])]
            if (
                node.op_type in _SCORING
                or len(taken) != 1
                or node.op_type not in ("Identity", "Cast", "Reshape", "Add")
            ):
                return node.op_type in _SCORING
            name = taken[0]
        return False

    @cached_property
    def _parts(self) -> list[tuple[str, str, Array]]:
        return [(name, *part) for name in self.true for part in self._parts_of(name)]

    def _parts_of(self, output: str) -> Iterator[tuple[str, Array]]:
        """Each with where it lies in the output."""
        graph, values, path = self.values.model.graph, self.values, []
        name = values.model.ends[output]
        while (
            name in graph.writers
            and (node := graph.nodes[graph.writers[name]]).op_type in moves.PICKS
        ):
            path.append((node, name))
            name = node.input[0]
        if (
            name not in graph.writers
            or node.op_type != "Concat"
            or not is_float(self.true[output].dtype)
        ):
            return
        marks = {
            each: np.full(values[each].shape, at, np.int32) for at, each in enumerate(node.input)
        }
        where = plain.moved(node, graph.opset, marks)[name]
        for move, result in reversed(path):
            given = {each: values[each] for each in move.input[1:] if each} | {move.input[0]: where}
            where = plain.moved(move, graph.opset, given)[result]
        for at, part in enumerate(node.input):
            if values.model.is_varying(part) and self.true[output][where == at].any():
                yield part, where == at
