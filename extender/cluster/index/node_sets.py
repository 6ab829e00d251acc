"""The nodes that a selector picks, kept from one pod to the next and updated a node at a time."""

from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet

from cachetools import LRUCache
from msgspec import Struct

from extender.cluster.index.counts import bump
from extender.cluster.index.outsized import extra_room
from extender.cluster.index.topology import Topology
from extender.model.node import Node
from extender.model.selector import EXISTS, IN, NodeSelector, NodeTerm, Requirement
from extender.model.toleration import Taint, Toleration, untolerated
from extender.util.steps import Steps, result_of

MAX_SETS = 64
TERMS_PER_STEP = 8


class NodeFilter(Struct, frozen=True, gc=False, cache_hash=True):
    """A node must pass every part."""

    labels: frozenset[tuple[str, str]] = frozenset()
    keys: frozenset[str] = frozenset()
    """With any value."""
    affinity: NodeSelector | None = None
    tolerations: tuple[Toleration, ...] | None = None
    """If given, they must cover its taints."""


class NodeSet:
    def __init__(self, unjudged: Iterable[str], size: int) -> None:
        self.size = size
        """Its share of `MAX_SETS`."""
        self.nodes: dict[str, Node] = {}
        self.edition = 0
        """Grows whenever `nodes` changes."""
        self.unjudged = dict.fromkeys(unjudged, 0)
        """The nodes that have changed, each with how often."""
        self._sizes: dict[str, dict[str, int]] = {}

    def domains(self, key: str) -> Mapping[str, int]:
        """How many of the nodes each domain has."""
        if key not in self._sizes:
            sizes = self._sizes.setdefault(key, {})
            for node in self.nodes.values():
                if key in node.labels:
                    bump(sizes, node.labels[key], 1)
        return self._sizes[key]

    def put(self, name: str, node: Node | None) -> None:
        for each, sign in ((self.nodes.pop(name, None), -1), (node, 1)):
            for key, sizes in self._sizes.items():
                if each and key in each.labels:
                    bump(sizes, each.labels[key], sign)
        if node:
            self.nodes[name] = node


class NodeSets:
    """The owner of the topology must report each node that changes."""

    def __init__(self, topology: Topology, base: "NodeSets | None" = None) -> None:
        """For a copy of a topology, `base` is the original's. Only the nodes that differ are then judged."""
        self._topology, self._base = topology, base
        self._unlike_base: dict[str, None] = {}
        self._sets: LRUCache[NodeFilter, NodeSet] = LRUCache(MAX_SETS, lambda known: known.size)

    def node_changed(self, name: str) -> None:
        if self._base:
            self._unlike_base[name] = None
        for wanted, known in list(self._sets.items()):
            known.unjudged[name] = known.unjudged.get(name, 0) + 1
            if len(known.unjudged) > 2 * len(self._topology.nodes):  # nobody has asked for a long time
                del self._sets[wanted]

    def drop_outsized(self) -> None:
        for wanted in [wanted for wanted, known in self._sets.items() if known.size > 1]:
            del self._sets[wanted]

    def get(self, wanted: NodeFilter) -> NodeSet:
        """Valid until a node changes."""
        known = self._sets.get(wanted)
        return known if known and not known.unjudged else result_of(self.warm(wanted))

    def warm(self, wanted: NodeFilter) -> Steps[NodeSet]:
        """`get` in steps, for a filter that may have thousands of terms."""
        known = self._sets.get(wanted)
        if known is None:
            size = min(1 + extra_room(wanted), MAX_SETS // 8)
            known = NodeSet(self._unlike_base if self._base else self._topology.nodes, size)
            if self._base:
                known.nodes = dict((yield from self._base.warm(wanted)).nodes)
            self._sets[wanted] = known
        if asked := dict(known.unjudged):
            passing = yield from self._passing(wanted, self._topology.names & asked.keys())
            for name, changes in asked.items():
                if known.unjudged.get(name) == changes:  # if not, it changed again between the steps
                    del known.unjudged[name]
                    known.put(name, self._topology.nodes.get(name) if name in passing else None)
            known.edition += 1
        return known

    def _passing(self, wanted: NodeFilter, names: AbstractSet[str]) -> Steps[AbstractSet[str]]:
        topology = self._topology
        required = [Requirement(key, IN, (value,)) for key, value in wanted.labels]
        required += [Requirement(key, EXISTS) for key in wanted.keys]
        if required:
            names = topology.matching(NodeTerm(tuple(required), ()), names)
        if wanted.tolerations is not None:
            verdicts: dict[tuple[Taint, ...], bool] = {(): True}
            tolerated = set()
            for node in [topology.nodes[name] for name in names]:
                if node.taints not in verdicts:
                    verdicts[node.taints] = not untolerated(node.taints, wanted.tolerations)
                    yield
                if verdicts[node.taints]:
                    tolerated.add(node.key)
            names = tolerated
        if wanted.affinity is None:
            return names
        unmatched = set(names)
        for count, term in enumerate(wanted.affinity.terms, 1):
            unmatched -= set(topology.matching(term, unmatched))
            if count % TERMS_PER_STEP == 0:
                yield
        return names - unmatched
