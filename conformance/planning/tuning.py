"""Picks the programs that the default profile builds as users do, since that takes far longer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.core.opsets import HOME_OPSET
from conformance.core.seeds import seed_for
from conformance.inputs.build import example_case
from conformance.ledger.matching import Ledger
from conformance.planning.plan import Job


def with_tuned(jobs: Sequence[Job], ledger: Ledger, seed: int) -> list[Job]:
    """One for each op and backend. The seed says which, and no gap is foreseen for it if that can be."""
    found, alike = list(jobs), defaultdict(list)
    for at, job in enumerate(jobs):
        for target in (target for target in job.targets if target.backend.runtime.tunes):
            alike[job.variant.op.name, target.backend.name].append((at, target))

    def rank(choice: tuple[int, Target]) -> tuple[bool, int]:
        at, target = choice
        name = f"{jobs[at].id} {target}"
        return target.opset not in (None, HOME_OPSET), seed_for(seed, name)

    def builds(choice: tuple[int, Target]) -> bool:
        variant = jobs[choice[0]].variant
        gaps = Ledger(gaps=ledger.gaps).scoped(Program(variant, choice[1]))
        return not (gaps.gaps and gaps.foresees_gap(example_case(variant)))

    for choices in alike.values():
        choices.sort(key=rank)
        at, chosen = next(filter(builds, choices), choices[0])
        targets = (replace(t, tuned=True) if t == chosen else t for t in found[at].targets)
        found[at] = replace(found[at], targets=tuple(targets))
    return found
