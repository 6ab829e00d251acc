"""Checks decoded JSON against a declared shape.

Shapes are named `Raw...` and hold only the fields that we read. Go writes `null` for what is
absent, so their fields are optional.
"""

from datetime import UTC, datetime
from typing import TypeVar

import msgspec
import orjson

from extender.util.errors import BadInput

T = TypeVar("T")


class Shape(msgspec.Struct, rename="camel", gc=False, omit_defaults=True):
    pass


class RawMetadata(Shape):
    name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    generation: int | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    def required_name(self) -> str:
        if not self.name:
            raise BadInput("metadata.name: is required")
        return self.name


def read_shape(value: object, shape: type[T], path: str = "") -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise mismatch(error, path) from error
    except UnicodeError as error:
        raise BadInput(f"{path or 'a string'}: is not valid Unicode") from error


def decode_for(shape: type[Shape], data: bytes | memoryview) -> object:
    """JSON for `read_shape`. If it fits the shape, the many fields that we do not read are never built."""
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return orjson.loads(data)


def mismatch(error: msgspec.ValidationError, path: str = "") -> BadInput:
    """msgspec's complaint with the field first, as in all our messages."""
    cause, found, place = str(error).rpartition(" - at `")
    if not found:
        cause, place = place, ""
    field = (path + place.partition("$")[2].rstrip("`")).lstrip(".")
    cause = cause[:1].lower() + cause[1:200]
    return BadInput(f"{field}: {cause}" if field else cause)


def seconds(moment: datetime | None) -> float | None:
    if moment is None:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
