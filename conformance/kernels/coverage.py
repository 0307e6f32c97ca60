"""Whether the inputs on which a kernel was judged are enough to call it right."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from conformance.kernels.recipes import Recipe
from conformance.kernels.trials import Status, Trial, Trials
from reference.numerics import Bounded


@dataclass(frozen=True)
class KernelRecord:
    """So many inputs were `judged`, were `declined` by the kernel, or had too `weak` a bound."""

    judged: int
    declined: int
    weak: int
    is_deterministic: bool = True


@dataclass
class KernelCoverage:
    """Only an input that is not empty counts towards the kinds of values and the lengths of axes."""

    trials: Trials
    counts: Counter[Status] = field(default_factory=Counter)
    reasons: dict[Status, str] = field(default_factory=dict)
    example_gap: str = ""
    offered_kinds: set[str] = field(default_factory=set)
    judged_kinds: set[str] = field(default_factory=set)
    layouts: defaultdict[str, set[Status]] = field(default_factory=lambda: defaultdict(set))
    lengths: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    def add_example(self, trial: Trial) -> None:
        self.counts[trial.status] += 1
        if trial.status == "declined":
            self.example_gap = f"the kernel declined the examples: {trial.why}"
        elif trial.status != "judged" and not _is_known_to_be_zero(trial):
            self.example_gap = f"the examples could not be judged: {trial.why}"

    def add(self, recipe: Recipe, trial: Trial) -> None:
        self.counts[trial.status] += 1
        if trial.status == "outside" or self.trials.is_empty(trial.case):
            return
        self.reasons.setdefault(trial.status, trial.why)
        self.offered_kinds.add(recipe.kind)
        # Broadcast rows are all alike, which leaves nothing but cancellation of a norm across them.
        for layout in set(trial.case.layouts.values()) - {"broadcast"}:
            self.layouts[layout].add(trial.status)
        if trial.status == "judged":
            self.judged_kinds.add(recipe.kind)
            for axis, size in recipe.sizes.items():
                self.lengths[axis].add(size)

    @property
    def record(self) -> KernelRecord:
        return KernelRecord(self.counts["judged"], self.counts["declined"], self.counts["weak"])

    def gaps(self) -> Iterator[str]:
        if self.example_gap:
            yield self.example_gap
        judged, offered, weak = len(self.judged_kinds), len(self.offered_kinds), self.counts["weak"]
        if not offered:
            yield "the formula overflows, is undefined or is empty on every input that was generated"
        elif 2 * judged < offered:
            yield f"only {judged} of {offered} kinds of values were judged"
        if weak > 3 * self.counts["judged"]:
            yield "the bound is too wide on more than three inputs in four"
        if unjudged := [k for k, v in self.layouts.items() if "weak" in v and "judged" not in v]:
            yield f"the bound is too wide on every input in these layouts: {', '.join(unjudged)}"
        example = self.trials.example
        for axis in example.sizes(example.variant()) if judged else ():
            if len(self.lengths[axis]) < 2:
                yield (
                    f"the axis {axis} never varied: only the length {min(self.lengths[axis])} was "
                    "judged. If it is fixed, write _ for it"
                )

    def summary(self) -> str:
        record = self.record
        declined = f" ({self.reasons['declined']})" if "declined" in self.reasons else ""
        return (
            f"Inputs: {record.judged} judged, {record.declined} declined{declined}, "
            f"{record.weak} with too wide a bound."
        )


def _is_known_to_be_zero(trial: Trial) -> bool:
    """As the layer norm of a constant example is. It does no harm there that 0 would pass."""
    return trial.judged is not None and all(
        isinstance(answer, Bounded) and not np.any(answer.value) and np.all(answer.bound < np.inf)
        for answer in trial.judged.truth.answers
    )
