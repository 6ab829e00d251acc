"""Remembers the verdicts of the rules that have a `cache_key`, so that a full node is judged only once.

A verdict is dropped when its node or that node's pods change. Pods that need the same share verdicts.
Sets of nodes are bit masks here, so that setting thousands of full nodes aside takes microseconds.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress

from cachetools import LRUCache

from extender.cluster.index.node_sets import NodeSet
from extender.cluster.view import View
from extender.scheduling.placement import Placement
from extender.scheduling.rule import Refusal
from extender.util.codec import digest, dump_structs

MAX_ROWS, MAX_POOLS = 1024, 16
FEW, SLICE = 32, 512

_AS_FLAGS = bytes.maketrans(b"01", b"\0\1")


class Numbering:
    """Gives each node a bit in the masks, which it never gives to another."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._bits: dict[str, int] = {}
        self._pools: LRUCache[Hashable, int] = LRUCache(MAX_POOLS)

    def mask(self, names: Iterable[str]) -> int:
        mask = 0
        for name in names:
            mask |= 1 << self.bit(name)
        return mask

    def pool_mask(self, pool: NodeSet) -> int:
        if (pool, pool.edition) not in self._pools:
            self._pools[pool, pool.edition] = self.mask(pool.nodes)
        return self._pools[pool, pool.edition]

    def frozen_mask(self, names: frozenset[str]) -> int:
        if names not in self._pools:
            self._pools[names] = self.mask(names)
        return self._pools[names]

    def bit(self, name: str) -> int:
        if name not in self._bits:
            self._bits[name] = len(self.names)
            self.names.append(name)
        return self._bits[name]

    def members(self, mask: int, start: int = 0) -> Iterator[str]:
        """The nodes in the mask, lazily: from bit `start` upwards, and then the ones below it."""
        if not start and mask.bit_count() <= FEW:
            return map(self.names.__getitem__, _set_bits(mask))
        flags = f"{mask:b}".encode()[::-1].translate(_AS_FLAGS)
        first = max(flags.find(1, start), 0)
        return chain.from_iterable(
            compress(self.names[low : min(low + SLICE, end)], flags[low : low + SLICE])
            for begin, end in ((first, len(flags)), (0, first))
            for low in range(begin, end, SLICE)
        )


def _set_bits(mask: int) -> Iterator[int]:
    while lowest := mask & -mask:
        yield lowest.bit_length() - 1
        mask ^= lowest


@dataclass(slots=True)
class Verdicts:
    """The cached verdicts for all pods that have the same cache keys."""

    view: View
    numbering: Numbering
    as_of: int
    passing: int = 0
    refused: dict[Refusal, int] = field(default_factory=dict)
    """Each node is under its first refusal."""

    def not_refused(self, mask: int) -> int:
        for refused in self.refused.values():
            mask &= ~refused
        return mask

    def judge(self, local: Placement, names: Sequence[str]) -> list[str]:
        """Those of the nodes that exist and pass. The placement may be out of date."""
        self.catch_up()
        bit = self.numbering.bit
        names = [name for name in names if name in self.view.nodes]
        if unjudged := [name for name in names if not self.passing >> bit(name) & 1]:
            self.passing |= self.numbering.mask(unjudged)
            for refusal, nodes in local.first_refused(unjudged).items():
                mask = self.numbering.mask(nodes)
                self.refused[refusal] = self.refused.get(refusal, 0) | mask
                self.passing &= ~mask
                names = [name for name in names if name not in nodes]
        return names

    def catch_up(self) -> None:
        if self.as_of != self.view.revision:
            unchanged = ~self.numbering.mask(self.view.changed_nodes(self.as_of))
            self.passing &= unchanged
            self.refused = {each: left for each, mask in self.refused.items() if (left := mask & unchanged)}
            self.as_of = self.view.revision


class VerdictCache:
    def __init__(self, view: View) -> None:
        self._view = view
        self._numbering = Numbering()
        self._rows: LRUCache[bytes, Verdicts] = LRUCache(MAX_ROWS)

    def of(self, local: Placement) -> Verdicts:
        """`local` must have only rules with a `cache_key`."""
        view, pod = self._view, local.cycle.pod
        if len(self._numbering.names) > 2 * len(view.nodes):  # most are gone
            self.clear()
        # Priority decides which nominated pods count, and a pod's own nomination never does.
        cached = view.current(pod.key, pod.uid)
        nominee = pod.uid if cached and cached.nominated_node else ""
        if local.cycle.view is not view:  # the pod is placed, and its node must be judged without it
            return Verdicts(view, self._numbering, view.revision)
        # A row outlives its pods, so it must not keep what they need, which may be huge.
        rule_keys = [(rule.names, rule.cache_key) for rule in local.rules]
        key = digest(dump_structs((pod.spec.priority, nominee, rule_keys)))
        row = self._rows.get(key)
        if row is None:
            row = self._rows[key] = Verdicts(view, self._numbering, view.revision)
        row.catch_up()
        return row

    def clear(self) -> None:
        self._numbering = Numbering()
        self._rows.clear()
