"""How far a deviation moves each element of the model's result, beside what honest rounding does.

The exact model is evaluated with what a layer got wrong added to that layer's output. With every
deviation added, what is left between it and the runtime is one sample of honest rounding. That settles
the plain cases, and the others take the `RoundingSpread`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from conformance.core.dtypes import is_float, widened
from conformance.frontends.onnx.protos import type_of
from conformance.frontends.onnx.rules.quantized.groups import ON_CODES
from conformance.model.layers.distance import (
    channel_sizes,
    distance,
    gaps,
    multiples,
    numbers,
    pooled,
)
from conformance.model.layers.grouping import PROBABILITIES, PRODUCTS
from conformance.model.layers.qdq import DEQUANTIZE, holds_codes
from conformance.model.layers.rounding_spread import MOST_RUNS, RoundingSpread, one_rounding
from conformance.model.layers.survey import ACTUAL, TRUE, Survey, SurveyedLayer, Tensors
from reference.numerics import FORMATS, Array
from reference.numerics.summation import SIGMAS
from reports.format.layers import NOT_FINITE

_MOST_RMS = 2  # Two draws of the same rounding noise differ by as much.
_MOST_ALONE = 16  # Each takes a pass through the model.
_WITH_TAILS = PROBABILITIES | {"Elu", "Selu", "Celu", "Softplus", "Mish", "Swish", "QuickGelu"}
_WITH_TAILS |= {"silu", "swish"}  # As the activation of a CausalConvWithState.
_LONGEST_TAIL = 16  # A gate multiplies its error by its input, and is shut past this.
_ROUNDING_OF_ONE = FORMATS["float32"].u


@dataclass(frozen=True)
class Effect:
    """At the element that it moves most, of those where it stands out, as shares of that channel's size."""

    moved: float
    rounding: float
    matters: bool
    together: bool = False


@dataclass(frozen=True)
class Effects:
    survey: Survey
    _sampled: dict[str, Array] = field(default_factory=dict)

    @property
    def exact(self) -> Tensors:
        return self.survey.exact

    @cached_property
    def spread(self) -> RoundingSpread:
        return RoundingSpread(self.survey)

    def of_each(self) -> dict[SurveyedLayer, Effect]:
        """Of each deviation that has values."""
        slight = [each for each in self._deviating if self._is_slight(each)]
        others = [each for each in self._deviating if each not in slight]
        found = self._of_group(slight, True) | self._of_group(others, False)
        return {
            each: replace(effect, matters=effect.matters or self._miscounts(each))
            for each, effect in found.items()
        }

    def _miscounts(self, surveyed: SurveyedLayer) -> bool:
        """Whether it computes on codes. That is exact, so a deviation is a fault however little it moves.
        Only an activation's table may be a code off. Merely to dequantize is to round like any other node.
        """
        model, layer = self.survey.model, surveyed.layer
        kinds = {kind.removeprefix("QLinear") for kind in layer.working(model)}
        is_table = not _WITH_TAILS.isdisjoint(kinds) and all(
            np.abs(numbers(actual).astype(float) - numbers(true)).max(initial=0) <= 1
            for actual, true in self._pairs(surveyed)
        )
        own = (model.graph.nodes[at] for at in layer.nodes if model.varies[at])
        on_codes = {node.op_type for node in own if type_of(node) in ON_CODES}
        return not is_table and bool(on_codes - {DEQUANTIZE} or (on_codes and kinds & PRODUCTS))

    def is_rounding(self, name: str, apart: Array, times: float = 1) -> bool:
        """Whether two honest evaluations may lie so far apart in each element of this watched tensor."""
        if not _is_beyond(multiples(apart, 2 * times * self._sample(name))):
            return True
        for runs in (2, 4, MOST_RUNS):  # Fewer runs make it harder to pass, and take less time.
            spread = self.spread.of(name, runs)
            if spread is None or spread.shape != apart.shape:
                return False
            if not _is_beyond(multiples(apart, math.sqrt(2) * times * spread)):
                return True
        return False

    def tie_before(self, name: str) -> str:
        """A node on the way to this tensor whose choice rounding is shown to change, if there is one."""
        self.spread.of(name)
        graph = self.survey.model.graph
        return next(
            (graph.nodes[at].name for at in sorted(self.spread.ties & graph.before([name]))), ""
        )

    def _of_group(
        self, every: Sequence[SurveyedLayer], is_slight: bool
    ) -> dict[SurveyedLayer, Effect]:
        """Those that matter only all together are each given that. A layer's iterations count as one."""
        by_node = self.survey.by_node

        def of(some: Sequence[SurveyedLayer]) -> Effect:
            changed = self._with_all if len(some) == len(self._deviating) else self._with(some)
            return replace(self._effect(changed, is_slight), together=len(by_node(some)) > 1)

        if not every:
            return {}
        joint, nodes = of(every), by_node(sorted(every, key=self._own_size, reverse=True))
        if len(nodes) == 1 or not joint.matters:
            return dict.fromkeys(every, joint)
        found: dict[SurveyedLayer, Effect] = {}
        rest = [each for runs in nodes[_MOST_ALONE:] for each in runs]
        for some in filter(None, (*nodes[:_MOST_ALONE], rest)):
            found |= dict.fromkeys(some, of(some))
        # One that matters alone must not hide others that do so together.
        left = [each for each in every if not found[each].matters]
        if len(left) < len(every):
            joint = of(left) if len(by_node(left)) > 1 else Effect(0, 0, False)
        return found | dict.fromkeys(left, joint) if joint.matters else found

    @cached_property
    def _deviating(self) -> list[SurveyedLayer]:
        """Not a selection that keeps too many or too few, which matters in any case."""
        return [
            each
            for each in self.survey.deviating
            if each.verdict.symptom not in ("dtype", "shape")
            and all(a.shape == b.shape and not a.dtype.hasobject for a, b in self._pairs(each))
        ]

    def _is_slight(self, surveyed: SurveyedLayer) -> bool:
        """Whether an activation has only lost the digits of its tail, by rounding beside 1 in float32."""
        kinds = set(surveyed.layer.kind(self.survey.model).split(" + "))
        last = self.survey.model.graph.nodes[surveyed.layer.last]
        kinds |= {each.s.decode() for each in last.attribute if each.name == "activation"}
        most = SIGMAS * _ROUNDING_OF_ONE * (1 if kinds <= PROBABILITIES else _LONGEST_TAIL)
        errors = (gaps(*map(numbers, pair)).max(initial=0) for pair in self._pairs(surveyed))
        return not _WITH_TAILS.isdisjoint(kinds) and all(each <= most for each in errors)

    def _own_size(self, surveyed: SurveyedLayer) -> float:
        return max(distance(*pair) for pair in self._pairs(surveyed))

    def _pairs(self, surveyed: SurveyedLayer) -> Iterator[tuple[Array, Array]]:
        """Each output as the runtime gave it, and as it should be."""
        kept = self.survey.kept
        return ((kept[ACTUAL, name], kept[TRUE, name]) for name in surveyed.layer.outputs)

    @cached_property
    def _with_all(self) -> Tensors:
        return self._with(self._deviating) if self._deviating else self.exact

    def _with(self, deviating: Sequence[SurveyedLayer]) -> Tensors:
        kept, names = self.survey.kept, {name for each in deviating for name in each.layer.outputs}

        def deviate(at: int, name: str, array: Array) -> Array:
            if name not in names or array.shape != (actual := widened(kept[ACTUAL, name])).shape:
                return array
            true = widened(kept[TRUE, name])
            if not is_float(array.dtype):
                return np.where(actual == true, array, actual)
            return np.where(np.isfinite(actual - true), array + (actual - true), actual)

        return self.survey.evaluated(deviate, as_run=True)

    def _residual(self, name: str) -> Array:
        """What the runtime's rounding did. An element that it lost is no sample of that."""
        actual = numbers(self.survey.kept[ACTUAL, name])
        true = numbers(self._with_all.get(name, self.exact[name]))
        if actual.shape != true.shape or not is_float(true.dtype):
            return np.zeros(actual.shape)
        return np.nan_to_num(gaps(actual, true), posinf=0)

    def _sample(self, name: str) -> Array:
        """A yardstick from that one sample. It keeps at least half of each channel's digits."""
        if name not in self._sampled:
            found, true = self._residual(name), numbers(self.exact[name])
            if is_float(true.dtype) and true.shape == found.shape:
                found = pooled(np.maximum(found, one_rounding(self.survey, name, true)))
                found = np.minimum(found, self._coarsest * channel_sizes(true))
            self._sampled[name] = found
        return self._sampled[name]

    @property
    def _coarsest(self) -> float:
        """No yardstick is a larger share of a value: rounding that costs more shows no fault harmless."""
        return self.survey.half_the_digits / SIGMAS

    def _yardstick(self, name: str, true: Array) -> Array:
        """The spread tells how rounding falls on the elements, and the sample how much of it this
        runtime has. A sum is derived for any order, which is far more than most kernels lose.
        """
        spread = self.spread.of(name)
        if spread is None or spread.shape != true.shape:
            return self._sample(name)
        shares = multiples(self._residual(name), spread)[spread > 0]
        level = min(math.sqrt(np.mean(shares**2)), 1) if shares.size else 1
        found = np.maximum(level * np.nan_to_num(spread), one_rounding(self.survey, name, true))
        return np.minimum(found, self._coarsest * channel_sizes(true).max(initial=0))

    def _effect(self, changed: Tensors, is_slight: bool) -> Effect:
        found = [self._effect_on(name, changed.get(name), is_slight) for name in self.exact]
        return max(found, key=lambda each: (each.matters, each.moved), default=Effect(1, 0, True))

    @np.errstate(all="ignore")
    def _effect_on(self, name: str, changed: Array | None, is_slight: bool) -> Effect:
        """A tensor that can no longer be worked out has moved. A few of float32's roundings of the
        element's channel do not count, nor for a slight deviation those of the whole tensor.
        """
        true = numbers(self.exact[name])
        if changed is None or (changed := numbers(changed)).shape != true.shape:
            return Effect(1, 0, True)
        apart = gaps(changed, true)
        if not (is_float(true.dtype) and apart.any()):
            is_tie = bool(apart.any()) and self.is_rounding(name, apart)
            moved = float(apart.any())
            if moved and holds_codes(self.survey.model.graph, name):
                moved = _share_of_the_range(changed, true)
            return Effect(moved, moved * is_tie, bool(moved and not is_tie))
        yardstick, sizes = self._sample(name), channel_sizes(true)
        floor = _MOST_RMS * min(_ROUNDING_OF_ONE, (self._coarsest * SIGMAS) ** 2) * sizes
        if is_slight:
            floor = np.full(true.shape, max(yardstick.max(), floor.max(), _ROUNDING_OF_ONE))
        is_gross = apart.max() > SIGMAS * max(self._coarsest * sizes.max(), floor.max())
        if not is_gross and multiples(apart, np.maximum(yardstick, floor)).max() > _MOST_RMS:
            yardstick = self._yardstick(name, true)
        shares = multiples(apart, yardstick := np.maximum(yardstick, floor))
        # In one row, an element may be small by chance.
        if true.size == max(true.shape, default=1):
            sizes = np.full(true.shape, sizes.max())
        sizes, stands_out = np.where(sizes > 0, sizes, 1), shares >= min(shares.max(), SIGMAS)
        at = np.unravel_index(np.argmax(np.where(stands_out, apart / sizes, -1)), shares.shape)
        moved = min(float(apart[at] / sizes[at]), NOT_FINITE)
        return Effect(moved, float(yardstick[at] / sizes[at]), _is_beyond(shares))


def _is_beyond(shares: Array) -> bool:
    worst = shares.max(initial=0)
    return bool(worst > SIGMAS or (shares.size > 16 and np.mean(shares**2) > _MOST_RMS**2))


def _share_of_the_range(changed: Array, codes: Array) -> float:
    wide = codes.astype(np.float64)
    return min(float(np.abs(changed - wide).max() / max(np.ptp(wide), 1)), 1)
