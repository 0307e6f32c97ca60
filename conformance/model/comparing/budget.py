"""Holds a lossy model to the budget, and tells what to keep in float."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from conformance.frontends.onnx.protos import UNNAMED, note_on
from conformance.model.comparing.conversion import Conversion
from conformance.model.comparing.ranking import Ranking
from conformance.model.comparing.trial import Trial
from conformance.model.simulation.keeping import Kept
from reference.numerics import Array
from reports.format.comparison import ModelComparison, OutputLoss
from reports.format.grouping import grouped

_HALF_THE_DIGITS = 2.0**-12  # Of float32.
_GENERATED = (
    "A loss depends on the data, and these inputs are generated. Give real ones with --inputs."
)
_FUSED = (
    "Some of the nodes to keep were fused under another name, so the converter may not find them. "
    "For a list that it takes, check against the very file that it was given."
)
_NEED_NAMES = (
    "Some of the nodes to keep have no names in the original, and a converter finds nodes by name. "
    "Name them first: for at, node in enumerate(model.graph.node): "
    'node.name = node.name or f"{node.op_type}_{at}"'
)


@dataclass(frozen=True, eq=False)
class Budget:
    trials: Sequence[Trial]
    limit: float
    tell: Callable[[str], None]

    def added_to(self, found: ModelComparison) -> ModelComparison:
        pair, outputs = self.trials[0].alignment.pair, self._outputs({})
        formats = [each for each in pair.converted.formats if each not in pair.original.formats]
        if not formats and all(each.error <= _HALF_THE_DIGITS for each in outputs):
            return found
        is_over = any(max(each.error, each.deployed or 0) > self.limit for each in outputs)
        found = replace(
            found,
            verdict="over budget" if is_over else "within budget",
            formats=tuple(each for each in formats or pair.converted.formats if "32" not in each),
            outputs=outputs,
            notes=(*found.notes, *[_GENERATED] * self.trials[0].runner.model.is_generated),
        )
        if why := self._why_not_ranked():
            return replace(found, notes=(*found.notes, f"The nodes are not ranked, since {why}."))
        costs, curve = tuple(self._ranking.costs()), tuple(self._ranking.curve())
        found = replace(found, ranking=tuple(each.node for each in costs), costs=costs, curve=curve)
        return self._with_nodes_to_keep(found) if is_over else found

    def _with_nodes_to_keep(self, found: ModelComparison) -> ModelComparison:
        kept, error = self._ranking.search.shortest()
        if not kept:
            return found
        outputs = {each: self._ranking.outputs_with(kept, each.alignment) for each in self.trials}
        nodes = self.trials[0].alignment.pair.original.source.nodes
        lack_names = any(note_on(node, UNNAMED) for node in nodes if node.name in kept)
        are_fused = any(each.has_fused(kept) for each in self._ranking.conversions)
        return replace(
            found,
            keep_float=tuple(dict.fromkeys(self._as_converters_call_them(kept))),
            kept=self._ranking.trade_off(kept, error),
            outputs=self._outputs(outputs),
            notes=(*found.notes, *[_NEED_NAMES] * lack_names, *[_FUSED] * are_fused),
        )

    def _as_converters_call_them(self, kept: Kept) -> Iterator[str]:
        """Dynamic quantization turns a Gemm into a MatMul of another name before it reads the list."""
        for pair in (each.pair for each in self._ranking.conversions):
            names = {node.name.removesuffix("_quant") for node in pair.converted.source.nodes}
            for node in (each for each in pair.original.source.nodes if each.name in kept):
                yield node.name
                if node.op_type == "Gemm" and f"{node.name}_MatMul" in names:
                    yield f"{node.name}_MatMul"

    def _why_not_ranked(self) -> str:
        if not all(each.is_aligned for each in self.trials):
            return "the two models do not meet again at their outputs"
        if not any(each.owners for each in self._ranking.conversions):
            return "the original has the same formats. Compare with the float model"
        return ""

    @cached_property
    def _ranking(self) -> Ranking:
        groups = grouped((each.alignment.pair.restored, each.alignment) for each in self.trials)
        ideal = {each.alignment: each.ideal_yardstick for each in self.trials}
        return Ranking([*map(Conversion, groups.values())], ideal, self.limit, self.tell)

    def _outputs(self, with_kept: Mapping[Trial, Mapping[str, Array]]) -> tuple[OutputLoss, ...]:
        self.tell("the outputs' error")
        rows = (row for trial in self.trials for row in _rows(trial, with_kept.get(trial)))
        return tuple(map(_worst_of, grouped((row.name, row) for row in rows).values()))


def _rows(trial: Trial, with_kept: Mapping[str, Array] | None) -> Iterator[OutputLoss]:
    yardstick = trial.yardstick
    deployed, kept = (
        yardstick.errors(each) if each else {} for each in (trial.deployed, with_kept)
    )
    for name, error in yardstick.errors(trial.stored).items():
        choices, changed = yardstick.changes(name, trial.stored)
        still = yardstick.changes(name, with_kept)[1] if with_kept else 0
        yield OutputLoss(
            name, error, trial.label, deployed.get(name), kept.get(name), choices, changed, still
        )


def _worst_of(rows: Sequence[OutputLoss]) -> OutputLoss:
    """The choices are counted over all the inputs."""
    return replace(
        max(rows, key=lambda each: each.error),
        deployed=max((each.deployed for each in rows if each.deployed is not None), default=None),
        kept=max((each.kept for each in rows if each.kept is not None), default=None),
        choices=sum(each.choices for each in rows),
        changed=sum(each.changed for each in rows),
        changed_kept=sum(each.changed_kept for each in rows),
    )
