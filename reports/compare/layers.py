"""What changed in the layers of one configuration. Layers are the same if they share a node's name."""

from collections.abc import Iterator, Sequence

from reports.compare.changes import Verdict
from reports.format.acceptance import with_room
from reports.format.checks import Configuration
from reports.format.layers import Deviation


def verdicts(was: Configuration, now: Configuration) -> Iterator[tuple[str, Verdict]]:
    """Each after what it is of."""
    before, after, unjudged = _wrong(was), _wrong(now), _unjudged(now)
    for each in after:
        yield _name(each), _of_wrong(each, _like(each, before), _unjudged(was))
    for each in (each for each in before if not _like(each, after)):
        yield _name(each), _of_gone(each, was, now, unjudged)
    judged = {name for row in was.rows if row.status in ("pass", "note") for name in row.nodes}
    judged -= _unjudged(was)
    for name in sorted(judged & unjudged):
        yield f"node {name}", ("not compared", "no longer judged")
    if was.layers.judged and now.layers.judged:
        yield "the other layers", ("unchanged", "")


def _name(layer: Deviation) -> str:
    return f"layer {', '.join(layer.nodes[-2:])} ({layer.kind}, {layer.symptom})"


def _wrong(found: Configuration) -> list[Deviation]:
    return [*found.wrong_layers, *(found.inspection.accepted if found.inspection else ())]


def _unjudged(found: Configuration) -> set[str]:
    names = {name for row in found.rows if row.status == "not judged" for name in row.nodes}
    return names.union(*found.coverage.open.values(), *found.coverage.trusted.values())


def _like(layer: Deviation, others: Sequence[Deviation]) -> list[Deviation]:
    def key(each: Deviation) -> set[object]:
        return {*each.nodes} or {(each.kind, each.module)}

    return [each for each in others if key(each) & key(layer)]


def _of_wrong(now: Deviation, before: Sequence[Deviation], unjudged: set[str]) -> Verdict:
    if not before:
        start = "wrong, and not judged before" if unjudged & {*now.nodes} else "newly wrong"
        return "new", f"{start}{', though accepted' * bool(now.accepted)}: {now.detail}"
    if not (same := [each for each in before if each.symptom == now.symptom]):
        return "new", f"wrong in another way, {before[0].symptom} → {now.symptom}: {now.detail}"
    was = same[0]
    sizes = [(was.error, now.error), (was.largest, now.largest)]
    for old, new in [(was.effect, now.effect)] if now.symptom == "meaning" else sizes:
        if old is not None and new is not None and new > with_room(old):
            return "less accurate", f"wrong by more: {old:.2g} → {new:.2g}"
    return "unchanged", "still wrong" + ", and accepted" * bool(now.accepted)


def _of_gone(
    layer: Deviation, was: Configuration, now: Configuration, unjudged: set[str]
) -> Verdict:
    is_unseen = not (now.layers.judged or now.measurements)
    if is_unseen or unjudged & {*layer.nodes}:
        return "not compared", "wrong before, and no longer judged"
    tried = [each.inspection.tried if each.inspection else () for each in (was, now)]
    shapes = {each.shapes for each in tried[0] if each.label in layer.inputs}
    again = [each for each in tried[1] if each.verdict != "not taken"]
    if shapes and again and not any(e.shapes in shapes or e.label in layer.inputs for e in again):
        return "not compared", f"wrong before on {layer.inputs[0]}, which was not tried again"
    return "fixed", "no longer wrong"
