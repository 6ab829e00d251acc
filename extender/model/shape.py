"""The declared shapes of API objects.

Shapes are named `Raw...` and have only the fields that we read. Go writes `null` for what is
absent, so their fields are optional.
"""

from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from extender.util.errors import BadInput


class Shape(msgspec.Struct, rename="camel", gc=False, omit_defaults=True):
    pass


class RawOwner(Shape):
    api_version: str | None = None
    kind: str | None = None
    name: str | None = None
    uid: str | None = None
    controller: bool | None = None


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
    owner_references: list[RawOwner] | None = None

    def controller(self) -> RawOwner | None:
        for owner in self.owner_references or ():
            if owner.controller:
                return owner
        return None

    def required_name(self) -> str:
        if not self.name:
            raise BadInput("metadata.name: is required")
        return self.name

    def namespaced_key(self) -> str:
        return f"{self.namespace or 'default'}/{self.required_name()}"


class RawObject(Shape):
    """An object of which only the metadata is read."""

    metadata: RawMetadata


class ObjectName(NamedTuple):
    kind: str
    key: str
    """`namespace/name`"""

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


def seconds(moment: datetime | None) -> float | None:
    if moment is None:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
