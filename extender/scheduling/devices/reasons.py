"""Why a node has no devices for a pod, in the words of whoever wrote the claim."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from extender.model.device_claim import MOST_PER_CLAIM, Allocation, Request
from extender.model.devices import Device
from extender.model.quantity import format_amount
from extender.scheduling.devices.allocator import Allocator
from extender.scheduling.devices.effort import CannotJudge, Effort
from extender.scheduling.devices.expression import Field
from extender.scheduling.devices.holdings import holders_of
from extender.scheduling.devices.needs import Wanted
from extender.scheduling.devices.search import Aborted, Search
from extender.scheduling.devices.selector import Selector, shown, value_of
from extender.scheduling.devices.stock import Stock, stock_of
from extender.scheduling.neighbours import MAX_NAMED
from extender.scheduling.rule import Reason
from extender.util.text import counted, listed

NAME = "devices"
MOST_VALUES = 6


class _Lack(NamedTuple):
    summary: str
    detail: str = ""
    places: Sequence[int] = ()
    """In the stock, those of the devices whose holders are in the way."""


class Reasons:
    def __init__(self, allocator: Allocator) -> None:
        self._look_of, self._needs, self._view = allocator.look_of, allocator.needs, allocator.view
        self._by_look: dict[object, list[_Lack]] = {}
        self._in_cluster = cache(self._values_in_cluster)

    def elsewhere(self, allocation: Allocation) -> Reason:
        where = " and ".join(
            each if isinstance(each, str) else f"nodes with {each}" for each in allocation.reaches
        )
        holders = holders_of(allocation.claim, self._view)[:MAX_NAMED]
        return Reason(NAME, f"its claim {allocation.claim} already has devices, for {where}", pods=holders)

    def lacking(self, node: str) -> list[Reason]:
        look, effort = self._look_of(node), Effort()
        try:
            stock = stock_of(node, self._view, effort)
            if look is None or look not in self._by_look:
                self._by_look[look] = self._lacks(
                    self._needs.wanted_on(self._view.nodes[node]), stock, effort
                )
        except (CannotJudge, Aborted):
            return [Reason(NAME, "its claims cannot all be met")]
        return [self._with_holders(each, stock) for each in self._by_look[look]]

    def _with_holders(self, lack: _Lack, stock: Stock) -> Reason:
        devices = map(stock.devices.__getitem__, lack.places)
        claims = sorted(
            {held.claim for each in devices for held in stock.held.get((each.pool, each.name), ())}
        )
        for claim in (each for each in claims[:MAX_NAMED] if each not in stock.holders):
            stock.holders[claim] = holders_of(claim, self._view)
        pods = list(dict.fromkeys(pod for claim in claims[:MAX_NAMED] for pod in stock.holders[claim]))
        unused = f"held by {listed(claims, 3)}" if claims and not pods else ""
        return Reason(NAME, lack.summary, ", ".join(filter(None, (lack.detail, unused))), pods[:MAX_NAMED])

    def _lacks(self, wanted: Sequence[Wanted], stock: Stock, effort: Effort) -> list[_Lack]:
        search = Search(wanted, self._needs, stock, effort)
        for claim in wanted:
            for alternatives in claim.spec.requests:
                if all(found := [self._alone(claim, each, stock, search) for each in alternatives]):
                    return list(filter(None, found))
        return [next(self._together(wanted, stock, search, effort))]

    def _alone(self, claim: Wanted, request: Request, stock: Stock, search: Search) -> _Lack | None:
        """Why the request fails even without the others."""
        count, own = request.count or 1, request.device_class
        who = (
            claim.title
            if claim.spec.requests == ((request,),)
            else f"the request {request.name} of {claim.title}"
        )
        if count > MOST_PER_CLAIM:
            return _Lack(f"{who} asks for more than the {MOST_PER_CLAIM} devices that a claim may have")
        verdicts = [(device, search.selects(request, device)[0]) for device in stock.devices]
        suitable = [device for device, selector in verdicts if selector is None]
        if not suitable:
            return self._none_selected(who, request, verdicts, stock)
        many = "all the devices" if request.count is None else counted(count, "device")
        needs = f"{who} needs {many} of class {own}"
        if len(suitable) < count:
            return _Lack(f"{needs}, and the node has too few that would do", f"it has {len(suitable)}")
        count = request.count or len(suitable)
        left = [each for each in suitable if not stock.taint_against(request, each)]
        if len(left) < count:
            taint = next(filter(None, (stock.taint_against(request, each) for each in suitable)))
            return _Lack(f"{needs}, and does not tolerate the device taint {taint}")
        free = [each for each in left if request.admin or not stock.is_busy(each)]
        if len(free) < count:
            return _held(f"{needs}, and those that would do are in use", len(free), left, stock)
        roomy = [each for each in free if stock.share_for(request, each, []) is not None]
        if len(roomy) < (request.count or 1):
            asked = ", ".join(
                f"{format_amount('memory', amount)} {name}" for name, amount in request.capacity
            )
            return _held(f"{needs} with {asked or 'capacity'} to spare", len(roomy), free, stock)
        whole = [each for each in roomy if not each.counters or search.has_counters_for(each)]
        if len(whole) < (request.count or len(roomy)):
            drawn = {(each.pool, name) for each in roomy for name, _ in each.counters}
            rivals = [
                each for each in stock.devices if any((each.pool, name) in drawn for name, _ in each.counters)
            ]
            return _held(
                f"{needs}, and other parts of the same hardware are in use", len(whole), rivals, stock
            )
        return None

    def _none_selected(
        self, who: str, request: Request, verdicts: list[tuple[Device, Selector | None]], stock: Stock
    ) -> _Lack:
        selectors = self._needs.selectors[request]
        of_class = selectors[: len(selectors) - len(request.selectors)]
        last = max((selectors.index(each) for _, each in verdicts if each), default=-1)
        if last < len(of_class):
            detail = "".join(
                f"the pool {'/'.join(each.name)} is incomplete or invalid" for each in stock.unusable[:1]
            )
            return _Lack(f"no device of class {request.device_class}, which {who} needs", detail)
        selector = selectors[last]
        summary = f"no device matches the selector `{selector.text}` of {who}"
        if known := self._in_cluster(selector, tuple(of_class)):
            summary += f"; the cluster has {known}"
        here = _values(selector.fields, [device for device, each in verdicts if each is selector])
        return _Lack(summary, here and f"it has {here}")

    def _together(
        self, wanted: Sequence[Wanted], stock: Stock, search: Search, effort: Effort
    ) -> Iterator[_Lack]:
        def holders(claims: Iterable[Wanted]) -> list[int]:
            requests = [each for claim in claims for own in claim.spec.requests for each in own]
            devices = [
                d for d in stock.devices if any(search.selects(each, d)[0] is None for each in requests)
            ]
            return _places(devices, stock)

        for claim in wanted:
            loose = replace(claim.spec, constraints=())
            if (
                not claim.spec.constraints
                or not Search([claim._replace(spec=loose)], self._needs, stock, effort).run()
            ):
                continue
            for count, constraint in enumerate(claim.spec.constraints, 1):
                stricter = claim._replace(spec=replace(loose, constraints=claim.spec.constraints[:count]))
                if not Search([stricter], self._needs, stock, effort).run():
                    covered = (each for own in loose.requests for each in own if constraint.covers(each))
                    free = [device for each in covered for device in search.candidates(each)]
                    values = _values([Field("attributes", constraint.attribute)], free)
                    summary = f"the constraint {constraint} of {claim.title} cannot be met"
                    yield _Lack(summary, f"its free devices have {values}", holders([claim]))
        yield _Lack("there are too few free devices for all its requests together", places=holders(wanted))

    def _values_in_cluster(self, selector: Selector, of_class: tuple[Selector, ...]) -> str:
        index, examples = self._view.devices, dict[object, Device]()
        for name in index.names:
            effort = Effort()
            for device in index.pool(name).devices:
                values = tuple([value_of(each, device) for each in selector.fields])
                if values not in examples and all(each.picks(device, effort) is True for each in of_class):
                    examples[values] = device
        return _values(selector.fields, list(examples.values()))


def _held(summary: str, free: int, devices: Sequence[Device], stock: Stock) -> _Lack:
    return _Lack(summary, f"{free} of {len(devices)} free", _places(devices, stock))


def _places(devices: Sequence[Device], stock: Stock) -> list[int]:
    chosen = set(map(id, devices))
    return [at for at, each in enumerate(stock.devices) if id(each) in chosen]


def _values(fields: Iterable[Field], devices: Sequence[Device]) -> str:
    def of(field: Field) -> str:
        name, values = field.name.partition("/")[2], sorted({shown(field, each) for each in devices} - {""})
        return f"{name} {listed(values, MOST_VALUES)}" if values else f"no {name}"

    return "; ".join(map(of, fields))
