"""Rewrites the generated parts of the docs: `python -m tools.generate_docs`."""

import inspect
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from conformance.cli.listing import signature
from conformance.ledger.conditions import documented
from conformance.ledger.entries import R, our_ledger
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed
from conformance.ledger.patterns import Match
from conformance.ops import CATALOGUE

DOCS = Path(__file__).parents[1] / "docs"
_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end generated -->)", re.DOTALL)


def conditions() -> str:
    return "\n".join(
        [_table("predicate, for `when`", Observed), _table("model, for `behaves_as`", Model)]
    )


def pattern_conditions() -> str:
    return _table("condition, for a pattern's `when`", Match)


def _table(title: str, takes: type) -> str:
    rows = [f"| {title} | parameters | meaning |", "|---|---|---|"]
    for name, function in sorted(documented(takes).items()):
        parameters = list(inspect.signature(function).parameters.values())[1:]
        names = ", ".join(f"`{p.name}`" + ("" if p.default is p.empty else "?") for p in parameters)
        rows.append(f"| `{name}` | {names} | {' '.join((function.__doc__ or '').split())} |")
    return "\n".join(rows) + "\n"


def catalogue() -> str:
    index = ", ".join(f"[`{name}`](#{name})" for name in CATALOGUE.ops)
    return "\n".join([index + "\n", *map(_op, CATALOGUE.ops)])


def _op(name: str) -> str:
    """From the reference's docstring, the op's spec and the ledger."""
    op = CATALOGUE.ops[name]
    paragraphs = [" ".join(text.split()) for text in (op.definition.__doc__ or "").split("\n\n")]
    paragraphs = [re.sub(r"^(Domain|Bound|Conventions):", r"**\1.**", text) for text in paragraphs]
    known = [f"`{entry.id}`" for entry in pinned(our_ledger().divergence) if name in entry.every_op]
    paragraphs.append(f"**Dtypes.** {', '.join(op.every_dtype)}.")
    paragraphs.append(f"**Known divergences.** {', '.join(known) or 'None'}.")
    return "\n\n".join([f"## {name}", f"`{signature(op)}`", *paragraphs]) + "\n"


def pinned(records: Iterable[R]) -> list[R]:
    """Those for the versions of constraints.txt, whatever is installed and on any processor."""
    versions = dict(
        re.findall(r"(\S+)==(\S+)", (DOCS.parent / "constraints.txt").read_text("utf-8"))
    )
    return [record for record in records if record.applies(versions)]


PARTS: dict[str, Callable[[], str]] = {
    "conditions": conditions,
    "pattern_conditions": pattern_conditions,
    "catalogue": catalogue,
}


def regenerated(text: str) -> str:
    return _PART.sub(lambda match: match[1] + PARTS[match[2]]() + match[3], text)


if __name__ == "__main__":
    for page in DOCS.rglob("*.md"):
        page.write_text(regenerated(page.read_text("utf-8")), "utf-8")
