"""Reading users' files: encodings, limits, and errors that name the file and the field."""

import codecs
import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from conformance.errors import UsageError

T = TypeVar("T")

FORMAT = 1
MOST_BYTES = 256 << 20
# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@contextlib.contextmanager
def located(place: object) -> Iterator[None]:
    """Puts the place, such as a file or a field, in front of any complaint."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    with located(path):
        try:
            with path.open("rb") as file:
                content = b"" if path.stat().st_size > most else file.read(most + 1)
                too_large = max(path.stat().st_size, len(content)) > most
        except OSError as error:
            raise UsageError(f"cannot be read: {error.strerror}") from None
        if too_large:
            raise UsageError(f"larger than the limit of {most >> 20} MB")
        try:
            text = content.decode(_encoding(content))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise UsageError(
                f"line {line} is not UTF-8 or UTF-16 text; save the file as UTF-8"
            ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> Any:
    text = read_text(path)
    with located(path):
        try:
            return json.loads(text, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            raise UsageError(
                f"not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}"
            ) from None
        except RecursionError:
            raise UsageError("nested too deeply") from None
        except ValueError:
            raise UsageError("holds an integer with thousands of digits") from None


def check_format(table: Any) -> None:
    if not isinstance(table, Mapping):
        raise UsageError(f"expected an object with named fields, not {type(table).__name__}")
    found = table.get("format", FORMAT)
    if type(found) is int and found > FORMAT:
        raise UsageError(
            f"format {found} is newer than this opconform reads ({FORMAT}); upgrade opconform"
        )
    if found != FORMAT or isinstance(found, bool):
        raise UsageError(f"format must be {FORMAT}, not {found!r}")


def converted(value: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise UsageError(str(error).replace("`$.", "`").replace("`", "'")) from None
    except RecursionError:
        raise UsageError("nested too deeply") from None


def _encoding(content: bytes) -> str:
    marked = next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)
    if marked is None and 0 in content[:2]:  # UTF-16 without a mark: these formats start in ASCII.
        return "utf-16-be" if content[0] == 0 else "utf-16-le"
    return marked or "utf-8-sig"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        names = [name for name, _ in pairs]
        raise UsageError(f"the field {max(table, key=names.count)!r} is given twice")
    return table
