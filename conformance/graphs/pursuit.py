"""A user's pass may change one graph in a thousand. Where it did, the graphs nearby are tried too."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import cast

from conformance.core.seeds import seed_for
from conformance.graphs.causes import Cause, Examiner
from conformance.graphs.trials import Rewritable, Trial, Wanted
from reports.format.grouping import grouped

Change = tuple[str, bool]  # A type of node, and whether the pass left fewer of them, or else more.

_VARIATIONS = 50
_GRAPHS_FOR_A_PURSUIT = 30  # So that a run takes about twice as long at most.
_LEAST_PURSUITS, _MOST_OF_A_KIND = 4, 4


def is_promising(trial: Trial) -> bool:
    return bool(trial.backend.runtime.module) and trial.rewritten is not None and trial.conforms


def most_promising(trials: Sequence[Trial], graphs: int) -> dict[Trial, Change]:
    """Of a job of so many graphs. One for each change comes first, and of those the rarest."""
    groups = grouped((change, each) for each in trials for change in _changes(each))
    chosen: dict[Trial, Change] = {}
    for _ in range(_MOST_OF_A_KIND):
        for change in sorted(groups, key=lambda each: len(groups[each])):
            if trial := next((each for each in groups[change] if each not in chosen), None):
                chosen[trial] = change
    return dict([*chosen.items()][: max(graphs // _GRAPHS_FOR_A_PURSUIT, _LEAST_PURSUITS)])


def causes_near(trial: Trial, change: Change, examiner: Examiner, wanted: Wanted) -> list[Cause]:
    """A variation that the pass still changes may be varied in its turn."""
    least = examiner.with_fewest_nodes(trial, lambda other: change in _changes(other))
    changed, found = [least.case], list[Cause]()
    draw = random.Random(seed_for(0, trial.case.digest))
    language = cast(Rewritable, examiner.language)
    for _ in range(_VARIATIONS):
        case = draw.choice([least.case, draw.choice(changed)])
        if expectation := language.varied(case, draw.getrandbits(62), wanted):
            if (again := examiner.tried(expectation)).symptom:
                found += [each for each in examiner.causes(again) if not each.gap]
            elif change in _changes(again):
                changed.append(again.case)
        if any(each.is_new for each in found):
            break
    return found


def _changes(trial: Trial) -> list[Change]:
    """A pass that only moves nodes, or changes their settings, has one without a type."""
    if not trial.sketch:
        return []
    kinds = Counter(node.kind for node in trial.case.nodes)
    kinds.subtract(node.kind for node in trial.sketch().nodes)
    return [(kind, count > 0) for kind, count in kinds.items() if count] or [("", False)]
