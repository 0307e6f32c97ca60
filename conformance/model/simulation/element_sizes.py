"""The size of each element of a model's result: what its error in a narrow dtype is a share of.

A score is small beside a box, and must keep its own digits. An embedding's element is small by chance, and
need not. Values alone do not tell the two apart, so the exact model is evaluated a few times with its real
inputs, the rows that it looks up and its last products varied. An element is as large as it then varies,
or as its channel is.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx

from conformance.core.dtypes import is_float, widened
from conformance.model.graph import plain
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.distance import channel_sizes, gaps, numbers, pooled
from conformance.model.layers.grouping import PROBABILITIES, PRODUCTS
from conformance.model.layers.survey import Survey, Tensors
from reference.numerics import Array, Format

_LEAST_PROBABILITY = 1e-3  # A smaller one need not keep its own digits.
_FAINT = 1e-4  # A subnormal channel below this share of the largest need not keep its own digits.
_VARIATION = 0.5
# An element that varies by less than this share of itself is a constant, as a mask is.
_STEADY = 0.01
_PAIRS = 4  # Of runs. One is enough where each channel has `_MANY` elements to tell its size.
_MANY = 16


def masked(form: Format) -> float:
    """A mask's constant is below this, whether it has been cut to the dtype's range or not."""
    return -form.largest / 2


@dataclass(frozen=True)
class ElementSizes:
    """`exact` has the watched tensors. `form` is the narrow dtype's."""

    survey: Survey
    exact: Tensors
    form: Format

    @property
    def limit(self) -> float:
        """The outputs must keep half of the dtype's digits."""
        return math.sqrt(self.form.u)

    def of(self, name: str) -> Array:
        return self._sizes[name][0]

    def masks(self, name: str) -> Array:
        """Where it holds a constant far below any other value, which hides as well at any size."""
        return self._sizes[name][1]

    def ties(self, name: str) -> Array:
        """Where a choice changes if what it is made from moves by no more than the limit."""
        true = numbers(self.exact[name])
        runs = (numbers(run[name]) for run in self._nudged if name in run)
        return np.any([true != true, *(run != true for run in runs if run.shape == true.shape)], 0)

    @cached_property
    def _nudged(self) -> list[Tensors]:
        return self._runs(self.limit, _PAIRS)

    @cached_property
    @np.errstate(all="ignore")
    def _sizes(self) -> dict[str, tuple[Array, Array]]:
        shapes = [numbers(array).shape for array in self.exact.values()]
        is_thin = any(math.prod(shape) < _MANY * max(shape, default=1) for shape in shapes)
        runs, found = self._runs(_VARIATION, _PAIRS if is_thin else 1), {}
        for name, array in self.exact.items():
            if not is_float((true := numbers(array)).dtype):
                continue
            others = (numbers(run[name]) for run in runs if name in run)
            moves = [gaps(each, true) for each in others if each.shape == true.shape]
            varies = np.nan_to_num(np.max([np.zeros(true.shape), *moves], 0), posinf=0)
            own = np.nan_to_num(np.abs(true), nan=0, posinf=0)
            is_steady = (varies < _STEADY * own) | np.isinf(true)
            lively = np.where(is_steady, 0, own)
            size = np.maximum(pooled(varies), channel_sizes(lively))
            size = np.minimum(size, max(lively.max(initial=0), self._least(name, varies)))
            size = self._with_dead_channels(size)
            if not varies.any():  # Nothing tells its channels from chance.
                size = np.full(true.shape, own.max(where=true > masked(self.form), initial=0))
            is_mask = is_steady & (true < masked(self.form)) & (true > masked(self.form)).any()
            found[name] = np.maximum(own, size), is_mask
        return found

    def _with_dead_channels(self, size: Array) -> Array:
        """Training leaves channels next to 0. The converter raises their weights to the least
        subnormal, and large activations multiply that.
        """
        floor = min(self.form.smallest_normal, _FAINT * size.max(initial=0))
        return np.where(size < floor / 64, 16 * floor, np.maximum(size, floor))

    def _least(self, name: str, varies: Array) -> float:
        """A tensor of tiny probabilities is not held to its own largest."""
        graph = self.survey.model.graph
        kinds = {graph.nodes[at].op_type for at in graph.before([name], self._last_products)}
        return min(varies.max(initial=0), _LEAST_PROBABILITY) if kinds & PROBABILITIES else 0

    @cached_property
    def _last_products(self) -> set[int]:
        model = self.survey.model
        products = {at for at, node in enumerate(model.graph.nodes) if node.op_type in PRODUCTS}
        return {
            at for at in model.graph.before(self.exact, products) & products if model.varies[at]
        }

    def _runs(self, share: float, pairs: int) -> list[Tensors]:
        """Each is also taken in the opposite direction, so that one of them passes a corner that is near."""
        return [self._run(sign * share, seed) for seed in range(pairs) for sign in (1, -1)]

    def _run(self, share: float, seed: int) -> Tensors:
        model, rng = self.survey.model, np.random.default_rng(seed)
        graph, squares = model.graph, dict[str, Array]()
        inputs = {name: self._varied(a, share, rng) for name, a in model.inputs.items()}

        def read(at: int, name: str, array: Array) -> Array:
            array = inputs.get(name, array)
            if at in self._last_products:
                squares[name] = np.square(widened(array))
            return array

        def change(at: int, name: str, array: Array) -> Array:
            node = graph.nodes[at]
            if name in self.survey.opaque or _looks_up(model, at):
                return self._varied(array, share, rng)
            if not is_float(array.dtype):
                return array
            if at in self._last_products:  # By the size of its terms.
                terms = plain.outputs(node, graph.opset, squares).get(name, 0)
                squares.clear()
                noise = _noise(rng, array.shape) / 2 + _noise(rng, _channels(node, array))
                return array + share * noise * np.sqrt(np.abs(terms))
            is_probability = node.op_type in PROBABILITIES
            return array + 2 * share * _LEAST_PROBABILITY if is_probability and share > 0 else array

        return self.survey.evaluated(change, read)

    def _varied(self, array: Array, share: float, rng: np.random.Generator) -> Array:
        """A mask stays as it is."""
        if not is_float(array.dtype) or np.isin(values := widened(array), (0, 1)).all():
            return array
        factors = np.exp(share * _noise(rng, values.shape))
        return np.asarray(np.where(values < masked(self.form), values, values * factors))


def _looks_up(model: ModelWithInputs, at: int) -> bool:
    """Whether the node turns whole numbers into reals, which are then as good as inputs."""
    node = model.graph.nodes[at]
    is_table = node.op_type == "Gather" and node.input[0] in model.graph.weights
    is_cast = node.op_type in ("Cast", "DequantizeLinear") and not model.is_real(node.input[0])
    return model.varies[at] and (is_table or is_cast)


def _noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Of either sign, and never near 0."""
    return rng.uniform(0.5, 1.5, shape) * rng.choice((-1, 1), shape)


def _channels(node: onnx.NodeProto, result: Array) -> tuple[int, ...]:
    """The shape of what a channel shares, and no pooling averages away."""
    if "Conv" in node.op_type:
        return (result.shape[1], *[1] * (result.ndim - 2))
    return result.shape[-1:]
