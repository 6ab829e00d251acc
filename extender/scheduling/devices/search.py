"""Finds devices on one node for all of a pod's claims together: depth first, as the scheduler does."""

from collections.abc import Sequence
from typing import NamedTuple

from extender.model.device_claim import MOST_PER_CLAIM, Allocation, Constraint, Consumed, Request, Use
from extender.model.devices import Device
from extender.scheduling.devices.effort import CannotJudge, Effort
from extender.scheduling.devices.needs import Needs, Wanted
from extender.scheduling.devices.selector import Selector
from extender.scheduling.devices.stock import Stock

MOST_PER_POD = 128
"""Ours. It keeps the recursion shallow."""


class Aborted(Exception):
    """The scheduler's whole cycle ends in an error here."""

    def __init__(self, summary: str, detail: str = "") -> None:
        self.summary, self.detail = summary, detail


class Pick(NamedTuple):
    claim: int
    request: Request
    device: Device
    share: Consumed | None


class Search:
    def __init__(self, wanted: Sequence[Wanted], needs: Needs, stock: Stock, effort: Effort) -> None:
        self._wanted, self._needs, self._stock, self._effort = wanted, needs, stock, effort
        self._slots = [(index, own) for index, each in enumerate(wanted) for own in each.spec.requests]
        self._candidates: dict[Request, list[Device]] = {}
        self._failures: dict[tuple[Request, int], Aborted] = {}
        """By the device's identity. They count only if the search gets that far."""
        self._picks: list[Pick] = []
        self.ranks = [0] * len(self._slots)
        """Once it has run, which alternative each request took."""

    def run(self) -> bool:
        for request in (each for _, own in self._slots for each in own if each.count is None):
            self._check_all(request)
        return self._has_enough() and self._fill(0)

    def allocations(self, node: str) -> list[Allocation]:
        found = []
        for index, wanted in enumerate(self._wanted):
            picks = [each for each in self._picks if each.claim == index]
            uses = tuple(Use(p.device.pool, p.device.name, p.share) for p in picks if not p.request.admin)
            reaches = (node if each.device.binds_to_node else each.device.reach for each in picks)
            found.append(Allocation(wanted.key, uses, tuple(each for each in dict.fromkeys(reaches) if each)))
        return found

    def selects(self, request: Request, device: Device) -> tuple[Selector | None, bool | str]:
        """The first selector that does not pick the device, and its result."""
        for selector in self._needs.selectors[request]:
            if (result := selector.picks(device, self._effort)) is not True:
                return selector, result
        return None, True

    def candidates(self, request: Request) -> list[Device]:
        """The devices that its selectors pick or fail on. Unless it asks for all, only the free ones."""
        if request not in self._candidates:
            stock, found = self._stock, []
            skips_busy = request.count is not None and not request.admin and stock.held
            self._effort.spend(len(stock.devices))
            for device in stock.devices:
                if skips_busy and stock.is_busy(device):
                    continue
                selector, result = self.selects(request, device)
                if selector and isinstance(result, str):
                    summary = f"the selector `{selector.text}` fails on a device: {result}"
                    self._failures[request, id(device)] = Aborted(summary, str(device))
                    found.append(device)
                elif result and self._share(request, device, []) is not None:
                    found.append(device)
            self._candidates[request] = found
        return self._candidates[request]

    def has_counters_for(self, device: Device) -> bool:
        stock, picked = self._stock, {id(each.device): each.device for each in self._picks}
        if device.shareable and (id(device) in picked or (device.pool, device.name) in stock.held):
            return True  # they are charged once
        left = {name: stock.counters[device.pool, name] for name, _ in device.counters}
        for other in (device, *(each for each in picked.values() if each.pool == device.pool)):
            self._effort.spend(len(other.counters))
            for name, amount in (each for each in other.counters if each[0] in left):
                left[name] -= amount
        return min(left.values()) >= 0

    def _check_all(self, request: Request) -> None:
        for pool in self._stock.unusable[:1]:
            state = "is being updated" if pool.is_valid else "is invalid"
            raise Aborted(
                f"its request {request.name} asks for all devices, and a pool {state}", "/".join(pool.name)
            )
        self._raise_first_failure(request, self.candidates(request))

    def _has_enough(self) -> bool:
        """Spares trying every order when there are plainly too few."""
        plain = [own[0] for _, own in self._slots if len(own) == 1]
        short = [each for each in plain if len(self.candidates(each)) < (each.count or 1)]
        for request in (each for _, own in self._slots if len(own) > 1 and short for each in own):
            self.candidates(request)
        if self._failures or (short and any(each.count is None for _, own in self._slots for each in own)):
            return True  # whether the scheduler reaches an error depends on the order
        rivals = [each for each in plain if not each.admin]
        devices = {id(device): device for each in rivals for device in self.candidates(each)}
        fit = sum(each.count or 1 for each in rivals) <= len(devices) or any(
            d.shareable for d in devices.values()
        )
        return fit and not short

    def _fill(self, slot: int) -> bool:
        if slot == len(self._slots):
            return True
        claim, alternatives = self._slots[slot]
        room = MOST_PER_CLAIM - sum(each.claim == claim for each in self._picks)
        for rank, request in enumerate(alternatives):
            self.ranks[slot], devices = rank, self.candidates(request)
            count = len(devices) if request.count is None else request.count
            if 0 < count <= room and self._pick(slot, request, devices, count):
                return True
        return False

    def _pick(self, slot: int, request: Request, devices: list[Device], count: int) -> bool:
        if not count:
            return self._fill(slot + 1)
        if len(self._picks) >= MOST_PER_POD:
            raise CannotJudge(f"it asks for over {MOST_PER_POD} devices")
        claim = self._slots[slot][0]
        constraints = [each for each in self._wanted[claim].spec.constraints if each.covers(request)]
        self._effort.spend(5 + (len(devices) + len(self._picks)) * (1 + len(constraints)))
        taken = {
            id(p.device) for p in self._picks if p.share is None and (p.claim == claim or not request.admin)
        }
        usable = [each for each in devices if id(each) not in taken and self._may_take(request, each)]
        if request.count is None and usable[:1] != devices[:1]:
            return False
        for constraint in constraints:
            usable = self._meeting(constraint, claim, request, usable)
            if request.count is None and usable[:1] != devices[:1]:
                raise Aborted(f"its request {request.name} asks for all devices, and they break {constraint}")
        if request.count is None:
            usable = devices
        for at, device in enumerate(usable[: max(len(usable) - count + 1, 0)]):
            self._raise_first_failure(request, [device])
            share = self._share(request, device, self._picks) if device.shareable else None
            self._picks.append(Pick(claim, request, device, share))
            if self._pick(slot, request, usable[at + 1 :], count - 1):
                return True
            self._picks.pop()
        self._raise_first_failure(request, usable)
        return False

    def _may_take(self, request: Request, device: Device) -> bool:
        if self._failures and (request, id(device)) in self._failures:
            return True
        return not (
            (request.count is None and not request.admin and self._stock.is_busy(device))
            or self._stock.taint_against(request, device)
            or (device.counters and not self.has_counters_for(device))
            or (device.shareable and self._share(request, device, self._picks) is None)
        )

    def _share(self, request: Request, device: Device, picks: list[Pick]) -> Consumed | None:
        if not (request.capacity or device.shareable):
            return ()
        held = self._stock.held.get((device.pool, device.name), ())
        self._effort.spend(5 + len(picks) + len(device.capacity) + 2 * len(held))
        return self._stock.share_for(
            request, device, [p.share for p in picks if p.device is device and p.share]
        )

    def _meeting(
        self, constraint: Constraint, claim: int, request: Request, devices: list[Device]
    ) -> list[Device]:
        name = constraint.attribute
        seen = {
            p.device.attributes[name]
            for p in self._picks
            if p.claim == claim and constraint.covers(p.request)
        }
        return [
            device
            for device in devices
            if ((own := device.attributes.get(name)) and (not seen or (own in seen) != constraint.distinct))
            or (self._failures and (request, id(device)) in self._failures)
        ]

    def _raise_first_failure(self, request: Request, devices: list[Device]) -> None:
        for device in devices if self._failures else ():
            if failure := self._failures.get((request, id(device))):
                raise failure
