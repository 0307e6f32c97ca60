"""A graph's layers and a model's calls are judged apart, and each can stand as evidence for the other.

That holds only where the graph is also shown to give what PyTorch gives.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from conformance.model.exports.locating import NodeLocator
from conformance.model.exports.sites import SiteCases
from reports.format.checks import SOUND, Configuration, Problem, Site


def cleared_sites(
    found: Configuration, every: Mapping[int, SiteCases], locator: NodeLocator | None
) -> set[int]:
    """The calls of layers whose nodes were found right. They need no export of their own."""
    if not (locator and found.means_the_same):
        return set()
    doubts = ("not judged", "wrong")
    right = {name for row in found.rows if row.status not in doubts for name in row.nodes}
    is_all_right = not (found.layers.unjudged or found.wrong_layers)
    layers = {
        at: each.site for at, each in every.items() if each.variant and each.variant.op.is_layer
    }
    return {at for at, site in layers.items() if is_all_right or locator.lies_among(site, right)}


def with_vouched_nodes(
    found: Configuration, locator: NodeLocator, calls: Iterable[tuple[Site, list[str]]]
) -> Configuration:
    """A call that is right by itself vouches for the nodes that it became, where those have no
    reference. `calls` are the right ones, each with the types of its nodes when it is exported alone.
    """
    if not (found.inspection and found.coverage.open and found.means_the_same):
        return found
    right, left, vouched = list(calls), dict[str, Any](), dict[str, Any]()
    for kind, names in found.coverage.open.items():
        sites = [(site, kinds.count(kind)) for site, kinds in right if kind in kinds]
        near = {name for site, _ in sites for name in locator.names_in(site)}
        # Any more than the calls are made of would come from another call.
        is_own = near.issuperset(names) and len(names) <= sum(s.calls * n for s, n in sites)
        (vouched if is_own else left)[kind] = names
    coverage = replace(found.coverage, open=left, vouched=vouched)
    return replace(found, inspection=replace(found.inspection, coverage=coverage))


def with_notes(
    found: Configuration, sites: Sequence[Site], slight: Collection[str]
) -> Configuration:
    """On the example, a wrong value is a note if the layers show that it does no harm. A function of
    one tensor with a `slight` entry, which only loses digits, is a note too, unless it alone can
    explain a harm.
    """
    is_harmless = found.outcome == SOUND and found.means_the_same and not found.layers.unjudged

    def is_slight(each: Problem) -> bool:
        return each.entry in slight and len(sites[each.site].shapes) == 1

    has_other = any(each.on == "example" and not is_slight(each) for each in found.problems)

    def is_note(each: Problem) -> bool:
        if each.symptom not in ("value", "inaccurate"):
            return False
        if each.on == "generated":
            return is_slight(each)
        return is_harmless or (has_other and is_slight(each))

    return replace(found, problems=tuple(replace(p, is_note=is_note(p)) for p in found.problems))
