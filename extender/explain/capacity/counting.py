"""How many replicas the rules' rooms let in, without placing them. Placing 100,000 would take minutes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple

from extender.model.pod import Pod
from extender.scheduling.placement import Placement
from extender.scheduling.rule import Refusal, Room


class Counted(NamedTuple):
    replicas: int
    stops: Mapping[Refusal, int]
    """How many nodes each refusal then applies to first."""
    rests_on_order: bool


class _Gauge:
    """A room as it fills."""

    def __init__(self, room: Room) -> None:
        self.refusal, self.rises, self._left = room.refusal, room.rises, dict(room.left)
        self._levels = Counter(self._left.values())
        self._emptiest, self._risen = max(self._levels, default=0), 0

    def __contains__(self, domain: str | None) -> bool:
        return domain in self._left

    def left(self, domain: str) -> int:
        return self._left[domain] + self._risen

    def take(self, domain: str, count: int) -> None:
        before = self._left[domain]
        self._left[domain] = before - count
        if self.rises:
            self._levels[before] -= 1
            self._levels[before - count] += 1
            while not self._levels[self._emptiest]:
                self._emptiest, self._risen = self._emptiest - 1, self._risen + 1


_Limits = list[tuple[_Gauge, str]]
"""The gauges of one node, each with the node's domain."""


def count_replicas(placement: Placement, sibling: Pod, rng: Random) -> Counted | None:
    """None if some rule cannot say."""
    view, names = placement.cycle.view, sorted(placement.cycle.view.nodes)
    rooms: list[Room] = []
    for rule in placement.rules:
        if placement.everywhere or (own := rule.rooms(names, sibling)) is None:
            return None
        rooms += own
    passing = {room.refusal for room in rooms if room.rises}
    stops: dict[str, Refusal] = {}
    for refusal, refused in placement.refused(names):
        stops = stops if refusal in passing else dict.fromkeys(refused, refusal) | stops
    limits: dict[str, _Limits] = {name: [] for name in rng.sample(names, len(names)) if name not in stops}
    shared = set()
    for room in rooms:
        gauge, domains = _Gauge(room), view.topology.domains(room.topology_key)
        for name, own_limits in limits.items():
            if (domain := domains.get(name, "") if room.topology_key else name) in gauge:
                own_limits.append((gauge, domain))
        if room.rises or (room.left and len(set(domains.values())) < len(domains)):
            shared.add(room.topology_key)
    replicas = _fill(list(limits.values()), one_by_one=len(shared) > 1, rng=rng)
    for name, own_limits in limits.items():
        stops[name] = next(gauge.refusal for gauge, domain in own_limits if gauge.left(domain) <= 0)
    return Counted(replicas, Counter(stops.values()), len(shared) > 1)


def _fill(nodes: Sequence[_Limits], *, one_by_one: bool, rng: Random) -> int:
    """In rounds, as a room that rises opens nodes again. Where the order counts, some plays spread evenly."""
    total, evenly = 0, one_by_one and rng.random() < 0.5
    while True:
        before, still_open = total, []
        for limits in nodes:
            if (count := min([gauge.left(domain) for gauge, domain in limits])) > 0:
                count = 1 if evenly else count
                total += count
                for gauge, domain in limits:
                    gauge.take(domain, count)
            if all(gauge.rises or gauge.left(domain) > 0 for gauge, domain in limits):
                still_open.append(limits)
        if total == before:
            return total
        nodes = still_open
