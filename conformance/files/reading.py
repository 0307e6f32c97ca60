"""Reading users' files: encodings, limits, and errors that name the file and the field."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from conformance.core.errors import UsageError, located

T = TypeVar("T")

FORMAT = 1
MOST_BYTES = 256 << 20
MOST_LEDGER_BYTES = 8 << 20
MOST_DEPTH = 64
_BLOCK_BYTES = 1 << 20
_TOO_DEEP = f"nested too deeply; the limit is {MOST_DEPTH} levels"
# What pasting leaves outside strings: fences, comment lines, a last comma, no-break spaces.
_STRAY = r"(?m:^[ \t]*+(?://|`{3}).*)|,(?=\s*+[\]}])|\xa0"
_TOKEN = re.compile(
    rf"(?P<stray>{_STRAY})|"
    r"""#.*|"{3}(?s:.*?)"{3}|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*'|[A-Za-z]\w*"""
)
_AS_TOML = {"NaN": "nan", "Infinity": "inf", "True": "true", "False": "false"}
_AS_JSON = {"nan": "NaN", "inf": "Infinity", "True": "true", "False": "false", "None": "null"}


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    with located(path):
        try:
            with path.open("rb") as file:
                content = b"" if path.stat().st_size > most else _just_past(most, file)
                too_large = max(path.stat().st_size, len(content)) > most
        except OSError as error:
            raise UsageError(f"cannot be read: {error.strerror}") from None
        if too_large:
            raise UsageError(f"larger than the limit of {most >> 20} MB")
        try:
            text = content.decode(json.detect_encoding(content))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise UsageError(
                f"line {line} is not UTF-8 or UTF-16 text; save the file as UTF-8"
            ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _just_past(most: int, file: BinaryIO) -> bytearray:
    """In blocks, since `read(n)` asks for n bytes of memory however short the file is."""
    content = bytearray()
    while len(content) <= most and (block := file.read(_BLOCK_BYTES)):
        content += block
    return content


def read_json(path: Path) -> Any:
    """Non-finite numbers come back as the strings of strict JSON, however they were written."""
    text = read_text(path)
    with located(path):
        try:
            return _leniently(_json, text, _AS_JSON)
        except json.JSONDecodeError as error:
            raise UsageError(
                f"not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}"
            ) from None


def parse_toml(text: str) -> Any:
    try:
        return _leniently(tomllib.loads, text, _AS_TOML)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"not valid TOML: {error}") from None


def check_format(table: Any) -> None:
    if not isinstance(table, Mapping):
        raise UsageError(f"expected an object with named fields, not {type(table).__name__}")
    found = lowered(table).get("format", FORMAT)
    if type(found) is int and found > FORMAT:
        raise UsageError(
            f"format {found} is newer than this opconform reads ({FORMAT}); upgrade opconform"
        )
    if found != FORMAT or isinstance(found, bool):
        raise UsageError(f"format must be {FORMAT}, not {found!r}")


def lowered(table: Any) -> Any:
    """A table with its field names in lower case. Anything else is left for validation to name."""
    if not isinstance(table, Mapping):
        return table
    return _without_repeats([(str(name).lower(), value) for name, value in table.items()])


def converted(value: Any, kind: type[T], strict: bool = True) -> T:
    """Unless `strict`, a string may stand for a number, as it must for a key or for "inf"."""
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise UsageError(str(error).replace("`$.", "`").replace("`", "'")) from None


def _leniently(parse: Callable[[str], Any], text: str, words: Mapping[str, str]) -> Any:
    """Parses the text, if need be with the `words` that Python prints put in the format's own."""

    def mended(token: re.Match[str]) -> str:
        return " " * len(token[0]) if token["stray"] else words.get(token[0], token[0])

    try:
        try:
            value = parse(text)
        except (json.JSONDecodeError, tomllib.TOMLDecodeError):
            value = parse(_TOKEN.sub(mended, text))
    except RecursionError:
        raise UsageError(_TOO_DEEP) from None
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        raise UsageError("holds an integer with thousands of digits") from None
    _check_depth(value)
    return value


def _json(text: str) -> Any:
    value = json.loads(
        text, object_pairs_hook=_without_repeats, parse_constant=lambda word: str(float(word))
    )
    if re.search(r"\\u[dD][89a-fA-F]", text):  # Half of a surrogate pair cannot be written again.
        mended = json.dumps(value, ensure_ascii=False).encode(errors="replace")
        return json.loads(mended)
    return value


def _check_depth(value: Any) -> None:
    level: list[Any] = [[value]]
    for _ in range(MOST_DEPTH + 1):
        items = (item for x in level for item in (x.values() if isinstance(x, dict) else x))
        level = [item for item in items if isinstance(item, list | dict)]
    if level:
        raise UsageError(_TOO_DEEP)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        names = Counter(name for name, _ in pairs)
        raise UsageError(f"the field {names.most_common(1)[0][0]!r} is given twice")
    return table
