"""Renders a template as one HTML file that works offline. Pages extend base.html."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from reports.html import commands, plots
from reports.text import comparison_text, wording

_TEMPLATES = Path(__file__).with_name("templates")


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes longer than filling them, so they are kept as Python's are."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):  # A read-only installation compiles each time.
            super().dump_bytecode(bucket)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def _asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text("utf-8"))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        bytecode_cache=_Compiled(str(_TEMPLATES.with_name("__pycache__"))),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        asset=_asset,
        commands=commands,
        plots=plots,
        wording=wording,
        comparison_text=comparison_text,
    )
    return environment
