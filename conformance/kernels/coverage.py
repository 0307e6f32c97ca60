"""Whether the inputs on which a kernel was judged are enough to call it right."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from conformance.core.op import Sizes
from conformance.kernels.lengths import is_fixed
from conformance.kernels.options import CONTIGUOUS
from conformance.kernels.recipes import Recipe
from conformance.kernels.search import NotDrawn
from conformance.kernels.special import INFINITY, NAN, SCORES
from conformance.kernels.trials import Status, Trial, Trials
from reference.numerics import Bounded

_SPECIAL = (NAN, INFINITY, SCORES)
_FEW = 150  # Inputs, with which not every kind of values may be reached.


@dataclass(frozen=True)
class KernelRecord:
    """So many inputs were `judged`, were `declined` by the kernel, or had too `weak` a bound.

    The `lengths` of each axis, the `kinds` of values and the `layouts` are those of the judged ones.
    The `backward` pass has a record of its own, which names the `gradients` that were checked.
    """

    judged: int
    declined: int
    weak: int
    lengths: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    kinds: tuple[str, ...] = field(default=(), repr=False)
    layouts: tuple[str, ...] = ()
    is_deterministic: bool = True
    backward: "KernelRecord | None" = None
    gradients: tuple[str, ...] = ()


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
    offered_lengths: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    lengths: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    special: defaultdict[Status, list[str]] = field(default_factory=lambda: defaultdict(list))
    output_shapes: list[tuple[Sizes, list[tuple[int, ...]]]] = field(default_factory=list)

    def count(self, trial: Trial) -> None:
        self.counts[trial.status] += 1

    def add_example(self, trial: Trial) -> None:
        self.count(trial)
        self._add_lengths(self._own_sizes, trial)
        if trial.status == "judged" and self._are_contiguous:
            self.layouts[CONTIGUOUS].add(trial.status)
        if trial.status == "declined":
            self.example_gap = f"the kernel declined the examples: {trial.why}"
        elif trial.status != "judged" and not _is_known_to_be_zero(trial):
            self.example_gap = f"the examples could not be judged: {trial.why}"

    def add(self, recipe: Recipe, trial: Trial) -> None:
        self.count(trial)
        if recipe.kind in _SPECIAL:  # Much of the answer is open on those, however good the bound.
            self.special[trial.status].append(recipe.kind)
            return
        self._add_lengths(recipe.sizes, trial)
        if trial.status == "outside" and not isinstance(trial, NotDrawn):
            return
        if 0 in recipe.sizes.values() or self.trials.is_empty(trial.case):
            return
        self.reasons.setdefault(trial.status, trial.why)
        # The first kinds are the hardest, so that a few inputs have more than their share of weak ones.
        if trial.status != "weak" or not self._are_few:
            self.offered_kinds.add(recipe.label)
        for layout in set(trial.case.layouts.values()):
            self.layouts[layout].add(trial.status)
        if trial.status == "judged":
            self.judged_kinds.add(recipe.label)

    @property
    def record(self) -> KernelRecord:
        return KernelRecord(
            self.counts["judged"],
            self.counts["declined"],
            self.counts["weak"],
            {axis: tuple(sorted(self.lengths[axis])) for axis in self._own_sizes},
            tuple(sorted({*self.judged_kinds, *self.special["judged"]})),
            tuple(layout for layout, statuses in self.layouts.items() if "judged" in statuses),
            self.trials.is_deterministic,
        )

    def shortfall(self) -> str:
        """Empty if enough was judged."""
        if not (gaps := list(self._gaps())):
            return ""
        head = f"nothing wrong was seen in {self.trials.name}, but not all of it could be checked"
        return "\n  ".join([head, *gaps]) + f"\n{self._summary()}"

    @property
    def _own_sizes(self) -> Sizes:
        return self.trials.example.sizes(self.trials.example.variant())

    @property
    def _are_few(self) -> bool:
        return (self.trials.options.cases or _FEW) < _FEW

    @property
    def _are_contiguous(self) -> bool:
        return all(each.is_contiguous() for each in self.trials.formula.tensors.values())

    def _add_lengths(self, sizes: Sizes, trial: Trial) -> None:
        is_empty = 0 in sizes.values()
        for axis, size in sizes.items():
            if not (size and is_empty):
                self.offered_lengths[axis].add(size)
                if trial.status == "judged":
                    self.lengths[axis].add(size)
        if trial.judged:
            self.output_shapes.append(
                (sizes, [np.shape(a.value) for a in trial.judged.truth.answers])
            )

    def _gaps(self) -> Iterator[str]:
        if self.example_gap:
            yield self.example_gap
        judged, offered = len(self.judged_kinds), len(self.offered_kinds)
        weak = self.counts["weak"] - len(self.special["weak"])
        cases, tried = self.trials.options.cases, self.counts.total() - self.counts["outside"]
        if not (offered or weak) and cases != 1:
            yield "the formula overflows, is undefined or is empty on every input that was generated"
        elif 2 * judged < offered:
            yield f"only {judged} of {offered} kinds of values were judged"
        elif not judged and cases != 1:
            yield "the bound is too wide on every input that was generated"
        elif cases and tried < cases:
            yield f"only {tried} of the {cases} inputs that were asked for could be made"
        if weak > 3 * self.counts["judged"]:
            yield "the bound is too wide on more than three inputs in four"
        unjudged = [k for k, v in self.layouts.items() if "weak" in v and "judged" not in v]
        # Broadcast rows are all alike, which leaves nothing but cancellation of a norm across them.
        if unjudged := [layout for layout in unjudged if layout != "broadcast"]:
            yield f"the bound is too wide on every input in these layouts: {', '.join(unjudged)}"
        for axis in self._own_sizes if judged else ():
            if len(lengths := self.lengths[axis] - {0}) < 2 and self._should_vary(axis):
                yield (
                    f"the axis {axis} never varied: only the length {min(lengths)} was "
                    "judged. If it is fixed, write _ for it"
                )

    def _should_vary(self, axis: str) -> bool:
        """Unless the caller allowed it one length, or asked for too few inputs to get to it."""
        options = self.trials.options
        if options.cases:
            return len(self.offered_lengths[axis] - {0}) > 1
        return not is_fixed(options.sizes, axis)

    def _summary(self) -> str:
        record = self.record
        declined = f" ({self.reasons['declined']})" if "declined" in self.reasons else ""
        undrawn = (
            f" Others were left out: {self.reasons['outside']}."
            if "outside" in self.reasons
            else ""
        )
        return (
            f"Inputs: {record.judged} judged, {record.declined} declined{declined}, "
            f"{record.weak} with too wide a bound.{undrawn}"
        )


def _is_known_to_be_zero(trial: Trial) -> bool:
    """As the layer norm of a constant example is. It does no harm there that 0 would pass."""
    return trial.judged is not None and all(
        isinstance(answer, Bounded) and not np.any(answer.value) and np.all(answer.bound < np.inf)
        for answer in trial.judged.truth.answers
    )
