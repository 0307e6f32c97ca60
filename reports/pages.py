"""Renders a template as one HTML file that works offline. Pages extend base.html."""

import functools
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from reports import plots, wording

_TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def _asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text("utf-8"))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(asset=_asset, plots=plots, wording=wording)
    return environment
