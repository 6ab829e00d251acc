"""The nodes that a pool could launch for a pod, as far as labels go."""

from collections.abc import Collection, Iterator
from dataclasses import replace as changed
from typing import NamedTuple

from msgspec.structs import replace

from extender.model.labels import Labels
from extender.model.migration import ZONE
from extender.model.node import HOSTNAME, INSTANCE_TYPE, Node
from extender.model.quantity import MAX_INT64, Amounts
from extender.model.selector import IN, NOT_IN, Requirement
from extender.scheduling.placement import Placement
from extender.simulate.nodes import NodeTemplate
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
from extender.util.text import listed


class Launch(NamedTuple):
    pool: Pool
    template: NodeTemplate
    capacity: Amounts
    is_proven: bool = True
    """The pool names its zone and capacity type, or has launched a node with them."""


class Launches:
    """Its methods raise Conflict rather than find none. Valid until the view next changes."""

    def __init__(self, placement: Placement, state: PoolState, alike: int) -> None:
        """`alike`: how many such pods wait, which decides how large a node is best."""
        self._cycle, self._spread_by, self._state = placement.cycle, placement.topology_keys, state
        self._requests, spec = self._cycle.pod.requests, self._cycle.pod.spec
        one_a_node = spec.host_ports or any(term.topology_key == HOSTNAME for term in spec.anti_affinity)
        self._alike = 1 if one_a_node else alike
        self._ways = ways_to_meet(self._cycle)

    def seen(self, pool: Pool) -> list[Launch]:
        """Of the shapes that it has launched, best first. May be empty."""
        shapes = sorted(pool.shapes, key=self._waste)
        if pool.chooses_shape:
            return sorted(self._to_suit(pool, shapes), key=lambda each: not each.is_proven)
        working = [each for each in shapes if place_of(each.node.labels).zone not in self._state.zones_out]
        if shapes and not working:
            raise self._zones_out()
        return [self._launch(pool, shape, shape.node.labels) for shape in working]

    def unseen(self, pool: Pool) -> list[NodeTemplate]:
        """Of other instance types, as large as need be."""
        size = to_hold(self._cycle, pool)
        found = self._labellings(pool, size)
        if types := sorted({place_of(shape.node.labels).instance_type for shape in pool.shapes} - {""}):
            try:
                found = self._labellings(
                    pool, (*size, (Requirement(INSTANCE_TYPE, NOT_IN, tuple(types)), ""))
                )
            except Conflict:
                raise Conflict(
                    f"it could launch only {listed(types, 3)}, whose labels would not do"
                ) from None
        template = self._state.template(min(pool.members or self._cycle.view.nodes, default=""))
        template = changed(template, daemons=[pod.on("") for pod in template.daemons], slices=())
        room = dict.fromkeys((*self._requests, "cpu", "memory"), MAX_INT64)
        nodes = (
            Node("(unseen)", _as_on_a_node(labels, needs), pool.taints, False, room)
            for labels, needs in found
        )
        return [changed(template, node=node) for node in nodes]

    def holds(self, node: Node) -> int:
        """Roughly, how many such pods."""
        asked = (name for name, amount in self._requests.items() if amount and name in node.allocatable)
        return min((node.allocatable[name] // self._requests[name] for name in asked), default=0)

    def _to_suit(self, pool: Pool, shapes: list[NodeShape]) -> Iterator[Launch]:
        found, sorts = self._labellings(pool), set[object]()
        for shape in shapes:
            for labels, needs in found:
                asked = {ZONE, *map(usual_key, (*self._spread_by, *(each.key for each, _ in needs)))}
                chosen = {k: v for k, v in labels.items() if _is_chosen(k, v, asked, shape, pool)}
                own = _as_on_a_node(self._state.moved(shape.node.labels, chosen), needs)
                sort = place_of(own), frozenset(chosen.items()), frozenset(shape.node.allocatable.items())
                if sort not in sorts and all(each.matches(own) for each, _ in needs if each.key != HOSTNAME):
                    sorts.add(sort)
                    yield self._launch(pool, shape, own)._replace(is_proven=_is_proven(chosen, pool))

    def _labellings(self, pool: Pool, also: Needs = ()) -> list[tuple[Labels, Needs]]:
        found, conflicts = list[tuple[Labels, Needs]](), list[Conflict]()
        for needs in self._ways:
            try:
                found += [
                    (each, needs) for each in labellings(pool, (*needs, *also), self._spread_by, self._cycle)
                ]
            except Conflict as conflict:
                conflicts.append(conflict)
        if working := [each for each in found if each[0].get(ZONE) not in self._state.zones_out]:
            return working
        raise self._zones_out() if found else conflicts[0]

    def _zones_out(self) -> Conflict:
        return Conflict(
            f"it could grow only in a zone that is out: {', '.join(sorted(self._state.zones_out))}"
        )

    def _launch(self, pool: Pool, shape: NodeShape, labels: Labels) -> Launch:
        template = self._state.template(shape.like)
        slices = template.slices if shape.like == shape.node.key else ()
        node = replace(shape.node, labels=_as_on_a_node(labels, ()), images=())
        return Launch(pool, changed(template, node=node, slices=slices), shape.capacity)

    def _waste(self, shape: NodeShape) -> tuple[bool, int, int]:
        """The smallest that holds all the waiting pods comes first, and failing that the largest."""
        spare = self.holds(shape.node) - self._alike
        return spare < 0, abs(spare), shape.node.allocatable.get("cpu", 0)


def _is_chosen(key: str, value: str, asked: Collection[str], shape: NodeShape, pool: Pool) -> bool:
    """Whether the pool sets the label for each launch, and the shape's own value may not do."""
    comes_with_the_type = key not in OFFERING and pool.may_have and pool.may_have(key)
    if comes_with_the_type or (key in OFFERING and value == ANY_VALUE):
        return False
    return key in asked or not all(r.matches(shape.node.labels) for r in pool.requirements if r.key == key)


def _is_proven(chosen: Labels, pool: Pool) -> bool:
    for key in chosen.keys() & OFFERING:
        named = (each.values for each in pool.requirements if each.key == key and each.operator is IN)
        if chosen[key] not in {shape.node.labels.get(key) for shape in pool.shapes}.union(*named):
            return False
    return True


def _as_on_a_node(labels: Labels, needs: Needs) -> Labels:
    """With a host name, and also under the older or other keys that are asked for."""
    aliases = {each.key: labels[usual_key(each.key)] for each, _ in needs if usual_key(each.key) in labels}
    return {HOSTNAME: "", **labels, **aliases}
