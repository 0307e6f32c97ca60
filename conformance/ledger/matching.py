"""Decides which divergences and failures the ledger explains."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from conformance.backends import environment
from conformance.backends.program import Program
from conformance.backends.records import Backend, Target
from conformance.backends.registry import REGISTRY
from conformance.backends.stages import StageError
from conformance.core.case import Case
from conformance.core.errors import UsageError, located, nearest
from conformance.core.op import Op
from conformance.core.outcome import FATAL, Outcome
from conformance.inputs.build import example_case
from conformance.judging.judge import Divergence, Truth, Verdict, judge
from conformance.ledger.entries import Entry, Gap, Record, our_ledger, parse_ledger, parts
from conformance.ledger.graphs import GraphLedger
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed
from conformance.ledger.sightings import unseen
from conformance.ops import CATALOGUE, Catalogue
from reference.numerics import Array
from reference.numerics.quick import in_shape, some
from reports.format.acceptance import LayerEntry
from reports.format.graphs import GRAPH_OP

_NOT_RUN = Outcome()


@dataclass(frozen=True)
class Ledger:
    """The `left_out` records are for other versions or processors than those here. They explain nothing.

    `entries` are those of ops, which may have patterns too, and `graph_entries` those of graphs alone.
    """

    entries: tuple[Entry, ...] = ()
    gaps: tuple[Gap, ...] = ()
    left_out: tuple[Record, ...] = ()
    ours: frozenset[str] = frozenset()  # By id.
    layers: tuple[LayerEntry, ...] = ()
    graph_entries: tuple[Entry, ...] = ()

    @staticmethod
    def load(
        own: Sequence[tuple[str, str]] = (),
        divergences: bool = True,
        catalogue: Catalogue = CATALOGUE,
    ) -> "Ledger":
        """Ours and the user's `own`, as names and texts. Our support gaps always apply."""
        ours = our_ledger(catalogue)
        theirs = [parse_ledger(name, text, catalogue) for name, text in own]
        entries = [e for file in [*[ours] * divergences, *theirs] for e in file.divergence]
        gaps = [gap for file in [ours, *theirs] for gap in file.gap]
        records: list[Record] = [*entries, *gaps]
        with located(", ".join(name for name, _ in own) or "the ledger"):
            _check_ids(records, ours.divergence)
        installed, flags = environment.versions(), environment.processor_flags()
        here = {r.id for r in records if r.applies(installed) and r.fits_processor(flags)}
        return Ledger(
            tuple(e for e in entries if e.id in here and not e.is_of_graphs),
            tuple(gap for gap in gaps if gap.id in here),
            tuple(record for record in records if record.id not in here),
            frozenset(record.id for record in (*ours.divergence * divergences, *ours.gap)),
            tuple(entry for file in theirs for entry in file.layer),
            tuple(e for e in entries if e.id in here and e.is_of_graphs),
        )

    @functools.cached_property
    def key(self) -> str:
        """Equal for two ledgers of one run exactly when they hold the same records."""
        return repr(
            [(record.id, record.when) for record in (*self.entries, *self.gaps)]
            + [e.behaves_as for e in self.entries]
        )

    @functools.cached_property
    def witnessed(self) -> list[Entry]:
        return [place for entry in self.entries for place in entry.witnessed]

    @functools.cached_property
    def fatal(self) -> list[Entry]:
        return [entry for entry in self.entries if set(FATAL) & set(entry.symptoms)]

    @functools.cached_property
    def _places(self) -> list[Entry]:
        return [place for entry in self.entries for place in entry.places]

    @functools.cached_property
    def _by_op(self) -> dict[str, "Ledger"]:
        return {}

    def _of(self, op: Op) -> "Ledger":
        if op.name not in self._by_op:
            places = (each.for_formula(op.name) if op.origin else each for each in self._places)
            self._by_op[op.name] = Ledger(
                tuple(each for each in places if op.name in each.ops),
                tuple(each for each in self.gaps if op.name in each.ops),
            )
        return self._by_op[op.name]

    def scoped(self, program: Program, partly_on_cpu: bool = False) -> "Ledger":
        """The records that can apply to one program. The methods below expect such a ledger."""
        op, dtype, target = program.variant.op, program.variant.dtype, program.target
        targets = [target, target.on_cpu()] if partly_on_cpu else [target]

        def applies(record: Record) -> bool:
            return any(self._covers(record, op.name, dtype, t) for t in targets)

        own = self._of(op)
        return Ledger(tuple(filter(applies, own.entries)), tuple(filter(applies, own.gaps)))

    def for_node(self, kind: str, dtype: str, target: Target) -> "Ledger":
        """Like `scoped`, for an ONNX node of this type whose first output has this dtype."""
        places = (entry.at(place) for entry in self.entries for place in entry.in_nodes)
        return Ledger(tuple(each for each in places if self._covers(each, kind, dtype, target)))

    def for_graphs(self, dtype: str, target: Target) -> GraphLedger:
        """For a graph that is counted under this dtype."""
        key = dtype, target.backend.name, target.opset
        if key not in self._for_graphs:
            every = (*self.entries, *self.graph_entries)
            places = ((e.for_graphs(pattern), pattern) for e in every for pattern in e.in_graphs)
            self._for_graphs[key] = GraphLedger(
                [each for each in places if self._covers(each[0], GRAPH_OP, dtype, target)],
                [gap for gap in self.gaps if self._covers(gap, GRAPH_OP, dtype, target)],
            )
        return self._for_graphs[key]

    @functools.cached_property
    def _for_graphs(self) -> dict[tuple[str, str, int | None], GraphLedger]:
        return {}

    def holds_on(self, record: Record, backend: Backend) -> bool:
        """For some op, dtype and opset."""
        anywhere = msgspec.structs.replace(record, ops=(GRAPH_OP,), dtypes=(), opsets="")
        return self._covers(anywhere, GRAPH_OP, "", Target(backend))

    def _covers(self, record: Record, op: str, dtype: str, target: Target) -> bool:
        is_namesake = target.backend.runtime.module and REGISTRY.has_name(target.backend.name)
        if is_namesake and record.id in self.ours:  # Only what we say of every runtime.
            patterns = tuple(each for each in record.backends if each.startswith("*"))
            record = msgspec.structs.replace(record, backends=patterns)
        return record.covers(op, dtype, target)

    def gap(self, case: Case, stage: str, message: str) -> Gap | None:
        for gap in self.gaps:
            matches = stage in gap.stages and any(text in message for text in gap.messages)
            if matches and np.any(_holds(gap, Observed(case, _NOT_RUN))):
                return gap
        return None

    def foresees_gap(self, case: Case) -> bool:
        return any(np.any(_holds(gap, Observed(case, _NOT_RUN))) for gap in self.gaps)

    def build_gap(self, program: Program, error: StageError) -> Gap | None:
        return self.scoped(program).gap(example_case(program.variant), error.stage, error.message)

    def foreseen_crash(self, case: Case) -> Entry | None:
        """An entry that says this case kills the backend, so that a search need not run it."""
        return next((e for e in self.fatal if np.any(_holds(e, Observed(case, _NOT_RUN)))), None)

    def by_chance(self, case: Case, outcome: Outcome) -> Entry | None:
        """An entry that says this result came from memory that was never written, right or not."""
        for entry in self.entries:
            filled = entry.by_chance and any(output.size for output in outcome.outputs)
            if filled and np.any(_holds(entry, Observed(case, outcome))) and not unseen(entry):
                return entry
        return None

    def explain(
        self, truth: Truth, outcome: Outcome, verdict: Verdict
    ) -> Iterator[tuple[Divergence, Entry | None]]:
        """Splits each divergence into the parts that entries explain, and what is left."""
        verdicts: dict[tuple[int, ...], Verdict | None] = {}

        def modelled(chosen: tuple[int, ...]) -> Verdict | None:
            if chosen not in verdicts:
                verdicts[chosen] = self._modelled([self.entries[i] for i in chosen], truth, outcome)
            return verdicts[chosen]

        for divergence in verdict.divergences:
            output = divergence.output
            seen = Observed(truth.case, outcome, output, verdict.measured.get(output))
            left = np.asarray(True if divergence.mask is None else divergence.mask)
            for entry, chosen, where in self._candidates(seen, divergence.symptom, left.shape):
                if chosen and some(left & where):
                    where = where & _agrees(modelled(chosen), divergence)
                if some(left & where):
                    yield _part(divergence, left & where), entry
                    left = left & ~where
                if not some(left):
                    break
            else:
                yield _part(divergence, left), None

    def _modelled(self, entries: list[Entry], truth: Truth, outcome: Outcome) -> Verdict | None:
        """What is still wrong with the outcome, given these entries' models."""
        if not (found := _faulty(entries, truth)):
            return None
        model, faulty = found
        if not model.read:
            return judge(faulty, outcome, sharp=False)
        # A wrong shape hid the values, so the other entries have yet to see them.
        outcome = replace(outcome, outputs=tuple(map(model.read, outcome.outputs)))
        others = Ledger(tuple(entry for entry in self.entries if entry not in entries))
        verdict = judge(faulty, outcome, sharp=False)
        left = (part for part, entry in others.explain(faulty, outcome, verdict) if not entry)
        return replace(verdict, divergences=tuple(left))

    def _candidates(
        self, seen: Observed, symptom: str, shape: tuple[int, ...]
    ) -> Iterator[tuple[Entry, tuple[int, ...], Array]]:
        """Each entry that may explain a symptom, the models to try it with, and where it holds."""
        # A fault that gives wrong values also gives slightly wrong ones.
        # In 16 bits a wrong value can hit the poison by chance.
        by_chance = symptom == "unwritten" and "16" in seen.case.dtype
        symptoms = {symptom, "value"} if by_chance or symptom == "inaccurate" else {symptom}
        holds = [_fitted(_holds(entry, seen), shape) for entry in self.entries]
        live = [i for i, where in enumerate(holds) if some(where)]
        modelled = [i for i in live if self.entries[i].behaves_as]
        for group in [*self._combinations(modelled), *((i,) for i in live if i not in modelled)]:
            for i in group:
                if symptoms.intersection(self.entries[i].symptoms):
                    yield self.entries[i], group if i in modelled else (), holds[i]

    def _combinations(self, modelled: list[int]) -> Iterator[tuple[int, ...]]:
        """Each entry alone, and then each run of entries that combine with all before them."""

        def follows(first: int, then: int) -> bool:
            before, after = self.entries[first], self.entries[then]
            if after.combines_with is None or "*" in after.combines_with:
                return first < then
            is_named = before.id in after.combines_with or before.name in after.combines_with
            return is_named and (first < then or before.id != after.id)

        groups: list[tuple[int, ...]] = [(i,) for i in modelled]
        while groups:
            yield from groups
            groups = [
                (*g, i)
                for g in groups
                for i in modelled
                if i not in g and all(follows(j, i) for j in g)
            ]


def _check_ids(records: Sequence[Record], ours: Sequence[Entry]) -> None:
    """An entry may combine with one of `ours` even where that is not loaded."""
    ids = Counter(name for record in records for name in record.ids)
    if repeated := sorted(name for name, count in ids.items() if count > 1):
        raise UsageError(f"the id {repeated[0]!r} is used twice")
    valid = ["*", *ids, *(name for entry in ours for name in entry.ids)]
    for entry in (record for record in records if isinstance(record, Entry)):
        for name in set(entry.combines_with or ()).difference(valid):
            hint = nearest(name, valid)
            raise UsageError(f"entry {entry.id!r}: combines_with: unknown entry {name!r}. {hint}")


def _holds(record: Record, seen: Observed) -> Any:
    found: Any = True
    with np.errstate(all="ignore"):
        for call in record.when:
            predicate, parameters = parts(call, Observed)
            new = predicate(seen, **parameters)
            new = np.logical_not(new) if "not" in call else new
            try:
                found = found & new
            except ValueError:  # Masks over different things: the inputs, and a reduced output.
                found = np.any(found) & new
            if not some(found):
                return False
    return found


def _fitted(mask: Any, shape: tuple[int, ...]) -> Array:
    """A mask over the output. One input element that meets a condition excuses a reduced output."""
    try:
        return in_shape(mask, shape)
    except ValueError:
        return np.broadcast_to(np.any(mask), shape)


def _faulty(entries: Sequence[Entry], truth: Truth) -> tuple[Model, Truth] | None:
    model = Model(truth.case, truth.precision)
    key = tuple(repr(entry.behaves_as) for entry in entries)
    try:
        with np.errstate(all="ignore"):
            for call in (call for entry in entries for call in entry.behaves_as):
                fault, parameters = parts(call, Model)
                model = fault(model, **parameters)
            if key not in truth.modelled:
                truth.modelled[key] = model.truth()
    except ValueError:  # The changed case is outside the op's domain, so it explains nothing.
        truth.modelled[key] = None
    return (model, faulty) if (faulty := truth.modelled[key]) else None


def _agrees(verdict: Verdict | None, divergence: Divergence) -> Array | bool:
    if divergence.symptom in ("dtype", "exception", *FATAL):  # Models speak of values.
        return True
    if verdict is None:
        return False
    if divergence.mask is not None:
        found = verdict.measured.get(divergence.output)
        return found is not None and found.conforms
    others = {d.symptom for d in verdict.divergences if d.output == divergence.output}
    return not others - {"dtype"}


def _part(divergence: Divergence, mask: Array) -> Divergence:
    return divergence if divergence.mask is None else replace(divergence, mask=mask)
