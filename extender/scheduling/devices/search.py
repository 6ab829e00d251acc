"""Finds devices on one node for all of a pod's claims together: depth first, as the scheduler does."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from extender.model.device_claim import MOST_PER_CLAIM, Allocation, Consumed, Request, Use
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
    slot: int
    claim: int
    request: Request
    device: Device
    share: Consumed | None

    def keeps_from(self, slot: int, claim: int, request: Request) -> bool:
        return self.slot == slot or (self.share is None and (self.claim == claim or not request.admin))


class Search:
    def __init__(self, wanted: Sequence[Wanted], needs: Needs, stock: Stock, effort: Effort) -> None:
        self._wanted, self._needs, self._stock, self._effort = wanted, needs, stock, effort
        self._slots = [(index, own) for index, each in enumerate(wanted) for own in each.spec.requests]
        self._candidates: dict[Request, list[Device]] = {}
        self._failures: dict[tuple[Request, int], Aborted] = {}
        """By the device's identity. They count only if the search gets that far."""
        self._picks: list[Pick] = []
        self._counters = stock.counters.copy() if stock.counters else stock.counters
        self._is_literal = False
        """The outcome depends on which devices the scheduler looks at, so we take no shortcut."""
        self._starts_over = stock.release < (1, 36)
        self.ranks = [0] * len(self._slots)
        """Once it has run, which alternative each request took."""

    def run(self) -> bool:
        requests = [(self._wanted[claim], each) for claim, own in self._slots for each in own]
        for _, request in requests:
            self.candidates(request)
            if request.count is None:
                self._check_all(request)
        may_abort = self._failures or any(
            each.count is None and claim.spec.constraints for claim, each in requests
        )
        if not (may_abort or self._has_enough()):
            return False
        self._is_literal = bool(self._failures) or any(
            claim.spec.constraints or device.shareable or not self._tolerates(request, device)
            for claim, request in (requests if self._counters else ())
            for device in self.candidates(request)
            if device.counters
        )
        return self._fill(0)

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
        self._effort.spend(len(device.counters))
        left = self._counters
        return self._is_charged(device) or all(n <= left[device.pool, name] for name, n in device.counters)

    def _check_all(self, request: Request) -> None:
        for pool in self._stock.unusable[:1]:
            state = "is being updated" if pool.is_valid else "is invalid"
            raise Aborted(
                f"its request {request.name} asks for all devices, and a pool {state}", "/".join(pool.name)
            )
        self._raise_first_failure(request, self.candidates(request))

    def _has_enough(self) -> bool:
        """Spares trying every order when there are plainly too few."""
        if not all(
            any(len(self.candidates(each)) >= (each.count or 1) for each in own) for _, own in self._slots
        ):
            return False
        rivals = [own[0] for _, own in self._slots if len(own) == 1 and not own[0].admin]
        devices = {id(device): device for each in rivals for device in self.candidates(each)}
        return sum(each.count or 1 for each in rivals) <= len(devices) or any(
            d.shareable for d in devices.values()
        )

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
        claim, wants_all = self._slots[slot][0], request.count is None
        self._effort.spend(10 + 2 * len(devices) + len(self._picks))
        taken = {id(p.device) for p in self._picks if p.keeps_from(slot, claim, request)}
        suits = self._constraint_test(claim, request)
        options = [each for each in (devices[:1] if wants_all else devices) if id(each) not in taken]
        if not (wants_all or self._is_literal):
            options = [
                d for d in options if self._has_room(request, d) and self._tolerates(request, d) and suits(d)
            ]
            devices, options = options, options[: max(len(options) - count + 1, 0)]
        for device in options:
            self._raise_first_failure(request, [device])
            if not self._has_room(request, device):
                continue
            # The scheduler draws on the counters here, and forgets to give back if either test fails.
            self._draw(device, 1)
            if not self._tolerates(request, device):
                continue
            if not suits(device):
                if wants_all:
                    raise Aborted(
                        f"its request {request.name} asks for all devices, and they break a constraint"
                    )
                continue
            share = self._share(request, device, self._picks) if device.shareable else None
            self._picks.append(Pick(slot, claim, request, device, share))
            starts_over = self._is_literal and self._starts_over and not wants_all
            after = next(at for at, each in enumerate(devices, 1) if each is device)
            if self._pick(slot, request, devices if starts_over else devices[after:], count - 1):
                return True
            self._picks.pop()
            if not device.shareable:
                self._draw(device, -1)
        return False

    def _draw(self, device: Device, sign: int) -> None:
        for name, amount in () if self._is_charged(device) else device.counters:
            self._counters[device.pool, name] -= sign * amount

    def _is_charged(self, device: Device) -> bool:
        """A shared device draws on counters only once."""
        if not device.shareable:
            return False
        return (device.pool, device.name) in self._stock.held or any(p.device is device for p in self._picks)

    def _tolerates(self, request: Request, device: Device) -> bool:
        self._effort.spend(len(device.taints) * len(request.tolerations))
        return not self._stock.taint_against(request, device)

    def _has_room(self, request: Request, device: Device) -> bool:
        return not (
            (request.count is None and not request.admin and self._stock.is_busy(device))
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

    def _constraint_test(self, claim: int, request: Request) -> Callable[[Device], bool]:
        picks = [each for each in self._picks if each.claim == claim]
        seen = [
            (each, {p.device.attributes[each.attribute] for p in picks if each.covers(p.request)})
            for each in self._wanted[claim].spec.constraints
            if each.covers(request)
        ]
        self._effort.spend(len(self._wanted[claim].spec.constraints) * (1 + len(picks)))

        def suits(device: Device) -> bool:
            self._effort.spend(len(seen))
            return all(
                (own := device.attributes.get(each.attribute))
                and (not values or (own in values) != each.distinct)
                for each, values in seen
            )

        return suits if seen else bool

    def _raise_first_failure(self, request: Request, devices: list[Device]) -> None:
        for device in devices if self._failures else ():
            if failure := self._failures.get((request, id(device))):
                raise failure
