"""The devices that one node reaches, and what is left of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from extender.cluster.index.devices import Pool
from extender.cluster.view import View
from extender.model.device_claim import Consumed, Request
from extender.model.devices import Device, PoolName, Reach
from extender.model.kinds import TAINT_RULES
from extender.model.pod import Pod
from extender.model.toleration import Taint, untolerated
from extender.scheduling.devices.effort import Effort
from extender.scheduling.devices.expression import Field
from extender.scheduling.devices.holdings import allocations_in
from extender.scheduling.devices.selector import value_of
from extender.util.codec import digest, dump_structs

DeviceName = tuple[PoolName, str]


class Held(NamedTuple):
    claim: str
    share: Consumed | None


def within(reach: Reach, node: str, view: View) -> bool:
    return reach == node if isinstance(reach, str) else bool(view.topology.selected(reach, {node}))


class Stock:
    """Valid until the view next changes."""

    def __init__(self, node: str, view: View, effort: Effort) -> None:
        self.devices: list[Device] = []
        """In the order in which the scheduler tries them."""
        self.unusable: list[Pool] = []
        """The pools that are incomplete or invalid."""
        self.held: dict[DeviceName, list[Held]] = {}
        self.holders: dict[str, list[Pod]] = {}
        """By claim, as far as anyone has asked."""
        self._busy: set[DeviceName] = set()
        self.counters: Counter[tuple[PoolName, str]] = Counter()
        """What is left of each."""
        self._rules = [each for each in view.table(TAINT_RULES).values() if each.taint and not each.by_class]
        self._columns: dict[Field | None, object] = {}
        self.release, index = view.topology.release, view.devices
        effort.spend(10 + 8 * len(index.roaming))
        pools = map(index.pool, {*index.on_node.get(node, ()), *index.roaming})
        for pool in sorted(pools, key=lambda pool: (pool.binds_late, pool.name)):
            effort.spend(5 * len(pool.reaches))
            if reached := {each for each in pool.reaches if within(each, node, view)}:
                self._add(pool, reached, view, effort)

    def look(self, fields: Sequence[Field]) -> object:
        """Equal for stocks that no claim could tell apart by these fields. None unless it is a plain one."""
        columns = self._columns
        if None not in columns:
            odd = (
                self.unusable
                or self.counters
                or self._rules
                or any(d.taints or d.shareable for d in self.devices)
            )
            states = ((d.pool.driver, self.is_busy(d), *d.capacity.items()) for d in self.devices)
            columns[None] = None if odd else _short(states)
        if columns[None] is None:
            return None
        for field in (each for each in fields if each not in columns):
            columns[field] = _short(value_of(field, each) for each in self.devices)
        return columns[None], *map(columns.__getitem__, fields)

    def is_busy(self, device: Device) -> bool:
        return (device.pool, device.name) in self._busy

    def taint_against(self, request: Request, device: Device) -> Taint | None:
        if not (device.taints or self._rules):
            return None
        ruled = (each.taint for each in self._rules if each.taint and each.selects(device))
        return untolerated((*device.taints, *ruled), request.tolerations)

    def share_for(self, request: Request, device: Device, picked: list[Consumed]) -> Consumed | None:
        """What the request would take of the device's capacity. None if there is too little."""
        asked = dict(request.capacity)
        if not asked.keys() <= device.capacity.keys():
            return None
        used: Counter[str] = Counter()
        for share in (*picked, *(each.share for each in self.held.get((device.pool, device.name), ()))):
            used.update(dict(share or ()))
        taken = []
        for name, capacity in device.capacity.items():
            amount = capacity.taken_by(asked.get(name))
            if amount is None or used[name] + amount > capacity.total:
                return None
            taken.append((name, amount))
        return tuple(taken)

    def _add(self, pool: Pool, reached: set[Reach], view: View, effort: Effort) -> None:
        if not (pool.is_complete and pool.is_valid):
            self.unusable.append(pool)
            if not pool.is_valid or self.release >= (1, 35):
                return
        effort.spend(
            len(pool.devices) * (1 + len(self._rules)) + 3 * len(view.devices.claims.get(pool.name, ()))
        )
        everywhere = len(reached) == len(pool.reaches)
        self.devices += (
            pool.devices if everywhere else [each for each in pool.devices if each.reach in reached]
        )
        for allocation in allocations_in(pool.name, view):
            for use in allocation.uses:
                if use.pool == pool.name:
                    self.held.setdefault((use.pool, use.device), []).append(Held(allocation.claim, use.share))
                    if use.share is None:
                        self._busy.add((use.pool, use.device))
        if pool.counters:
            self.counters.update({(pool.name, name): amount for name, amount in pool.counters.items()})
            for device in (each for each in pool.devices if (pool.name, each.name) in self.held):
                for name, amount in device.counters:
                    self.counters[pool.name, name] -= amount


def _short(values: Iterable[object]) -> bytes:
    """Quick to hash and to compare."""
    return digest(dump_structs(list(values)))


_latest: WeakKeyDictionary[View, tuple[int, dict[str, Stock]]] = WeakKeyDictionary()


def stock_of(node: str, view: View, effort: Effort) -> Stock:
    """All pods that are judged on one revision of the view share it."""
    revision, stocks = _latest.get(view, (-1, {}))
    if revision != view.revision:
        _latest[view] = view.revision, (stocks := {})
    if node not in stocks:
        stocks[node] = Stock(node, view, effort)
    return stocks[node]
