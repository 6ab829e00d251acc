"""Reads what it can of an object that has an unreadable field, so that the other fields still count."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from extender.model.shape import Shape
from extender.util.codec import Raw, loads, read_shape

R = TypeVar("R")
_Place = Callable[[Any], Any]
"""Puts a value at its path in an object that has nothing else."""

MAX_SPLITS = 256
"""Enough to find a dozen bad fields. After that, all of an unreadable part is dropped."""


class _RawName(Shape):
    name: str


class _RawNamed(Shape):
    metadata: _RawName


def salvage(parse: Callable[[object], R], document: object) -> R | None:
    """None if not even its name can be read."""
    try:
        value = loads(document) if isinstance(document, Raw) else document
        return _Salvage(parse, read_shape(value, _RawNamed).metadata.name).read(value)
    except Exception:  # the caller has reported why
        return None


class _Salvage(Generic[R]):
    """Halves each map and list that is unreadable, until the bad entries stand alone."""

    def __init__(self, parse: Callable[[object], R], name: str) -> None:
        self._parse = parse
        self._name = name
        self._splits_left = MAX_SPLITS

    def read(self, document: Any) -> R:
        return self._parse(self._readable_part(document, self._named))

    def _named(self, document: dict[str, Any]) -> dict[str, Any]:
        return {**document, "metadata": {**document.get("metadata", {}), "name": self._name}}

    def _is_readable(self, value: Any, place: _Place) -> bool:
        try:
            self._parse(place(value))
        except Exception:
            return False
        return True

    def _readable_part(self, value: Any, place: _Place) -> Any:
        """The value without its unreadable entries, or None if nothing is left."""
        if isinstance(value, dict):
            kept = self._entries(list(value.items()), lambda entries: place(dict(entries)))
            return dict(kept) or None
        if isinstance(value, list):
            kept = self._entries(list(enumerate(value)), lambda entries: place([v for _, v in entries]))
            return [item for _, item in kept] or None
        return None

    def _entries(self, entries: list[tuple[Any, Any]], place: _Place) -> list[tuple[Any, Any]]:
        if not entries or self._is_readable(entries, place):
            return entries
        self._splits_left -= 1
        if self._splits_left < 0:
            return []
        if half := len(entries) // 2:
            return self._entries(entries[:half], place) + self._entries(entries[half:], place)
        [(key, value)] = entries
        part = self._readable_part(value, lambda part: place([(key, part)]))
        return [] if part is None else [(key, part)]
