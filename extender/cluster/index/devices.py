"""Pools of devices, by the nodes that reach them, and the claims that have devices in each."""

from collections.abc import Collection, Mapping
from copy import copy
from typing import NamedTuple

from cachetools import LRUCache

from extender.cluster.index.counts import file_under
from extender.model.device_claim import DeviceClaim
from extender.model.devices import Device, PoolName, Reach, Slice
from extender.model.kinds import DEVICE_CLAIMS, SLICES, AnyKind

INDEXED_DEVICES: tuple[AnyKind, ...] = (SLICES, DEVICE_CLAIMS)


class Pool(NamedTuple):
    """Its newest generation."""

    name: PoolName
    slices: tuple[Slice, ...]
    devices: tuple[Device, ...]
    reaches: frozenset[Reach]
    counters: Mapping[str, int]
    is_complete: bool
    is_valid: bool
    binds_late: bool


class DeviceIndex:
    """Its owner must report each change."""

    def __init__(self) -> None:
        self.on_node: dict[str, set[PoolName]] = {}
        self.roaming: set[PoolName] = set()
        """The pools that reach nodes otherwise than by name."""
        self.spanning: set[PoolName] = set()
        """Those that are not all on one node."""
        self.claims: dict[PoolName, set[str]] = {}
        self.too_costly: LRUCache[bytes, str] = LRUCache(1024)
        """What we gave up judging, and why. Copies share it."""
        self._slices: dict[PoolName, dict[str, Slice]] = {}
        self._reaches: dict[PoolName, frozenset[Reach]] = {}
        self._pools: dict[PoolName, Pool] = {}

    def copy(self) -> "DeviceIndex":
        other = copy(self)
        other.on_node = {node: set(pools) for node, pools in self.on_node.items()}
        other.claims = {pool: set(keys) for pool, keys in self.claims.items()}
        other.roaming, other.spanning = set(self.roaming), set(self.spanning)
        other._slices, other._reaches, other._pools = (
            dict(self._slices),
            dict(self._reaches),
            dict(self._pools),
        )
        return other

    @property
    def names(self) -> Collection[PoolName]:
        return self._slices.keys()

    def pool(self, name: PoolName) -> Pool:
        if name not in self._pools:
            self._pools[name] = _pool(name, self._slices[name].values())
        return self._pools[name]

    def changed(self, before: object, after: object) -> set[str]:
        """Returns the nodes that the pools concerned name."""
        reached: set[Reach] = set()
        for record, sign in ((before, -1), (after, 1)):
            if isinstance(record, Slice):
                reached.update(self._reaches.get(record.pool, ()), record.reaches)
                self._change_slice(record, sign)
            elif isinstance(record, DeviceClaim) and record.allocation:
                reached.update(record.allocation.reaches)
                for pool in {use.pool for use in record.allocation.uses}:
                    reached.update(self._reaches.get(pool, ()))
                    file_under(self.claims, pool, record.key, sign)
        return {each for each in reached if isinstance(each, str)}

    def _change_slice(self, changed: Slice, sign: int) -> None:
        name = changed.pool
        slices = dict(self._slices.pop(name, ()))  # a copy of the index may have the old one
        self._file(name, self._reaches.pop(name, frozenset()), -1)
        self._pools.pop(name, None)
        if sign > 0:
            slices[changed.key] = changed
        else:
            del slices[changed.key]
        if slices:
            self._slices[name] = slices
            self._reaches[name] = frozenset(reach for each in slices.values() for reach in each.reaches)
            self._file(name, self._reaches[name], 1)

    def _file(self, name: PoolName, reaches: Collection[Reach], sign: int) -> None:
        nodes = [each for each in reaches if isinstance(each, str)]
        for node in nodes:
            file_under(self.on_node, node, name, sign)
        roams = len(nodes) < len(reaches)
        for group, belongs in ((self.roaming, roams), (self.spanning, roams or len(nodes) > 1)):
            (group.add if belongs and sign > 0 else group.discard)(name)


def _pool(name: PoolName, every: Collection[Slice]) -> Pool:
    newest = max(each.generation for each in every)
    slices = tuple(sorted((each for each in every if each.generation == newest), key=lambda each: each.key))
    devices = tuple(device for each in slices for device in each.devices)
    counters = dict(counter for each in slices for counter in each.counters)
    drawn = {counter for device in devices for counter, _ in device.counters}
    return Pool(
        name,
        slices,
        devices,
        frozenset(reach for each in slices for reach in each.reaches),
        counters,
        is_complete=len(slices) == slices[0].of,
        is_valid=len({each.name for each in devices}) == len(devices) and drawn <= counters.keys(),
        binds_late=any(each.binds_late for each in devices),
    )
