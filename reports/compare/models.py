"""What changed in the verdicts of two model checks. Each configuration counts as a cell."""

from collections.abc import Iterator

from msgspec.structs import replace

from reports.compare.changes import Verdict
from reports.format.checks import Configuration, ModelCheck
from reports.format.runs import CellKey

_OP = "the model"


def verdicts(old: ModelCheck | None, new: ModelCheck | None) -> Iterator[tuple[CellKey, Verdict]]:
    before, after = _alone(old), _alone(new)
    for place in before | after:
        if place in after:
            yield place, _verdict(before.get(place), after[place])
        else:
            yield place, ("not compared", "not in the new run")


def _alone(check: ModelCheck | None) -> dict[CellKey, ModelCheck]:
    """A check of each configuration by itself, whose exit status is then the verdict on it."""
    if not check:
        return {}
    return {
        (_OP, each.backend, each.dtype, each.opset): replace(check, configurations=(each,))
        for each in check.configurations
    }


def _verdict(old: ModelCheck | None, new: ModelCheck) -> Verdict:
    (now,) = new.configurations
    if not old:
        failed = new.exit_status == 1
        return ("new", now.outcome) if failed else ("not compared", "not in the old run")
    (was,) = old.configurations
    step = f"{was.outcome} → {now.outcome}"
    if new.exit_status == 1:
        if old.exit_status != 1 or was.outcome != now.outcome:
            return "new", step
        gained = sorted(_faults(now) - _faults(was))
        return ("new", f"also wrong: {', '.join(gained)}") if gained else ("unchanged", "")
    if new.exit_status:
        return "not compared", "not all of the model could be checked"
    return ("fixed", step) if old.exit_status == 1 else ("unchanged", "")


def _faults(found: Configuration) -> set[str]:
    calls = {problem.finding for problem in found.problems if not problem.is_note}
    return calls | {node for layer in found.wrong_layers for node in layer.nodes[-1:]}
