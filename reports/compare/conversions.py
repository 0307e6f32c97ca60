"""What changed between two comparisons of a model with its original."""

from collections.abc import Iterator

from reports.compare.changes import Verdict
from reports.format.comparison import ModelComparison, OutputLoss, Parting

_WHOLE = "the comparison"
# An error that grows so many times is a regression, once it is this share of the budget.
_GROWTH, _LEAST_SHARE = 1.5, 0.01
_NOTICED = 1.05


def verdicts(
    old: ModelComparison | None, new: ModelComparison | None
) -> Iterator[tuple[str, Verdict]]:
    """Each after what it is of."""
    if new is None:
        if old:
            yield _WHOLE, ("not compared", "not in the new run")
        return
    yield _WHOLE, _of_whole(old, new)
    before = old.partings if old else ()
    for each in new.partings:
        is_old = any(_is_same(each, other) for other in before)
        told = f"newly parts from the original: {each.detail}"
        yield (
            _name(each),
            ("unchanged", "still parts from the original") if is_old else ("new", told),
        )
    for each in before:
        if not any(_is_same(each, other) for other in new.partings):
            is_seen = not (new.gaps or new.is_unrelated) and all(e.is_placed for e in new.partings)
            mended: Verdict = ("fixed", "no longer parts from the original")
            yield _name(each), mended if is_seen else ("not compared", "it may still part")
    losses = {each.name: each for each in old.outputs} if old else {}
    for loss in (each for each in new.outputs if each.name in losses):
        yield f"output {loss.name}", _of_output(losses[loss.name], loss, new)


def _of_whole(old: ModelComparison | None, new: ModelComparison) -> Verdict:
    if old is None:
        return (
            ("new", new.summary) if new.is_wrong else ("unchanged", f"now compared: {new.verdict}")
        )
    step = f"{old.verdict} → {new.verdict}"
    budgets = f", with a budget of {old.budget:g} → {new.budget:g}" * (old.budget != new.budget)
    if new.verdict == "not checked":
        return "not compared", "; ".join(new.gaps) or new.summary
    if old.verdict == new.verdict:
        return "unchanged", new.verdict + budgets if budgets or new.is_wrong else ""
    if new.is_wrong:
        return "new", step + budgets
    is_excused = old.verdict == "over budget" and any(e.error > old.budget for e in new.outputs)
    return "fixed" if old.is_wrong and not is_excused else "unchanged", step + budgets


def _name(parting: Parting) -> str:
    return f"node {', '.join(parting.nodes[-2:])} ({parting.kind})"


def _is_same(first: Parting, second: Parting) -> bool:
    """A converter may name its nodes anew each time, but the original's stay."""
    return bool({*first.original} & {*second.original} or {*first.nodes} & {*second.nodes})


def _of_output(was: OutputLoss, now: OutputLoss, new: ModelComparison) -> Verdict:
    step = f"its error is {was.error:.2g} → {now.error:.2g}, of a budget of {new.budget:g}"
    floor = _LEAST_SHARE * new.budget
    before, after = max(was.error, floor), max(now.error, floor)
    if after > _GROWTH * before:
        return "less accurate", step
    if now.error <= new.budget < was.error:
        return "fixed", step
    return "unchanged", step if max(before, after) > _NOTICED * min(before, after) else ""
