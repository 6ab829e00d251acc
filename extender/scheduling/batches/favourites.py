"""The node labels that the scheduler's choices have shown it does not avoid.

A profile may prefer some labels without our knowing. Where our scores tie, its choices then agree with
ours, and ours would still be wrong. So a value counts as good only once it has won against the others.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain

from extender.cluster.index.topology import Topology
from extender.model.node import HOSTNAME, Node

MAX_VALUES = 16
"""A key with more values names nodes or racks, not kinds of node. Proving a value costs a cycle or a few."""
MAX_KEYS = 256

_Value = str | None


class Favourites:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._values: dict[str, set[_Value]] = {}
        """By key, those of the nodes that were offered."""
        self._beaten: dict[str, dict[_Value, set[_Value]]] = {}
        """By key and value, the values on offer when a node with that one was chosen."""
        self._unproven: dict[str, set[_Value]] = {}
        """By key, the values that have yet to win against all the others."""

    def meet(self, nodes: Collection[Node]) -> None:
        if not nodes:
            return
        met_others = bool(self._values)
        having = Counter(chain.from_iterable(node.labels for node in nodes))
        for key, _ in having.most_common(MAX_KEYS):
            if key not in self._values and len(self._values) < MAX_KEYS:
                self._values[key] = {None} if met_others else set()
        for key, values in self._values.items():
            if len(values) <= MAX_VALUES:
                values.update(node.labels.get(key) for node in nodes)
        self._find_unproven()

    def chosen(self, node: Node, among: Sequence[str]) -> None:
        for key in self._unproven:
            beaten = self._beaten.setdefault(key, {}).setdefault(node.labels.get(key), set())
            beaten.update(self._on_offer(key, among))
        self._find_unproven()

    def allows(self, node: Node, among: Sequence[str], ruled: Collection[str]) -> bool:
        """`ruled` are the keys on which the pod's own rules leave the scheduler little choice."""
        for key, unproven in self._unproven.items():
            if (value := node.labels.get(key)) in unproven and key not in ruled:
                rivals = self._on_offer(key, among) & self._values[key] - {value}
                if not rivals <= self._beaten.get(key, {}).get(value, set()):
                    return False
        return True

    def _on_offer(self, key: str, names: Sequence[str]) -> set[_Value]:
        return set(map(self._topology.domains(key).get, names))

    def _find_unproven(self) -> None:
        self._unproven = {}
        for key, values in self._values.items():
            if 1 < len(values) <= MAX_VALUES and key != HOSTNAME:
                beaten = self._beaten.get(key, {})
                if unproven := {value for value in values if not values <= beaten.get(value, set())}:
                    self._unproven[key] = unproven
