"""One verdict over all the inputs that a model was checked on."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from conformance.core.values import outline
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.coverage import Account, is_void
from conformance.model.layers.effects import Effects
from conformance.model.layers.inspection import Examination
from conformance.model.layers.rows import rows_of
from reports.format.checks import NOT_CHECKED, Configuration
from reports.format.grouping import grouped
from reports.format.layers import Coverage, Deviation, FixedAxis, InputSet, InputVerdict, LayerRow


@dataclass(frozen=True)
class Attempt:
    """The model on one set of inputs. It has an `examination` if it was judged layer by layer. If it
    `is_gap`, `why` keeps the whole check from being sound.
    """

    model: ModelWithInputs
    verdict: InputVerdict
    why: str = ""
    is_gap: bool = False
    examination: Examination | None = None

    @staticmethod
    def of(model: ModelWithInputs, examination: Examination) -> "Attempt":
        found = examination.configuration
        if found.outcome == "wrong":
            return Attempt(model, "wrong", examination=examination)
        if not found.inspection:
            return Attempt(
                model, "not checked", found.message.partition("\n")[0], True, examination
            )
        verdict: InputVerdict = "not checked" if found.gaps else "sound"
        return Attempt(model, verdict, "; ".join(found.gaps), examination=examination)

    @property
    def record(self) -> InputSet:
        shapes = ", ".join(f"{outline(each):.80}" for each in self.model.inputs.values())
        return InputSet(self.model.label, shapes, self.verdict, self.why)


def combined(
    attempts: Sequence[Attempt], fixed: Sequence[FixedAxis], trusted: Sequence[str]
) -> tuple[Configuration, list[Effects]]:
    """With the details of the worst, and the effects on each set of inputs, the worst's first."""
    every = {each.model.label: each.examination for each in attempts if each.examination}
    judged = {label: each for label, each in every.items() if each.account}
    unloaded = [each.configuration for each in every.values() if each.configuration.does_not_run]
    if not judged:
        return [*unloaded, *(each.configuration for each in every.values())][0], []
    judged = dict(sorted(judged.items(), key=lambda pair: _gravity(pair[1])))
    worst = next(iter(judged.values()))
    found, inspection = worst.configuration, worst.configuration.inspection
    assert inspection
    inspection = replace(inspection, tried=tuple(a.record for a in attempts), fixed_axes=(*fixed,))
    if len(attempts) > 1:
        found = _with_layers(found, judged)
    if len(judged) > 1:
        own, *others = _accounts([*judged.values()])
        rows = _marked(rows_of(own, ()), found)
        inspection = replace(inspection, rows=rows, coverage=_coverage(own, others, trusted))
        found = replace(found, layers=own.counts())
    if inspection.faults_of_the_file:
        found = replace(found, outcome="wrong")
    elif unloaded and found.outcome != "wrong":
        first = unloaded[0]
        found = replace(
            found, outcome=first.outcome, message=first.message, citations=first.citations
        )
    gaps = tuple(dict.fromkeys(_gaps(attempts, fixed)))
    telling = [
        a.examination for a in attempts if _counts(a, attempts) and a.examination is not worst
    ]
    effects = [each.effects for each in (worst, *telling) if each and each.effects]
    return replace(found, inspection=inspection, gaps=gaps), effects


def _gravity(each: Examination) -> tuple[bool, bool]:
    """A deployed model that differs comes first, since no other set of inputs would tell of it."""
    found = each.configuration
    return not (found.inspection and found.inspection.differs_as_deployed), found.outcome != "wrong"


def _counts(attempt: Attempt, attempts: Sequence[Attempt]) -> bool:
    """A further size of ours that shows too little is only listed."""
    is_asked_for = attempt is attempts[0] or not attempt.model.is_generated
    return is_asked_for or attempt.verdict != "not checked"


def _with_layers(found: Configuration, judged: dict[str, Examination]) -> Configuration:
    """Each wrong layer of any of the inputs, in the order of execution."""
    order = {name: at for at, row in enumerate(found.rows) for name in row.nodes}
    each_own = [(label, each.configuration) for label, each in judged.items()]
    wrong = _merged((label, layer) for label, each in each_own for layer in each.wrong_layers)
    noted = _merged((label, layer) for label, each in each_own for layer in each.noted_layers)
    wrong.sort(key=lambda layer: order.get(layer.nodes[-1], len(order)))
    names = {layer.nodes for layer in wrong}
    notes = tuple(layer for layer in noted if layer.nodes not in names)
    return replace(found, wrong_layers=tuple(wrong), noted_layers=notes)


def _merged(layers: Iterable[tuple[str, Deviation]]) -> list[Deviation]:
    """One for each layer and symptom, as on the first inputs that show it, with its largest errors on any."""
    groups = grouped(((layer.nodes, layer.symptom), (label, layer)) for label, layer in layers)
    return [
        replace(
            pairs[0][1],
            inputs=tuple(dict.fromkeys(label for label, _ in pairs)),
            error=_most([layer.error for _, layer in pairs]),
            largest=_most([layer.largest for _, layer in pairs]),
        )
        for pairs in groups.values()
    ]


def _most(errors: Sequence[float | None]) -> float | None:
    return None if None in errors else max(each or 0 for each in errors)


def _accounts(every: Sequence[Examination]) -> list[Account]:
    """In each, a node that was judged on any of the inputs is judged."""
    accounts = [each.account for each in every if each.account]
    passed = frozenset(address for each in accounts for address in each.passed)
    return [dataclasses.replace(each, on_other_inputs=passed) for each in accounts]


def _coverage(own: Account, others: Sequence[Account], trusted: Sequence[str]) -> Coverage:
    """Other inputs may reach nodes that these do not."""
    found, *rest = (each.coverage(trusted) for each in (own, *others))

    def joined(tables: Iterable[dict[str, tuple[str, ...]]]) -> dict[str, tuple[str, ...]]:
        names = grouped((kind, n) for each in tables for kind in each for n in each[kind])
        return {kind: tuple(dict.fromkeys(names[kind])) for kind in names}

    every = (found, *rest)
    return replace(
        found, open=joined(e.open for e in every), trusted=joined(e.trusted for e in every)
    )


def _marked(rows: Sequence[LayerRow], found: Configuration) -> tuple[LayerRow, ...]:
    wrong = {name for layer in found.wrong_layers for name in layer.nodes}
    wrong |= {name for row in found.rows if row.status == "wrong" for name in row.nodes}
    return tuple(
        r if wrong.isdisjoint(r.nodes) else replace(r, status="wrong", why="") for r in rows
    )


def _gaps(attempts: Sequence[Attempt], fixed: Sequence[FixedAxis]) -> Iterator[str]:
    """An output that is no evidence on some inputs is no gap if it is on others."""
    counting = [each for each in attempts if _counts(each, attempts)]
    own = {
        each.model.label: each.examination.configuration.gaps
        for each in counting
        if each.examination and each.examination.account
    }
    for label, gaps in own.items():
        for gap in gaps:
            if all(gap in each for each in own.values()):
                yield gap
            elif not is_void(gap):
                yield f"{gap}, on {label}"
    yield from (f"{each.why}, on {each.model.label}" for each in attempts if each.is_gap)
    if names := [each.axis for each in fixed if each.verdict == NOT_CHECKED]:
        yield f"it runs at no other size of {', '.join(names)}"
    ran = [each for each in attempts[1:] if each.verdict != "not taken"]
    if attempts[0].verdict == "sound" and ran and not any(_counts(each, attempts) for each in ran):
        yield "none of the further sizes could be checked in full"
