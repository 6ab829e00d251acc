"""Container images: those that a node has pulled, and the names that pods ask for."""

from typing import Annotated
from weakref import WeakValueDictionary

from msgspec import Meta, Struct

from extender.model.labels import shared_text
from extender.model.shape import Shape


class RawImage(Shape):
    names: list[str] | None = None
    size_bytes: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None


class Image(Struct, frozen=True, eq=False, weakref=True):
    """One name of a pulled image. Compared by identity: all nodes that report the same share one record."""

    name: str
    size: int


_shared: WeakValueDictionary[tuple[str, int], Image] = WeakValueDictionary()


def parse_images(raw: list[RawImage] | None) -> tuple[Image, ...]:
    """A name that is listed twice keeps its first size, as in the scheduler."""
    sizes: dict[str, int] = {}
    for entry in raw or ():
        for name in entry.names or ():
            sizes.setdefault(name, entry.size_bytes or 0)
    return tuple(_shared.get(key) or _shared.setdefault(key, Image(*key)) for key in sizes.items())


def with_tag(reference: str) -> str:
    """The name that the scheduler looks for on nodes. It assumes a tag, but never a registry."""
    return shared_text(reference if ":" in reference.rpartition("/")[2] else f"{reference}:latest")
