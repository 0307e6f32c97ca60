"""The templates, and the filters that keep users' text as text in a script and in Markdown."""

import functools
import re
import textwrap

import jinja2

from reports.wording import printable


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def comment(text: str) -> str:
    return textwrap.fill(one_line(text), 100, initial_indent="# ", subsequent_indent="# ")


def prose(text: str) -> str:
    """An underscore inside a word is no emphasis, and names read better without the backslash."""
    special = r"[\\`*\[\]<>#|&~$@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )"
    return re.sub(special, r"\\\g<0>", one_line(text))


def link(text: str) -> str:
    return f"<{text}>" if re.fullmatch(r"https?://[\w./#?=&%+~:-]+", text, re.A) else prose(text)


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text.rstrip())}\n{fence}"


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("conformance.repro"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {f.__name__: f for f in (comment, prose, link, fenced, repr)}
    return environment
