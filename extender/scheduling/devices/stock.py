"""The devices that one node reaches, and what is left of them."""

from collections import Counter
from typing import NamedTuple

from extender.cluster.index.devices import Pool
from extender.cluster.view import View
from extender.model.device_claim import Consumed, Request
from extender.model.devices import Device, PoolName, Reach
from extender.model.kinds import TAINT_RULES
from extender.model.toleration import Taint, untolerated
from extender.scheduling.devices.effort import Effort
from extender.scheduling.devices.holdings import allocations_in

DeviceName = tuple[PoolName, str]


class Held(NamedTuple):
    claim: str
    share: Consumed | None


def within(reach: Reach, node: str, view: View) -> bool:
    return reach == node if isinstance(reach, str) else bool(view.topology.selected(reach, {node}))


class Stock:
    def __init__(self, node: str, view: View, effort: Effort) -> None:
        self.devices: list[Device] = []
        """In the order in which the scheduler tries them."""
        self.unusable: list[Pool] = []
        """The pools that are incomplete or invalid."""
        self.held: dict[DeviceName, list[Held]] = {}
        self.counters: Counter[tuple[PoolName, str]] = Counter()
        """What is left of each."""
        self._rules = [each for each in view.table(TAINT_RULES).values() if each.taint and not each.by_class]
        self.release, index = view.topology.release, view.devices
        effort.spend(10 + 8 * len(index.roaming))
        pools = map(index.pool, {*index.on_node.get(node, ()), *index.roaming})
        for pool in sorted(pools, key=lambda pool: (pool.binds_late, pool.name)):
            effort.spend(5 * len(pool.reaches))
            if reached := {each for each in pool.reaches if within(each, node, view)}:
                self._add(pool, reached, view, effort)

    def is_busy(self, device: Device) -> bool:
        return any(each.share is None for each in self.held.get((device.pool, device.name), ()))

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
        if pool.counters:
            self.counters.update({(pool.name, name): amount for name, amount in pool.counters.items()})
            for device in (each for each in pool.devices if (pool.name, each.name) in self.held):
                for name, amount in device.counters:
                    self.counters[pool.name, name] -= amount
