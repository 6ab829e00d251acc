"""Every score of a pod on a sample of nodes. What a placement did not change is not scored again."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse, repeat
from operator import add, mul, sub
from typing import NamedTuple

from cachetools import LRUCache
from msgspec.structs import replace

from extender.cluster.view import View
from extender.model.kinds import NODES
from extender.scheduling.choice import scored
from extender.scheduling.registry import SCORES
from extender.scheduling.rule import Cycle
from extender.scheduling.score import Score
from extender.scheduling.scores.allocation import ALLOCATION
from extender.util.lookup import look_up
from extender.util.steps import result_of

MAX_COLUMNS = 32

_Fill = Callable[[Cycle, Sequence[str]], Iterable[int]]


class Standings(NamedTuple):
    names: Sequence[str]
    totals: Sequence[int]
    rival_gains: Sequence[int]
    """What each total would gain if the scheduler packs where we think it spreads, or the reverse."""

    @property
    def rival_totals(self) -> list[int]:
        return list(map(add, self.totals, self.rival_gains))


def best_of(totals: Sequence[int]) -> list[int]:
    """The positions of the highest."""
    highest = max(totals)
    return [position for position, total in enumerate(totals) if total == highest]


@dataclass(slots=True)
class _Column:
    as_of: int
    by_node: dict[str, int] = field(default_factory=dict)


class Scorer:
    def __init__(self, view: View) -> None:
        self._view = view
        self._columns: LRUCache[Hashable, _Column] = LRUCache(MAX_COLUMNS)
        self._applying: dict[Hashable, bool] = {}
        self._outdated = False
        view.subscribe(NODES, self._node_changed)

    def refresh(self) -> None:
        """Call before a batch. A change to one node can move others' scores a little, by its images."""
        if self._outdated:
            self.clear()
        self._applying.clear()

    def clear(self) -> None:
        self._columns.clear()
        self._applying.clear()
        self._outdated = False

    def standings(self, cycle: Cycle, names: Sequence[str], *, with_rival: bool) -> Standings:
        absolute: dict[Hashable, Score] = {}
        relative: list[tuple[Score, Sequence[int]]] = []
        for score in SCORES:
            if score.cache_key is None:
                if score.applies is None or score.applies(cycle, names):
                    relative.append((score, result_of(scored(score, cycle, names))))
            elif self._applies(score, cycle, key := (score.plugin, score.cache_key(cycle))):
                if score.normalize is list:
                    absolute[key] = score
                else:
                    relative.append((score, score.normalize(list(self._read(key, score.raw, cycle, names)))))
        summed = tuple(absolute)
        totals = self._read(summed, partial(_weighted, absolute.values()), cycle, names)
        for score, points in relative:
            weight = score.weight
            totals = [total + weight * each for total, each in zip(totals, points, strict=True)]
        gains = self._read((summed, "rival"), _rival_gains, cycle, names) if with_rival else ()
        return Standings(names, totals, gains)

    def _applies(self, score: Score, cycle: Cycle, key: Hashable) -> bool:
        if score.applies and key not in self._applying:
            self._applying[key] = bool(score.applies(cycle, list(self._view.nodes)))
        return self._applying.get(key, True)

    def _read(self, key: Hashable, fill: _Fill, cycle: Cycle, names: Sequence[str]) -> Sequence[int]:
        view = self._view
        if (column := self._columns.get(key)) is None:
            column = self._columns[key] = _Column(view.revision)
        by_node = column.by_node
        changed, column.as_of = view.changed_nodes(column.as_of), view.revision
        if len(by_node) == len(view.nodes) and len(changed) < len(names) and not self._outdated:
            missing = changed  # which spares a pass over the sample
        else:
            for name in changed:
                by_node.pop(name, None)
            missing = list(filterfalse(by_node.__contains__, names))
        if missing:
            by_node.update(zip(missing, fill(cycle, missing), strict=True))
        return look_up(by_node, names, 0)

    def _node_changed(self, *_: object) -> None:
        self._outdated = True


def _weighted(scores: Iterable[Score], cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    totals: Iterable[int] = repeat(0, len(names))
    for score in scores:
        totals = map(add, totals, map(mul, score.raw(cycle, names), repeat(score.weight)))
    return totals


def _rival_gains(cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    rival, spreads = copy(cycle), cycle.profile.strategy == "LeastAllocated"
    rival.profile = replace(cycle.profile, strategy="MostAllocated" if spreads else "LeastAllocated")
    return map(sub, _weighted([ALLOCATION], rival, names), _weighted([ALLOCATION], cycle, names))
