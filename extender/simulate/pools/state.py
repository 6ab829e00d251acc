"""The pools as a what-if leaves them: what their limits have left, and where they cannot grow."""

from collections import Counter
from collections.abc import Collection, Sequence

from extender.cluster.view import View
from extender.model.labels import Labels
from extender.model.migration import ZONE
from extender.model.node import Node
from extender.model.quantity import UNIT, Amounts, format_amount
from extender.simulate.nodes import NodeTemplate, is_down, successor_name, template_of
from extender.simulate.pools.pool import NODE_COUNT, Pool, place_of

MOST_UNREADY, MOST_UNREADY_SHARE = 3, 0.45
"""Beyond both, Cluster Autoscaler leaves a group alone, or the whole cluster."""


class PoolState:
    """`view` is a what-if on `base`. Call `look` after it loses or regains nodes."""

    def __init__(self, pools: Sequence[Pool], base: View, view: View) -> None:
        self.pools, self._base, self._view = pools, base, view
        self._added: dict[Pool, dict[str, Amounts]] = {pool: {} for pool in pools}
        self.look()

    def look(self) -> None:
        nodes, earlier = (self._view.nodes, self._base.nodes) if self.pools else ({}, {})
        self._down = {name for name, node in nodes.items() if is_down(node)}
        self._in_zone: dict[str, Node] = {
            place_of(node.labels).zone: node for name, node in nodes.items() if name not in self._down
        }
        before = {place_of(node.labels).zone for node in earlier.values()}
        self.zones_out = before - self._in_zone.keys() - {""}
        self._templates: dict[str, NodeTemplate] = {}
        self._used = {pool: self._counted(pool) for pool in self.pools}

    def add(self, pool: Pool, name: str, capacity: Amounts) -> None:
        self._added[pool][name] = capacity
        self._used[pool].update(capacity)

    def why_halted(self, pool: Pool) -> str:
        for whose, names in (("the cluster's", self._view.nodes), ("its", pool.members)):
            down = len(self._down.intersection(names)) if pool.stops_when_unready and self._down else 0
            if down > max(MOST_UNREADY, MOST_UNREADY_SHARE * len(names)):
                return f"it stops while over {MOST_UNREADY_SHARE:.0%} of {whose} nodes are not ready"
        return pool.halted

    def beyond_limits(self, pool: Pool, more: Amounts, *, least: bool = False) -> str:
        """If `least`, as if the nodes that we added were no larger than their pods need."""
        used = self._least_used(pool) if least else self._used[pool]
        for name, limit in sorted(pool.limits.items()):
            if used[name] + (amount := more.get(name, UNIT * (name == NODE_COUNT))) > limit and amount:
                now, most = (format_amount(name, each) for each in (self._used[pool][name], limit))
                size = f", and a node needs {format_amount(name, amount)}" * (self._used[pool][name] < limit)
                return f"it is at {now} of its limit of {most} {name}{size}"
        return ""

    def may_have_room(self, pool: Pool, requests: Amounts) -> bool:
        """Whether other choices among its sizes might have left room for the requests."""
        sizes = {frozenset(shape.capacity.items()) for shape in pool.shapes}
        return (
            bool(self._added[pool]) and len(sizes) > 1 and not self.beyond_limits(pool, requests, least=True)
        )

    def template(self, like: str) -> NodeTemplate:
        """Its node is only a placeholder if there is none to be like."""
        if like not in self._templates:
            view = self._view if like in self._view.nodes else self._base
            self._templates[like] = (
                template_of(like, view) if like else NodeTemplate(Node("", {}, (), False, {}))
            )
        return self._templates[like]

    def moved(self, labels: Labels, chosen: Labels) -> Labels:
        """A node's labels with these changed. All that name its zone change together."""
        old, new = labels.get(ZONE), chosen.get(ZONE)
        if new is None or new == old:
            return {**labels, **chosen}
        neighbour = self._in_zone[new].labels if new in self._in_zone else {}
        kept = {
            key: new if value == old else neighbour.get(key) for key, value in labels.items() if "zone" in key
        }
        return {key: value for key, value in {**labels, **kept, **chosen}.items() if value is not None}

    def _counted(self, pool: Pool) -> Counter[str]:
        used = Counter(pool.used)
        for name in _gone(pool.members, self._view):
            used.subtract(pool.members[name])
        for capacity in self._added[pool].values():
            used.update(capacity)
        return used

    def _least_used(self, pool: Pool) -> Counter[str]:
        used = self._used[pool].copy()
        for name, capacity in self._added[pool].items():
            used.subtract(capacity)
            used.update(self._view.used(name))
        return used


def _gone(names: Collection[str], view: View) -> list[str]:
    return [name for name in names if name not in view.nodes and successor_name(name) not in view.nodes]
