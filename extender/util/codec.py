"""All JSON goes through here.

orjson reads and writes plain values. msgspec does what orjson cannot: it decodes straight into a
declared shape, skipping the fields that we do not read, leaves parts of a document undecoded, and
writes structs.
"""

import json
from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from itertools import count
from typing import Any, ClassVar, TypeVar, overload

import msgspec
import orjson

from extender.util.errors import BadInput

T = TypeVar("T")

Raw = msgspec.Raw
"""A value that is still JSON. It refers to its document and is no copy."""
Data = bytes | memoryview | Raw

_COUNT_FROM_BYTES = 2**19


class NotJson(BadInput):
    def __init__(self, cause: Exception, path: str = "") -> None:
        super().__init__(f"{path}{': ' if path else ''}is not JSON: {cause}")
        # msgspec has no other way to say so.
        self.truncated = "truncated" in str(cause)


class _TooMany(Exception):
    pass


class _Key(str):
    __slots__ = ()


class _Counted(msgspec.Struct, gc=False):
    """Any object, of which nothing is kept. msgspec checks a list's length only once it is all in memory."""

    left: ClassVar[int]

    def __post_init__(self) -> None:
        _Counted.left -= 1
        if _Counted.left < 0:
            raise _TooMany


def dumps(value: object) -> bytes:
    return orjson.dumps(value, default=_verbatim)


def dump_structs(value: object) -> bytes:
    """Raises UnicodeError for a lone surrogate."""
    return msgspec.json.encode(value)


def digest(encoded: bytes) -> bytes:
    """Stands in for a value as a key, without keeping the value alive."""
    return blake2b(encoded, digest_size=16).digest()


def dump_for_terminal(value: object, *, indent: bool = True) -> bytes:
    """In ASCII: a C1 control character in a label could act on a terminal."""
    encoded = orjson.dumps(value, option=orjson.OPT_INDENT_2 if indent else None)
    return encoded if encoded.isascii() else json.dumps(value, indent=2 if indent else None).encode()


def loads(data: Data) -> Any:
    try:
        return orjson.loads(memoryview(data) if isinstance(data, Raw) else data)
    except orjson.JSONDecodeError as error:
        raise NotJson(error) from error


def loads_with_numbers_as(number: Callable[[str], object], data: Raw) -> object:
    """Gives `number` each number as it is spelt."""
    try:
        return json.loads(bytes(data), parse_int=number, parse_float=number)
    except ValueError as error:
        raise BadInput(f"is not UTF-8 or UTF-16 text: {error}") from error


def encoding_of(data: bytes) -> str:
    return json.detect_encoding(data)


@overload
def decode(data: Data, shape: type[T], path: str = "") -> T: ...
@overload
def decode(data: Data, shape: object, path: str = "") -> Any: ...
def decode(data: Data, shape: object, path: str = "") -> Any:
    """Raises BadInput that names the field, counting from `path`."""
    return _decode(_decoder(shape), data, path)


def _decode(decoder: "msgspec.json.Decoder[Any]", data: Data, path: str, limit: int = 0) -> Any:
    try:
        return decoder.decode(data)
    except _TooMany:
        raise _too_many(path, limit) from None
    except msgspec.ValidationError as error:
        raise _mismatch(error, path) from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise NotJson(error, path) from error
    except RecursionError as error:
        raise BadInput(f"{path}{': ' if path else ''}is nested too deeply") from error


def members(data: Data, path: str, limit: int) -> dict[str, Raw]:
    """Of an object or null, still undecoded. Stops reading at the limit."""
    keys = count(1)

    def counted(_type: type, key: str) -> _Key:
        if next(keys) > limit:
            raise _TooMany
        return _Key(key)

    # Only a large document is worth a decoder of its own.
    decoder = _decoder(dict[str, Raw] | None)
    if len(data) > _COUNT_FROM_BYTES:
        decoder = msgspec.json.Decoder(dict[_Key, Raw] | None, dec_hook=counted)
    found = _decode(decoder, data, path, limit) or {}
    if len(found) > limit:
        raise _too_many(path, limit)
    return {str(key): raw for key, raw in found.items()}


def objects(data: Data, path: str, limit: int) -> list[Raw]:
    """Of an array, still undecoded. Stops reading at the limit."""
    if len(data) > 2 * limit:  # an item and its comma take two bytes at least
        _Counted.left = limit
        _decode(_decoder(list[_Counted]), data, path, limit)
    return decode(data, list[Raw], path)


def split_documents(data: bytes) -> list[Raw]:
    try:
        documents: list[Raw] = _decoder(Raw).decode_lines(data)
    except msgspec.DecodeError as error:
        raise NotJson(error) from error
    return documents


def read_shape(value: object, shape: type[T], path: str = "", *, strict: bool = True) -> T:
    """Like `decode`, for a value that may be decoded already. Unless `strict`, "2" may stand for 2."""
    if isinstance(value, Raw):
        return decode(value, shape, path)
    try:
        return msgspec.convert(value, shape, strict=strict)
    except msgspec.ValidationError as error:
        raise _mismatch(error, path) from error
    except UnicodeError as error:
        raise BadInput(f"{path or 'a string'}: is not valid Unicode") from error


@cache
def _decoder(shape: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(shape)


def _too_many(path: str, limit: int) -> BadInput:
    return BadInput(f"{path}: has more than the limit of {limit:,} items")


def _verbatim(value: object) -> orjson.Fragment:
    if isinstance(value, Raw):
        return orjson.Fragment(bytes(value))
    raise TypeError(type(value))


def _mismatch(error: msgspec.ValidationError, path: str) -> BadInput:
    """msgspec's complaint with the field first, as in all our messages."""
    cause, found, place = str(error).rpartition(" - at `")
    if not found:
        cause, place = place, ""
    field = (path + place.partition("$")[2].rstrip("`")).lstrip(".")
    cause = cause[:1].lower() + cause[1:200]
    return BadInput(f"{field}: {cause}" if field else cause)
