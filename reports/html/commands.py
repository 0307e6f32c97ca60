"""Commands for a page. Their paths start from the page's own folder, wherever that is moved."""

import shlex
from collections.abc import Sequence

from markupsafe import Markup

from reports.format.results import Evidence, Finding
from reports.text import wording

# What `repro` needs to find an entry and its witness's place. A finding has its own stored.
_FOR_AN_ENTRY = ("--op=", "--ledger=", "--provider=", "--device=", "--precision=")


def path(relative: str) -> Markup:
    """commands.js makes it absolute, if the page is opened from a disk."""
    word = f"./{relative}" if relative.startswith("-") else relative
    return Markup('<span data-path="{}">{}</span>').format(relative, shlex.quote(word))


def replay(finding: Finding, evidence: Evidence, file: str = "") -> Markup:
    options = shlex.join(wording.replay_options(finding, evidence))
    return Markup("opconform replay {} {}").format(path(file or evidence.file), options)


def repro(id: str, findings: Sequence[Finding] = ()) -> Markup:
    """`id` is that of a finding or a wrong layer, or of the entry behind these `findings`."""
    is_entry = any(each.entry == id for each in findings)
    kept = _FOR_AN_ENTRY if is_entry else _FOR_AN_ENTRY[:1]
    options = [
        option for each in findings[:1] for option in each.options if option.startswith(kept)
    ]
    stored = Markup("--results {}").format(path("results.json"))
    words = [stored, *map(shlex.quote, options)]
    words = [*words, "--", shlex.quote(id)] if id.startswith("-") else [shlex.quote(id), *words]
    return Markup(" ").join(["opconform repro", *words])
