"""How many nodes have each image."""

from collections.abc import Collection
from typing import NamedTuple

from extender.cluster.index.counts import bump
from extender.model.image import Image


class Pulled(NamedTuple):
    size: int
    """Nodes may report different sizes. Like the scheduler, we keep the first until no node has the name."""
    records: dict[Image, int]
    """One for each size reported, with its number of nodes."""

    @property
    def nodes(self) -> int:
        return sum(self.records.values())


class ImageIndex(dict[str, Pulled]):
    """By name. It does not list the nodes: that would take ten times the memory of their own lists."""

    def copy(self) -> "ImageIndex":
        return ImageIndex({name: Pulled(size, dict(records)) for name, (size, records) in self.items()})

    def node_changed(self, before: Collection[Image], after: Collection[Image]) -> None:
        for image in set(before).difference(after):
            self._change(image, -1)
        for image in set(after).difference(before):
            self._change(image, 1)

    def _change(self, image: Image, sign: int) -> None:
        pulled = self.get(image.name) or self.setdefault(image.name, Pulled(image.size, {}))
        bump(pulled.records, image, sign)
        if not pulled.records:
            del self[image.name]
