"""Nodes that have pulled the pod's images score higher, the more so the larger and commoner the images."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import repeat

from extender.scheduling.rule import Cycle
from extender.scheduling.score import MAX_SCORE, Score

NEGLIGIBLE_BYTES = 23 * 2**20
FULL_SCORE_BYTES = 1000 * 2**20
"""A node gets the full score if it has this much for each image of the pod."""


def _worth(cycle: Cycle) -> dict[str, int]:
    """The bytes that a node is credited with for each of the pod's images that some node has."""
    index, nodes = cycle.view.topology.images, len(cycle.view.nodes)
    uses = Counter(filter(index.__contains__, cycle.pod.spec.images))
    # The share comes first and is a float, so that the product rounds as the scheduler's does.
    return {name: times * int(index[name].size * (index[name].nodes / nodes)) for name, times in uses.items()}


def _points(cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    view, most = cycle.view, FULL_SCORE_BYTES * len(cycle.pod.spec.images)
    worth = {
        record: amount
        for name, amount in _worth(cycle).items()
        for record in view.topology.images[name].records
    }
    if not worth:
        return repeat(0, len(names))
    wanted = frozenset(worth)
    totals = (sum(map(worth.__getitem__, wanted.intersection(view.nodes[name].images))) for name in names)
    span = most - NEGLIGIBLE_BYTES
    return (MAX_SCORE * min(max(total - NEGLIGIBLE_BYTES, 0), span) // span for total in totals)


def _applies(cycle: Cycle, _: Sequence[str]) -> bool:
    index, nodes = cycle.view.topology.images, len(cycle.view.nodes)
    if index.keys().isdisjoint(cycle.pod.spec.images):
        return False
    worth = _worth(cycle)
    can_score = sum(max(amount, 0) for amount in worth.values()) > NEGLIGIBLE_BYTES
    return can_score and any(index[name].nodes < nodes for name in worth)


def _cache_key(cycle: Cycle) -> Hashable:
    worth = _worth(cycle)
    return (len(cycle.pod.spec.images), *worth.items()) if worth else ()


IMAGE_LOCALITY = Score("ImageLocality", 1, _points, applies=_applies, cache_key=_cache_key)
