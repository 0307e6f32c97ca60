"""What changed between two model checks. Each verdict counts as a cell: on a configuration, on one of its
layers, on 16 bits, and on the model beside its original.
"""

from collections.abc import Callable, Iterator

from reports.compare import conversions, layers
from reports.compare.changes import Verdict
from reports.format.acceptance import with_room
from reports.format.checks import NOT_CHECKED, SOUND, Configuration, ModelCheck
from reports.format.runs import CellKey

ADDED = "sound, and not in the old run"
_MODEL, _NARROW = "the model", "the simulation"
# Ever looser. Only the opset may change without a configuration being lost.
_PAIRINGS: tuple[Callable[[Configuration], object], ...] = (
    lambda each: (each.backend, each.dtype, each.opset),
    lambda each: (each.backend, each.dtype),
    lambda each: each.backend,
    lambda each: None,
)


def verdicts(old: ModelCheck | None, new: ModelCheck | None) -> Iterator[tuple[CellKey, Verdict]]:
    before, after = (each or ModelCheck("") for each in (old, new))
    pairs, kept = _paired(before, after), set()
    for at, now in enumerate(after.configurations):
        was = before.configurations[pairs[at]] if at in pairs else None
        found = _of_pair(before, was, after, now) if was else [(_MODEL, _alone(now))]
        yield from ((_place(what, now), verdict) for what, verdict in found)
        kept |= (
            {pairs[at]} if was and (was.backend, was.dtype) == (now.backend, now.dtype) else set()
        )
    for at, was in enumerate(before.configurations):
        if at not in kept:
            yield _place(_MODEL, was), ("not compared", "not in the new run")
    for first in (*after.configurations, *before.configurations)[:1]:
        changes = conversions.verdicts(before.comparison, after.comparison)
        yield from ((_place(what, first), verdict) for what, verdict in changes)


def _place(what: str, found: Configuration) -> CellKey:
    return what, found.backend, found.dtype, found.opset


def _paired(old: ModelCheck, new: ModelCheck) -> dict[int, int]:
    """For each new configuration, the old one that only it is like."""
    pairs: dict[int, int] = {}
    for key in _PAIRINGS:
        olds = {i: key(c) for i, c in enumerate(old.configurations) if i not in pairs.values()}
        news = {j: key(c) for j, c in enumerate(new.configurations) if j not in pairs}
        for j, own in news.items():
            alike = [i for i in olds if olds[i] == own]
            if len(alike) == [*news.values()].count(own) == 1:
                pairs[j] = alike[0]
    return pairs


def _alone(now: Configuration) -> Verdict:
    if now.outcome not in (SOUND, NOT_CHECKED):
        return "new", now.outcome
    return "not compared", ADDED if now.outcome == SOUND else "not in the old run"


def _of_pair(
    old: ModelCheck, was: Configuration, new: ModelCheck, now: Configuration
) -> list[tuple[str, Verdict]]:
    found = [(_MODEL, _of_outcomes(was, now)), *layers.verdicts(was, now)]
    found += _of_calls(old, was, new, now)
    found += [(_NARROW, each) for each in [_of_simulations(was, now)] if each]
    return found


def _of_outcomes(was: Configuration, now: Configuration) -> Verdict:
    step = f"{was.outcome} → {now.outcome}"
    if now.outcome not in (SOUND, NOT_CHECKED) and was.outcome != now.outcome:
        return "new", step
    if gained := [each for each in _faults(now) if each not in _faults(was)]:
        return "new", f"also wrong: {'; '.join(gained)}"
    # Behind a fault that stays, as much may have gone unchecked as without it.
    has_lost = was.layers.judged and not now.inspection and was.inspection
    if now.outcome == NOT_CHECKED or has_lost or now.gaps or now.coverage.open:
        return "not compared", "; ".join(now.gaps) or "not all of the model could be checked"
    if now.outcome == was.outcome:
        return "unchanged", ""
    is_mended = was.outcome != NOT_CHECKED and not (now.inspection and now.inspection.accepted)
    return "fixed" if is_mended else "unchanged", step


def _faults(found: Configuration) -> list[str]:
    """Those that lie in no layer and no call."""
    outputs = [
        f"the output {m.output}{f' at {m.inputs}' * bool(m.inputs)}"
        for m in found.measurements
        if m.verdict == "wrong"
    ]
    if not (inspection := found.inspection):
        return [*dict.fromkeys(outputs)]
    deployed = [
        "the deployed model differs from the inspected one"
    ] * inspection.differs_as_deployed
    return [*dict.fromkeys(outputs), *deployed, *inspection.faults_of_the_file]


def _of_calls(
    old: ModelCheck, was: Configuration, new: ModelCheck, now: Configuration
) -> Iterator[tuple[str, Verdict]]:
    """A line's number changes with any edit above it, so calls are told apart by their modules."""
    before, after = _wrong_calls(old, was), _wrong_calls(new, now)
    for (call, symptom), text in after.items():
        if (call, symptom) not in before:
            yield f"{call} ({symptom})", ("new", f"wrong: {text}")
    unjudged = {_call(new, at) for at in now.unjudged}
    for call, symptom in (each for each in before if each not in after):
        is_open = call in unjudged or now.does_not_run
        told: Verdict = (
            ("not compared", "no longer judged") if is_open else ("fixed", "no longer wrong")
        )
        yield f"{call} ({symptom})", told


def _wrong_calls(check: ModelCheck, found: Configuration) -> dict[tuple[str, str], str]:
    return {(_call(check, p.site), p.symptom): p.text for p in found.problems if not p.is_note}


def _call(check: ModelCheck, at: int) -> str:
    site = check.sites[at] if 0 <= at < len(check.sites) else None
    return f"the call of {site.op} in {site.module or 'the model'}" if site else "a call"


def _of_simulations(was: Configuration, now: Configuration) -> Verdict | None:
    before, after = was.simulation, now.simulation
    if not after:
        is_lost = before and was.dtype == now.dtype
        return ("not compared", "16 bits are no longer simulated") if is_lost else None
    dtype = after.dtype or now.dtype
    if not before or before.is_enough != after.is_enough:
        if not after.is_enough:
            return "new", f"{dtype} is {'no longer' if before else 'not'} enough"
        return ("fixed", f"{dtype} is now enough") if before else None
    counts = len(was.keep_float32), len(now.keep_float32)
    kept = "{:,} → {:,} nodes to keep in float32".format(*counts) * (counts[0] != counts[1])
    if after.error > with_room(max(before.error, after.limit / 16)):
        grown = f"in {dtype} the outputs move by {before.error:.2g} → {after.error:.2g}"
        return "less accurate", ", ".join(filter(None, [grown, kept]))
    return "unchanged", kept
