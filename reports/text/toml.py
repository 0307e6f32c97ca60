"""Values as the TOML of a draft ledger."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any


def assignments(fields: Mapping[str, Any]) -> list[str]:
    return [f"{name} = {inline(value)}" for name, value in fields.items() if value is not None]


def one_to_a_line(name: str, items: Sequence[Any]) -> list[str]:
    return [f"{name} = [", *(f"    {inline(each)}," for each in items), "]"]


def flat(value: Any) -> list[Any]:
    return [x for item in value for x in flat(item)] if isinstance(value, list) else [value]


def inline(value: Any) -> str:
    """On one line. TOML libraries give each number of an array a line of its own."""
    if isinstance(value, dict):
        pairs = (f"{k} = {inline(v)}" for k, v in value.items() if re.fullmatch(r"\w+", k, re.A))
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inline, value)) + "]"
    if isinstance(value, str):
        value = "".join(c if c.isprintable() else " " for c in value)
    return json.dumps(value, ensure_ascii=False)
