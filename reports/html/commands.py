"""Commands for a page. Their paths start from the page's own folder, wherever that is moved."""

import shlex
from collections.abc import Iterable, Sequence

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from reports.format import own_files
from reports.format.results import Evidence, Finding, Results
from reports.text import wording

# What `repro` needs to find an entry and its witness's place. A finding has its own stored.
_FOR_AN_ENTRY = ("--op=", "--ledger=", "--provider=", "--device=", "--precision=")
_NAMING_FILES = ("--backend", *own_files.FILE_OPTIONS)


def path(relative: str) -> Markup:
    """commands.js makes it absolute, if the page is opened from a disk."""
    word = f"./{relative}" if relative.startswith("-") else relative
    return Markup('<span data-path="{}">{}</span>').format(relative, shlex.quote(word))


@pass_context
def replay(
    page: Context, finding: Finding, evidence: Evidence, file: str = "", run: Results | None = None
) -> Markup:
    """The finding is of the page's `results`, unless it is of this `run`."""
    options = _located(wording.replay_options(finding, evidence), run or page["results"])
    return Markup(" ").join(["opconform replay", path(file or evidence.file), *options])


@pass_context
def repro(page: Context, id: str, findings: Sequence[Finding] = ()) -> Markup:
    """`id` is that of a finding or a wrong layer, or of the entry behind these `findings`."""
    is_entry = any(each.entry == id for each in findings)
    kept = _FOR_AN_ENTRY if is_entry else _FOR_AN_ENTRY[:1]
    options = [
        option for each in findings[:1] for option in each.options if option.startswith(kept)
    ]
    stored = Markup("--results {}").format(path("results.json"))
    words = [stored, *_located(options, page["results"])]
    words = [*words, "--", shlex.quote(id)] if id.startswith("-") else [shlex.quote(id), *words]
    return Markup(" ").join(["opconform repro", *words])


def _located(words: Sequence[str], results: Results) -> Iterable[str]:
    """Each quoted, with the user's own files as paths from the page."""
    for before, word in zip(["", *words], words, strict=False):
        flag, sign, value = ("", "", word) if before in _NAMING_FILES else word.partition("=")
        name, part = own_files.parted(value)
        if flag in ("", *_NAMING_FILES) and name in results.run.paths:
            yield flag + sign + path(results.run.paths[name]) + part
        else:
            yield shlex.quote(word)
