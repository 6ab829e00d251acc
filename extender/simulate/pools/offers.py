"""Whether each pool would grow for a pod. The rules judge a node of the pool, added to a fork."""

import enum
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace as changed
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from extender.cluster.overlay import Overlay
from extender.model.labels import Labels
from extender.model.migration import ZONE
from extender.model.node import HOSTNAME, INSTANCE_TYPE, Node
from extender.model.quantity import MAX_INT64, Amounts
from extender.model.selector import IN, NOT_IN, Requirement
from extender.scheduling.placement import Placement
from extender.scheduling.rule import Refusal
from extender.scheduling.rules import devices, volumes
from extender.simulate.nodes import NodeTemplate, add_node
from extender.simulate.pools.labels import (
    ANY_VALUE,
    Conflict,
    Needs,
    labellings,
    to_hold,
    usual_key,
    ways_to_meet,
)
from extender.simulate.pools.pool import OFFERING, NodeShape, Pool, place_of
from extender.simulate.pools.state import PoolState

_TRIAL = "(a new node)"
MOST_TRIALS = 200


class Grows(enum.Enum):
    YES = "yes"
    MAYBE = "unknown"
    NO = "no"


class PoolVerdict(NamedTuple):
    pool: str
    autoscaler: str
    grows: Grows
    cause: str
    """For a yes, the node that it would add."""


class Offer(NamedTuple):
    pool: Pool
    template: NodeTemplate
    capacity: Amounts


class _Fit(NamedTuple):
    """Both are empty if the pod fits."""

    seen: str
    """A reason that autoscalers know."""
    ours: str

    @property
    def either(self) -> str:
        return self.seen or self.ours


class Offers:
    """For one pod that fits on no node. Valid until the view next changes."""

    def __init__(self, placement: Placement, state: PoolState, alike: int = 1) -> None:
        """`alike`: how many such pods wait, which decides how large a node is best."""
        self._placement, self._cycle, self._pod, self._state = (
            placement,
            placement.cycle,
            placement.cycle.pod,
            state,
        )
        spec = self._pod.spec
        self._alike = (
            1 if spec.host_ports or any(t.topology_key == HOSTNAME for t in spec.anti_affinity) else alike
        )
        self.ways = ways_to_meet(self._cycle)

    def verdict(self, pool: Pool) -> tuple[PoolVerdict, Offer | None]:
        grows, cause, offer = self._decide(pool)
        return PoolVerdict(pool.name, pool.autoscaler, grows, cause), offer

    def candidates(self, pool: Pool) -> Iterator[Offer]:
        """Nodes with labels that would do, of shapes that the pool has launched, best first."""
        return (offer for offer, is_proven in self._launched(pool) if is_proven)

    def _decide(self, pool: Pool) -> tuple[Grows, str, Offer | None]:
        if refusal := self._state.why_halted(pool) or self._ignored(pool):
            return Grows.NO, refusal, None
        try:
            launched = list(self._launched(pool))
        except Conflict as conflict:
            return Grows.NO, str(conflict), None
        if not pool.chooses_shape and launched:
            return self._any_may_come(pool, [offer for offer, _ in launched])
        refusal = doubt = hope = ""
        fitting = None
        for offer, is_proven in launched[:MOST_TRIALS]:
            if refusal and not self._holds(offer.template.node):
                continue
            fit = self._fit(offer.template)
            beyond = self._state.beyond_limits(pool, offer.capacity)
            refusal = (beyond if not any(fit) else refusal) or fit.either
            if fit.seen or (beyond and not self._state.may_have_room(pool, self._pod.requests)):
                continue
            if fit.ours:
                doubt = f"it may add a node that a rule of ours refuses: {fit.ours}"
            elif is_proven and not beyond:
                fitting = fitting or offer
                if not self._ours.rules:
                    break
            else:
                hope = (
                    "its limits may have room for other sizes"
                    if beyond
                    else "it has launched no such node there"
                )
        if fitting:
            return self._unless_in_doubt(fitting, doubt)
        return (Grows.MAYBE, hope, None) if hope else self._with_unseen_shapes(pool, refusal)

    def _any_may_come(self, pool: Pool, offers: list[Offer]) -> tuple[Grows, str, Offer | None]:
        refusals = [self._fit(each.template).either for each in offers]
        if refusal := refusals[0] if all(refusals) else self._state.beyond_limits(pool, offers[0].capacity):
            return (
                (Grows.MAYBE, pool.doubt, None)
                if pool.doubt and not all(refusals)
                else (Grows.NO, refusal, None)
            )
        unlucky = max(refusals) and f"its nodes differ, and it may add one that is refused: {max(refusals)}"
        smallest = min(offers, key=lambda offer: self._holds(offer.template.node))
        return self._unless_in_doubt(smallest, unlucky)

    def _unless_in_doubt(self, offer: Offer, doubt: str) -> tuple[Grows, str, Offer | None]:
        if self._pod.device_claims and offer.pool.chooses_shape:
            doubt = "by default it adds no node for a pod that claims devices"
        if doubt := doubt or offer.pool.doubt:
            return Grows.MAYBE, doubt, None
        _, instance_type, zone = place_of(offer.template.node.labels)
        return (
            Grows.YES,
            f"it would add {f'one {instance_type}' if instance_type else 'a node'}"
            + f" in {zone}" * bool(zone),
            offer,
        )

    def _with_unseen_shapes(self, pool: Pool, refusal: str) -> tuple[Grows, str, None]:
        types = tuple(filter(None, (place_of(shape.node.labels).instance_type for shape in pool.shapes)))
        another = ((Requirement(INSTANCE_TYPE, NOT_IN, types), "the pod"),) if types else ()
        try:
            found = (
                list(self._labellings(pool, (*another, *to_hold(self._cycle, pool)))) if pool.may_have else []
            )
        except Conflict as conflict:
            return Grows.NO, refusal or str(conflict), None
        for labels, needs in found[:MOST_TRIALS]:
            if not (refusal := self._fit(self._imagined(pool, labels, needs), unseen=True).either):
                if refusal := self._state.beyond_limits(pool, self._pod.requests, least=True):
                    break
                return (
                    Grows.MAYBE,
                    pool.doubt or "it has launched no node that would do, and we cannot see others",
                    None,
                )
        return Grows.NO, refusal or self._zones_out, None

    def _ignored(self, pool: Pool) -> str:
        if pool.lowest_priority is not None and self._pod.spec.priority < pool.lowest_priority:
            return f"it grows for no pod whose priority is below {pool.lowest_priority}"
        return self._only_we_refuse

    @cached_property
    def _ours(self) -> Placement:
        return self._placement.split(lambda rule: not rule.scheduler_says)[0]

    @cached_property
    def _only_we_refuse(self) -> str:
        known = self._placement.split(lambda rule: bool(rule.scheduler_says))[0]
        for name in sorted(known.feasible())[:1] if self._ours.rules else ():
            rule = _first_reason(self._ours, name, ())
            return rule and f"it sees room on a node, where only a rule of ours refuses the pod: {rule}"
        return ""

    @property
    def _zones_out(self) -> str:
        return f"it could grow only in a zone that is out: {', '.join(sorted(self._state.zones_out))}"

    def _labellings(self, pool: Pool, also: Needs = ()) -> Iterator[tuple[Labels, Needs]]:
        """Raises Conflict if no way has any."""
        conflicts = []
        for needs in self.ways:
            try:
                found = list(labellings(pool, (*needs, *also), self._placement.topology_keys, self._cycle))
            except Conflict as conflict:
                conflicts.append(conflict)
                continue
            yield from ((labels, needs) for labels in found if labels.get(ZONE) not in self._state.zones_out)
        if len(conflicts) == len(self.ways):
            raise conflicts[0]

    def _launched(self, pool: Pool) -> Iterator[tuple[Offer, bool]]:
        """Each with whether the pool is known to launch it like that."""
        shapes = sorted(pool.shapes, key=self._waste)
        if not pool.chooses_shape:
            working = (
                each for each in shapes if place_of(each.node.labels).zone not in self._state.zones_out
            )
            yield from ((self._offer(pool, shape, shape.node.labels), True) for shape in working)
            return
        found, seen = list(self._labellings(pool)), set[object]()
        asked = {ZONE, *map(usual_key, self._placement.topology_keys)}
        offers = []
        for shape in shapes:
            for labels, needs in found:
                keys = asked.union(usual_key(each.key) for each, _ in needs)
                chosen = {key: value for key, value in labels.items() if _is_chosen(key, keys, shape, pool)}
                own = _with_aliases(self._state.moved(shape.node.labels, chosen), needs)
                sort = place_of(own), frozenset(chosen.items()), frozenset(shape.node.allocatable.items())
                if sort not in seen and all(each.matches(own) for each, _ in needs if each.key != HOSTNAME):
                    seen.add(sort)
                    offers.append((self._offer(pool, shape, own), _is_proven(chosen, pool)))
        yield from sorted(offers, key=lambda pair: not pair[1])

    def _offer(self, pool: Pool, shape: NodeShape, labels: Labels) -> Offer:
        template = self._state.template(shape.like)
        own = template if shape.like == shape.node.key else changed(template, slices=())
        return Offer(
            pool,
            changed(own, node=replace(shape.node, labels={HOSTNAME: "", **labels}, images=())),
            shape.capacity,
        )

    def _imagined(self, pool: Pool, labels: Labels, needs: Needs) -> NodeTemplate:
        """As large as need be."""
        template = self._state.template(min(pool.members or self._cycle.view.nodes, default=""))
        room = dict.fromkeys((*self._pod.requests, "cpu", "memory"), MAX_INT64)
        node = Node(_TRIAL, {HOSTNAME: "", **_with_aliases(labels, needs)}, pool.taints, False, room)
        return changed(template, node=node, daemons=[pod.on("") for pod in template.daemons], slices=())

    def _holds(self, node: Node) -> int:
        asked = (name for name, amount in self._pod.requests.items() if amount and name in node.allocatable)
        return min((node.allocatable[name] // self._pod.requests[name] for name in asked), default=0)

    def _waste(self, shape: NodeShape) -> tuple[bool, int, int]:
        """The smallest that holds all the waiting pods comes first, and failing that the largest."""
        spare = self._holds(shape.node) - self._alike
        return spare < 0, abs(spare), shape.node.allocatable.get("cpu", 0)

    def _fit(self, template: NodeTemplate, *, unseen: bool = False) -> _Fit:
        trial = Overlay(self._cycle.view)
        add_node(template, _TRIAL, trial, self._cycle.settings)
        known, ours = Placement.of(self._pod, trial, self._cycle.settings).split(
            lambda rule: bool(rule.scheduler_says)
        )
        excused = (volumes.NO_VOLUME, volumes.NO_DRIVER, volumes.AT_LIMIT) if unseen else ()
        if unseen:
            known = known.split(lambda rule: bool(rule.everywhere) or not isinstance(rule, devices.Devices))[
                0
            ]
        seen = _first_reason(known, _TRIAL, excused)
        instance_type = "" if unseen else place_of(template.node.labels).instance_type
        return _Fit(seen and f"on a new {instance_type or 'node'}, {seen}", _first_reason(ours, _TRIAL, ()))


def _first_reason(placement: Placement, name: str, excused: Collection[Refusal]) -> str:
    node = placement.cycle.view.nodes[name]
    for rule in placement.rules:
        if (refusal := rule.refusal(node)) and refusal not in excused:
            return next((reason.summary for reason in rule.reasons(node)), refusal.message)
    return ""


def _is_chosen(key: str, asked: Collection[str], shape: NodeShape, pool: Pool) -> bool:
    """Whether the pool sets the label for each launch, and the shape's own value may not do."""
    if key not in OFFERING and pool.may_have and pool.may_have(key):
        return False
    return key in asked or not all(r.matches(shape.node.labels) for r in pool.requirements if r.key == key)


def _is_proven(chosen: Labels, pool: Pool) -> bool:
    """The pool names that zone and capacity type, or has launched a node with it."""
    for key in OFFERING:
        values = {shape.node.labels.get(key, ANY_VALUE) for shape in pool.shapes}
        values.update(*(each.values for each in pool.requirements if each.key == key and each.operator is IN))
        if key in chosen and chosen[key] not in values:
            return False
    return True


def _with_aliases(labels: Mapping[str, str], needs: Needs) -> Labels:
    aliases = {each.key: labels[usual_key(each.key)] for each, _ in needs if usual_key(each.key) in labels}
    return {**labels, **aliases}
