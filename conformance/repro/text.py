"""The templates, and the filters that keep users' text as text in a script and in Markdown."""

import functools
import re
import textwrap

import jinja2

from conformance.backends.source_files import file_of
from reports.text.wording import printable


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


def _beside(module: str) -> str:
    """A backend's own template lies beside its module, and goes by that module's name."""
    return file_of(module).with_suffix(".py.jinja").read_text("utf-8")


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader("conformance.repro"), jinja2.FunctionLoader(_beside)]
        ),
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {f.__name__: f for f in (comment, prose, link, fenced, repr)}
    return environment
