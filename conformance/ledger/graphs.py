"""What the ledger knows of graphs on one backend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.core.outcome import FATAL
from conformance.ledger.entries import Entry, Gap, Pattern, parts
from conformance.ledger.patterns import Match, Wiring, matches
from reports.format.graphs import node_from
from reports.format.symptoms import WRONG_VALUES

Sighting = tuple[Entry, Pattern, Match]


@dataclass(frozen=True)
class GraphLedger:
    """Each of `places` is an entry with the scope and symptoms of one of its patterns."""

    places: Sequence[tuple[Entry, Pattern]] = ()
    gaps: Sequence[Gap] = ()

    @cached_property
    def fatal(self) -> "GraphLedger":
        """The places that only ever kill the backend."""
        return GraphLedger([each for each in self.places if set(each[0].symptoms) <= set(FATAL)])

    def sightings(self, wiring: Wiring) -> Iterator[Sighting]:
        for entry, pattern in self.places:
            yield from ((entry, pattern, match) for match in found_in(wiring, pattern))

    def explaining(self, wiring: Wiring, symptom: str, message: str) -> Iterator[Sighting]:
        for entry, pattern in self.places:
            is_told = not pattern.messages or any(text in message for text in pattern.messages)
            if is_told and covers(entry, symptom):
                yield from ((entry, pattern, match) for match in found_in(wiring, pattern))

    def gap(self, wiring: Wiring, stage: str, message: str) -> Gap | None:
        for gap in self.gaps:
            if stage in gap.stages and any(text in message for text in gap.messages):
                places = (match for each in gap.in_graphs for match in found_in(wiring, each))
                if not gap.in_graphs or any(places):
                    return gap
        return None


def covers(entry: Entry, symptom: str) -> bool:
    return symptom in entry.symptoms or (symptom in WRONG_VALUES and "value" in entry.symptoms)


def found_in(wiring: Wiring, pattern: Pattern) -> Iterator[Match]:
    every = matches([*map(node_from, pattern.nodes)], wiring)
    return (match for match in every if _holds(pattern, match))


@np.errstate(all="ignore")
def _holds(pattern: Pattern, match: Match) -> bool:
    for call in pattern.when:
        condition, parameters = parts(call, Match)
        try:
            if bool(condition(match, **parameters)) == ("not" in call):
                return False
        except (KeyError, ValueError):  # A value is not known, or two do not broadcast.
            return False
    return True
