"""Groups findings by their cause, since one fault shows in many cells."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from reports.format import severity
from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.merge import gravity
from reports.format.results import Evidence, Finding, Known, Reply, Results, Scoped

_MOST_NAMED = 8
_PHRASES = {
    "value": "outside the bound",
    "inaccurate": "less accurate than rounding explains",
    "nan": "NaN",
    "finite": "finite instead of NaN or inf",
    "unwritten": "output never written",
    "selection": "wrong selection",
    "shape": "wrong shape",
    "dtype": "wrong dtype",
    "mutation": "input changed",
    "invalid": "invalid model",
    "interface": "changed interface",
    "memory": "runaway allocation",
}


@dataclass(frozen=True)
class OpFindings:
    """A cause's findings in one op or one graph, and the two whose inputs stand for them all."""

    findings: Sequence[Finding]
    smallest: Finding
    worst: Finding

    @property
    def answers(self) -> list[list[Reply]]:
        """The replies to the smallest input, with the equal ones together."""
        replies = self.smallest.smallest.replies
        groups = grouped(((r.status, repr(r.actual), r.detail), r) for r in replies)
        order = {"fail": 0, "known": 1, "pass": 2}
        return sorted(groups.values(), key=lambda group: order.get(group[0].status, 3))


@dataclass(frozen=True)
class Cause:
    """`entry` is None for a new cause. Results of an earlier release have nothing `scoped`."""

    anchor: str
    title: str
    component: str
    entry: Known | None
    exhibits: Sequence[OpFindings]
    scoped: Scoped | None = None

    @property
    def ops(self) -> list[str]:
        """Those in which the run met it, and then the others in its scope."""
        met = (exhibit.smallest.op for exhibit in self.exhibits)
        others = (op for scope in self.scoped.scopes for op in scope.ops) if self.scoped else ()
        return list(dict.fromkeys([*met, *others]))

    @property
    def node_types(self) -> list[str]:
        """Those of its patterns, or else those of its graphs."""
        met = (kind for finding in self.findings for kind in finding.node_types)
        return list(dict.fromkeys((self.scoped and self.scoped.node_types) or met))

    @property
    def subjects(self) -> str:
        return subjects(self.ops, self.node_types)

    @cached_property
    def grade(self) -> severity.Severity | None:
        """The gravest of what its witness and its findings show."""
        found = [severity.of_finding(finding) for finding in self.findings]
        found += [severity.of_entry(self.scoped)] if self.scoped else []
        return min(found, key=lambda each: each.order, default=None)

    @property
    def level(self) -> str:
        return self.grade.level if self.grade else "unrated"

    @property
    def dtypes(self) -> set[str]:
        return {dtype for finding in self.findings for dtype in finding.every_dtype}

    @property
    def findings(self) -> list[Finding]:
        return [finding for exhibit in self.exhibits for finding in exhibit.findings]


def new_causes(results: Results) -> list[Cause]:
    """New findings share a cause if they share the op, the component at fault and a kind of symptom.

    Those of graphs must also share their rewrite or their nodes.
    """
    groups = grouped(
        ((f.op, _component(f), f.kind_of_symptom, *_graph_part(f)), f) for f in results.new
    )
    return _worst_first(
        Cause(anchor("new", *key), _title(findings), key[1], None, _exhibits(findings))
        for key, findings in sorted(groups.items())
    )


def _worst_first(causes: Iterable[Cause]) -> list[Cause]:
    return sorted(causes, key=lambda cause: (not cause.grade, cause.grade and cause.grade.order))


def subjects(ops: Sequence[str], node_types: Sequence[str]) -> str:
    """The ops of a cause, and its nodes if it shows in graphs."""
    parts = [_some([op for op in ops if op != GRAPH_OP])]
    if GRAPH_OP in ops:
        parts.append(f"graphs with {_some(node_types)}" if node_types else "graphs")
    return "; ".join(filter(None, parts))


def _some(names: Sequence[str]) -> str:
    more = len(names[_MOST_NAMED:])
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * bool(more)


def _graph_part(finding: Finding) -> list[str]:
    """A rewrite that takes single nodes, such as folding, may have a fault for each type."""
    is_named = finding.rewrite and finding.node_types[1:]
    return [finding.rewrite] if is_named else [finding.rewrite, *sorted(finding.node_types)]


def _title(findings: Sequence[Finding]) -> str:
    shown = min(findings, key=_plainness)
    symptoms = ", ".join(sorted({_PHRASES.get(f.symptom, f.symptom) for f in findings}))
    return f"{shown.subject}: {symptoms}" + f", by {shown.rewrite}" * bool(shown.rewrite)


def known_causes(results: Results) -> list[Cause]:
    groups = grouped((f.entry, f) for f in results.findings if f.entry is not None)
    entries = {id: Known(id, id, "not recorded", "divergence", "", "") for id in groups}
    in_scope = {each.entry.id: each for each in results.in_scope}
    entries |= {id: each.entry for id, each in in_scope.items()}
    entries |= {entry.id: entry for entry in results.ledger}

    def cause(entry: Known) -> Cause:
        scoped, exhibits = in_scope.get(entry.id), _exhibits(groups.get(entry.id, ()))
        if scoped and entry.error is not None:  # This run's figure replaces the recorded one.
            scoped = replace(scoped, entry=entry)
        if scoped:
            scoped = replace(scoped, case=_with_tables(scoped.case))
        return Cause(
            anchor("known", entry.id), entry.title, entry.component, entry, exhibits, scoped
        )

    return _worst_first(cause(entries[id]) for id in sorted(entries))


def anchor(*words: str) -> str:
    """A name for links that is the same in every run, whatever the words hold."""
    text = "-".join(filter(None, words))
    if re.fullmatch(r"[a-z0-9_-]{1,80}", text):
        return text
    digest = hashlib.blake2b(text.encode(), digest_size=4).hexdigest()
    return f"{re.sub(r'[^a-z0-9_]+', '-', text.lower())[:70]}-{digest}"


def _component(finding: Finding) -> str:
    """Findings that nothing is blamed for stay apart by backend."""
    blamed = finding.at_fault and finding.at_fault.component
    return blamed or f"undetermined, seen on {finding.backend}"


def _exhibits(findings: Sequence[Finding]) -> list[OpFindings]:
    shown = (replace(f, smallest=readable(f.smallest), worst=readable(f.worst)) for f in findings)
    by_op = grouped(((finding.op, *_drawn(finding)), finding) for finding in shown)
    return [
        OpFindings(group, min(group, key=_plainness), max(group, key=lambda f: gravity(f.worst)))
        for _, group in sorted(by_op.items())
    ]


def _drawn(finding: Finding) -> tuple[int, str, str]:
    """Each graph is shown, and each thing that a pass made of it. The smallest comes first."""
    shown = finding.smallest
    if finding.op != GRAPH_OP:
        return 0, "", ""
    return len(finding.node_types), shown.file, finding.backend * bool(shown.rewritten)


def _plainness(finding: Finding) -> tuple[bool, int, int, bool, int, str]:
    replies, size = len(finding.smallest.replies), finding.smallest.size
    return (
        not replies,
        len(finding.node_types),
        size,
        finding.dtype != "float32",
        -replies,
        finding.id,
    )


def readable(evidence: Evidence) -> Evidence:
    return replace(evidence, case=_with_tables(evidence.case))


def _with_tables(case: dict[str, Any]) -> dict[str, Any]:
    """A stored case is any object, so make sure of the two tables that are read from it."""
    return case | {key: {} for key in ("inputs", "attrs") if not isinstance(case.get(key), dict)}
