"""Groups findings by their cause, since one fault shows in many cells."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.merge import gravity
from reports.format.results import Evidence, Finding, Known, Reply, Results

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
    """`entry` is None for a new cause."""

    anchor: str
    title: str
    component: str
    entry: Known | None
    exhibits: Sequence[OpFindings]

    @property
    def ops(self) -> list[str]:
        return list(dict.fromkeys(exhibit.smallest.op for exhibit in self.exhibits))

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
    return [
        Cause(anchor("new", *key), _title(findings), key[1], None, _exhibits(findings))
        for key, findings in sorted(groups.items())
    ]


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
    entries |= {entry.id: entry for entry in results.ledger}
    return [
        Cause(anchor("known", e.id), e.title, e.component, e, _exhibits(groups.get(e.id, ())))
        for e in sorted(entries.values(), key=lambda e: (e.component.lower(), e.id))
    ]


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
    """A stored case is any object, so make sure of the two tables that are read from it."""
    lacking = (key for key in ("inputs", "attrs") if not isinstance(evidence.case.get(key), dict))
    return replace(evidence, case=evidence.case | {key: {} for key in lacking})
