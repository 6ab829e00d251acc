"""YAML, built from libyaml's events.

PyYAML's own loader keeps a dump in memory several times over, has no limits, and forgets how
a number was written. The loader that keeps that drops merge keys.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from extender.files.unquoted import Unquoted
from extender.util.errors import BadInput
from extender.util.text import quoted

MAX_DEPTH = 200
"""A large CustomResourceDefinition nests about 50 deep."""
FREE_ALIAS_VALUES = 1_000_000
MAX_ALIAS_GROWTH = 100
"""Beyond the free values, aliases may stand for this many times what is written out."""

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


class YamlValue(NamedTuple):
    value: object
    line: int
    is_item: bool
    """One of a document's `items`. The document follows its items, with that list left empty."""


def read_yaml(data: bytes, *, unique_keys: bool = False) -> Iterator[YamlValue]:
    """Unless keys must be unique the last one wins, as with kubectl."""
    try:
        yield from _Reader(data, unique_keys).documents()
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        cause = " ".join(filter(None, (error.problem, error.context)))
        if "cannot start any token" in cause:
            cause = "found a tab as indentation, or a stray character such as ` or @"
        raise BadInput(f"{line}is not valid YAML or JSON, or is cut short: {cause}") from error
    except yaml.YAMLError as error:
        raise BadInput(f"is not UTF-8 or UTF-16 text: {str(error).splitlines()[0]}") from error


class _Reader:
    def __init__(self, data: bytes, unique_keys: bool) -> None:
        self._next: Any = yaml.CBaseLoader(data).get_event
        self._unique_keys = unique_keys
        self._anchors: dict[str, tuple[object, int]] = {}
        self._written = 0
        self._aliased = 0

    def documents(self) -> Iterator[YamlValue]:
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                root = self._next()
                if isinstance(root, yaml.MappingStartEvent) and not self._unique_keys:
                    yield from self._objects(_line(root))
                else:
                    yield YamlValue(self._value(root, 0), _line(root), is_item=False)

    def _objects(self, line: int) -> Iterator[YamlValue]:
        document: dict[str, object] = {}
        while not isinstance(key := self._next(), yaml.MappingEndEvent):
            name = self._key(key)
            if name == next(iter(document), None):
                # Appending with `>>` joins documents without a `---`.
                yield YamlValue(document, line, is_item=False)
                document, line = {}, _line(key)
            event = self._next()
            if name == "items" and isinstance(event, yaml.SequenceStartEvent):
                document[name] = []
                while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                    yield YamlValue(self._value(item, 2), _line(item), is_item=True)
            else:
                self._assign(document, name, event, 1)
        yield YamlValue(document, line, is_item=False)

    def _value(self, event: Any, depth: int) -> object:
        before = self._written + self._aliased
        self._written += 1
        value: object
        if type(event) is yaml.ScalarEvent:
            value = event.value
            if event.implicit[0]:
                value = None if value in _NULLS else Unquoted(value)
        elif isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        elif depth >= MAX_DEPTH:
            raise BadInput(f"line {_line(event)}: nests deeper than the limit of {MAX_DEPTH} levels")
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(depth + 1)
        else:
            value = self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._written + self._aliased - before
        return value

    def _sequence(self, depth: int) -> list[object]:
        items = []
        while type(item := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(item, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, object]:
        mapping: dict[str, object] = {}
        names = set()
        while type(key := self._next()) is not yaml.MappingEndEvent:
            name = self._key(key)
            if self._unique_keys and name in names:
                raise BadInput(f"line {_line(key)}: the key {quoted(name)} appears twice")
            names.add(name)
            self._assign(mapping, name, self._next(), depth)
        return mapping

    def _assign(self, mapping: dict[str, object], name: str, event: Any, depth: int) -> None:
        value = self._value(event, depth)
        if name == "<<":
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise BadInput(f"line {_line(event)}: `<<` can only merge mappings")
                mapping.update(source | mapping)
        else:
            mapping[name] = value

    def _key(self, event: Any) -> str:
        if type(event) is not yaml.ScalarEvent:
            raise BadInput(f"line {_line(event)}: a key must be text. Is this a template, not yet rendered?")
        name: str = event.value
        return name

    def _alias(self, event: Any) -> object:
        if event.anchor not in self._anchors:
            raise BadInput(f"line {_line(event)}: the alias {quoted(event.anchor)} has no anchor before it")
        value, size = self._anchors[event.anchor]
        self._aliased += size
        if self._aliased > FREE_ALIAS_VALUES + MAX_ALIAS_GROWTH * self._written:
            raise BadInput(
                f"line {_line(event)}: aliases expand past the limit of {FREE_ALIAS_VALUES:,} values "
                f"plus {MAX_ALIAS_GROWTH} times those written out"
            )
        return value


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
