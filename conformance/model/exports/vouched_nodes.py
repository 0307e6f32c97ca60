"""A call that is right by itself vouches for the nodes that it became, where those have no reference."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from conformance.model.exports.meaning import NodeLocator
from reports.format.checks import Configuration, Site


def with_vouched_nodes(
    found: Configuration, locator: NodeLocator, calls: Iterable[tuple[Site, list[str]]]
) -> Configuration:
    """`calls` are the right ones, each with the types of its nodes when it is exported alone. They were
    judged apart from the graph, so the graph must also be shown to give what PyTorch gives.
    """
    inspection = found.inspection
    if not (found.open_nodes and found.meaning in ("same", "rounding")):
        return found
    assert inspection and inspection.coverage  # noqa: PT018
    right, left, vouched = list(calls), dict[str, Any](), dict[str, Any]()
    for kind, names in found.open_nodes.items():
        sites = [(site, kinds.count(kind)) for site, kinds in right if kind in kinds]
        near = {name for site, _ in sites for name in locator.names_in(site)}
        # Any more than the calls are made of would come from another call.
        is_own = near.issuperset(names) and len(names) <= sum(s.calls * n for s, n in sites)
        (vouched if is_own else left)[kind] = names
    coverage = replace(inspection.coverage, open=left, vouched=vouched)
    return replace(found, inspection=replace(inspection, coverage=coverage))
