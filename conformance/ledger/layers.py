"""A user's ledger may accept a wrong layer of a model, for as long as it stays as it was."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from reports.format.acceptance import LayerEntry, entry_for
from reports.format.checks import SOUND, Configuration, Problem, Site
from reports.format.layers import Deviation

_LIMITS = {
    "error": "its error",
    "largest": "its largest error",
    "outputs": "the error of the model's outputs",
}


def accepting(
    found: Configuration, entries: Sequence[LayerEntry], sites: Sequence[Site] = ()
) -> Configuration:
    """It stays wrong unless the accepted layers are all that is wrong with it."""
    if not (entries and found.inspection and found.outcome == "wrong"):
        return found
    layers = [_judged(found, each, entries) for each in found.wrong_layers]
    accepted = tuple(replace(each, id="") for each in layers if each.accepted)
    problems = tuple(
        replace(each, is_note=True) if _is_among(each, sites, accepted) else each
        for each in found.problems
    )
    found = replace(
        found,
        wrong_layers=tuple(each for each in layers if not each.accepted),
        problems=problems,
        inspection=replace(found.inspection, accepted=accepted),
    )
    return replace(found, outcome=SOUND) if accepted and not _is_still_wrong(found) else found


def _judged(found: Configuration, layer: Deviation, entries: Sequence[LayerEntry]) -> Deviation:
    """With the entry that accepts it, or else why one for that layer does not."""
    seen = entry_for(found, layer)
    own = [e for e in entries if e.backend == found.backend and e.names(layer)] if seen else []
    reasons = {each.id: _objection(each, seen) for each in own if seen}
    for name in (name for name, why in reasons.items() if not why):
        return replace(layer, accepted=name)
    told = [f"Your ledger's {name} does not accept it: {why}." for name, why in reasons.items()]
    return replace(layer, not_accepted=" ".join(told[-1:]))


def _objection(entry: LayerEntry, seen: LayerEntry) -> str:
    if entry.models and seen.models[0] not in entry.models:
        return f"that is for another model, and this one is {seen.models[0]}"
    if entry.symptom != seen.symptom:
        return f"that is for the symptom {entry.symptom}, and this is {seen.symptom}"
    for field, what in _LIMITS.items():
        if (now := getattr(seen, field)) > (limit := getattr(entry, field)):
            return f"{what} is {now:.2g}, and the entry allows {limit:.2g}"
    return ""


def _is_among(problem: Problem, sites: Sequence[Site], layers: Sequence[Deviation]) -> bool:
    """Whether it is of the PyTorch call that one of these layers was exported from. On generated inputs,
    the same cause may have further symptoms.
    """
    site = sites[problem.site]
    here = [e for e in layers if (e.module, e.file, e.line) == (site.module, site.file, site.line)]
    is_alike = problem.on == "generated" and any(each.entry == problem.entry for each in here)
    return is_alike or any(each.finding in ("", problem.finding) for each in here)


def _is_still_wrong(found: Configuration) -> bool:
    assert found.inspection
    inspection = found.inspection
    is_meant = not inspection.meaning or inspection.meaning.verdict != "differs"
    return bool(
        found.wrong_layers
        or inspection.differs_as_deployed
        or inspection.faults_of_the_file
        or (found.simulation and not found.simulation.is_enough)
        or not all(each.is_note for each in found.problems)
        or not (is_meant or any(each.symptom == "meaning" for each in inspection.accepted))
    )


def unused(entries: Sequence[LayerEntry], every: Sequence[Configuration]) -> Iterator[str]:
    """A note for each entry of this very model and backend whose layer is no longer wrong."""
    for entry in entries:
        own = [
            (*each.wrong_layers, *each.inspection.accepted)
            for each in every
            if each.backend == entry.backend
            and each.inspection
            and each.inspection.model in entry.models
        ]
        if own and not any(entry.names(layer) for layers in own for layer in layers):
            yield f"Your ledger's {entry.id} was not needed: its layer is not wrong on these inputs."
