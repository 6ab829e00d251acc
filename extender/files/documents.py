"""Reads snapshots, manifests and configuration as people save them."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from extender.files.unquoted import Unquoted, as_shape_wants
from extender.files.yaml_reader import YamlValue, read_yaml
from extender.model.kinds import WHOLE_KINDS
from extender.model.shape import Shape
from extender.simulate.workloads.built_in import API_VERSIONS
from extender.util import codec
from extender.util.codec import NotJson, Raw, read_shape
from extender.util.errors import BadInput
from extender.util.text import quoted

T = TypeVar("T")

MIB = 1 << 20
STANDARD_INPUT = "-"
DATA_SUFFIXES = (".json", ".yaml", ".yml")

_EMPTY_OBJECT = re.compile(rb"\{\s*\}")
_TABLE_HEADING = re.compile(rb"\s*(NAMESPACE +)?NAME {2,}[A-Z]")
_SPELLINGS = {name.lower(): name for name in (*API_VERSIONS, *(kind.name for kind in WHOLE_KINDS))}
_SAVE_AS = "save it with `kubectl get -o json` or `-o yaml`"


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class _Type(Shape):
    kind: str | None = None
    api_version: str | None = None


class _Envelope(_Type):
    items: list[Raw] | None = None


_UNTYPED = _Type()


class Entry(NamedTuple):
    """One object in a file, not yet decoded if it is JSON. A list follows its items, as an entry too."""

    kind: str
    api_version: str
    body: object
    place: str

    def is_in_group_of(self, api_version: str) -> bool:
        """Custom resources reuse names such as Node and Job."""
        return not self.api_version or self.api_version.rpartition("/")[0] == api_version.rpartition("/")[0]

    def read(self, shape: type[T]) -> T:
        return _read(self.body, shape)

    def as_written(self) -> "Entry":
        """For a file that people type. JSON is decoded as YAML is, with each number as it was spelt."""
        if not isinstance(self.body, Raw):
            return self
        return self._replace(body=codec.loads_with_numbers_as(Unquoted, self.body))

    def plain(self, shape: type) -> Any:
        """As JSON values. An unquoted value of a field that the shape lacks stays text."""
        return codec.loads(self.body) if isinstance(self.body, Raw) else as_shape_wants(self.body, shape)

    def fault(self, error: BadInput) -> BadInput:
        return BadInput(f"{self.place}: {self.kind}: {error}")


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Put the file's name before whatever goes wrong inside."""
    name = "standard input" if str(path) == STANDARD_INPUT else str(path)
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from error
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror or error}") from error
    except RecursionError as error:
        raise BadInput(f"{name}: nests deeper than the limit") from error
    except MemoryError:
        raise BadInput(f"{name}: is too large for the memory that we may use") from None


def read_text(path: Path | str, max_bytes: int) -> bytes:
    """The file as UTF-8."""
    if str(path) == STANDARD_INPUT:
        return text_of(sys.stdin.buffer, max_bytes)
    with open(path, "rb") as file:
        return text_of(file, max_bytes, os.stat(path).st_size)


def text_of(file: Readable, max_bytes: int, size: int = 0) -> bytes:
    data = _read_up_to(file, max_bytes, size)
    encoding = codec.encoding_of(data)
    try:
        return data if encoding == "utf-8" else data.decode(encoding).encode()
    except UnicodeError as error:
        raise BadInput(f"is not valid {encoding}, or is cut short") from error


def read_entries(data: bytes, kind: str | None = None) -> Iterator[Entry]:
    """`kind` is for the items of a JSON list, if neither they nor the list name one."""
    if _TABLE_HEADING.match(data):
        raise BadInput(f"is a kubectl table; {_SAVE_AS}")
    try:
        documents = codec.split_documents(data)
    except NotJson as error:
        if error.truncated:
            raise BadInput("is cut short: the JSON ends in the middle of a value") from error
        yield from _yaml_entries(read_yaml(data))
        return
    for number, document in enumerate(documents, 1):
        yield from _json_entries(document, f"document {number}", _Type(kind))


def _read_up_to(file: Readable, max_bytes: int, size: int) -> bytes:
    too_big = BadInput(f"is larger than the limit of {max_bytes // MIB:,} MiB")
    if size > max_bytes:
        raise too_big
    # A pipe has no size, and asking for the limit at once would allocate it.
    chunks, total = list[bytes](), 0
    while chunk := file.read(max(size - total, MIB)):
        chunks.append(chunk)
        total += len(chunk)
        if total > max_bytes:
            raise too_big
    return b"".join(chunks)


def _json_entries(document: Raw, place: str, implied: _Type = _UNTYPED) -> Iterator[Entry]:
    try:
        found = codec.decode(document, _Envelope | list[Raw] | None)
    except BadInput:
        yield _entry(document, place, _UNTYPED)
        return
    if isinstance(found, list):
        yield from _items(found, place, implied)
    elif found and not _EMPTY_OBJECT.fullmatch(document):
        yield from _items(found.items or (), place, found if found.kind else implied)
        if found.kind or not (found.items or implied.kind):
            yield _entry(document, place, _UNTYPED, found)


def _yaml_entries(found: Iterable[YamlValue]) -> Iterator[Entry]:
    untyped: list[YamlValue] = []  # items that wait for their list's kind, which may come last
    for each in found:
        value, place = each.value, f"line {each.line}"
        if value is None or value == {}:
            continue
        if each.is_item and isinstance(value, dict) and "kind" not in value:
            untyped.append(each)
        elif each.is_item:
            yield from _item(value, place, _UNTYPED)
        elif isinstance(value, list):
            yield from _items(value, place, _UNTYPED)
        elif isinstance(value, dict) and "items" in value and not value.get("kind"):
            raise BadInput("is cut short: the `kind: List` that kubectl writes after the items is missing")
        else:
            envelope = _type_of(value, place)
            yield from (_entry(item.value, f"line {item.line}", envelope) for item in untyped)
            untyped.clear()
            yield _entry(value, place, _UNTYPED, envelope)


def _items(items: Iterable[object], place: str, envelope: _Type) -> Iterator[Entry]:
    for number, item in enumerate(items, 1):
        yield from _item(item, f"{place}, item {number}", envelope)


def _item(body: object, place: str, envelope: _Type) -> Iterator[Entry]:
    """An item may be a list itself, as when jq gathers several dumps."""
    entry = _entry(body, place, envelope)
    if not entry.kind.endswith("List"):
        yield entry
    elif isinstance(body, Raw):
        yield from _json_entries(body, place)
    else:
        items = body.get("items") if isinstance(body, dict) else None
        yield from _items(items if isinstance(items, list) else (), place, _type_of(body, place))
        yield entry


def _entry(body: object, place: str, envelope: _Type, own: _Type | None = None) -> Entry:
    own = own or _type_of(body, place)
    if own.kind:
        if meant := _misspelt(own.kind):
            raise BadInput(f"{place}: the kind {quoted(own.kind)} should be written {meant}")
        return Entry(own.kind, own.api_version or "", body, place)
    if kind := (envelope.kind or "").removesuffix("List"):
        return Entry(kind, envelope.api_version or "", body, place)
    raise BadInput(f"{place}: has no `kind`, so it is not a Kubernetes object or is cut short")


@lru_cache(maxsize=64)
def _misspelt(kind: str) -> str | None:
    """Unknown kinds are passed over, which must not happen in silence to `kind: pod`."""
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", kind))).lower()
    meant = _SPELLINGS.get(letters, kind)
    return None if meant == kind else meant


def _type_of(body: object, place: str) -> _Type:
    if isinstance(body, str):
        raise BadInput(
            f"{place}: expected a Kubernetes object, found the text {quoted(body, 40)}; {_SAVE_AS}"
        )
    try:
        return _read(body, _Type)
    except BadInput as error:
        raise BadInput(f"{place}: is not a Kubernetes object: {error}") from error


def _read(body: object, shape: type[T]) -> T:
    return read_shape(body if isinstance(body, Raw) else as_shape_wants(body, shape), shape)
