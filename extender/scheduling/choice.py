"""Finding one node that fits a pod, in short steps, without asking full nodes again and again."""

from collections import OrderedDict
from collections.abc import Generator, Hashable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple, TypeVar

from extender.cluster.store import Cluster
from extender.config import Settings
from extender.model.labels import Labels
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.selector import has_labels
from extender.scheduling.placement import Placement, warm_up
from extender.scheduling.refusal import Refusal, Rule

T = TypeVar("T")
Steps = Generator[None, None, T]
"""Work that yields wherever others may have a turn, and then returns its result."""

FIRST_SLICE, SLICE = 4, 32
"""Nodes judged in one step. The search resumes where the last pod fitted, so a few usually do."""
MAX_POOLS, MAX_DEAD_ENDS, MAX_UNDECIDED = 64, 4096, 512

_ABOUT_THE_NODE_ALONE = {
    Rule.RUNTIME_CLASS,
    Rule.TAINTS,
    Rule.UNSCHEDULABLE,
    Rule.NODE_SELECTOR,
    Rule.NODE_AFFINITY,
    Rule.RESOURCES,
    Rule.HOST_PORTS,
}


class Found(NamedTuple):
    node: str | None
    reason: str = ""
    """Why there is none. It holds no counts, so that it stays the same while the cause does."""


@dataclass(slots=True)
class _Pool:
    names: list[str]
    last_fit: int = 0


class _DeadEnd(NamedTuple):
    """Every node but the undecided ones refused some needs, and will until it is reopened."""

    as_of: int
    undecided: list[str]
    messages: set[str]


def result_of(steps: Steps[T]) -> T:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: T = end.value
            return result


def first_refusal(placement: Placement, name: str) -> Refusal | None:
    return next(_refusals(placement, [name]))[1]


class NodeSearch:
    """To keep one across changes of the cluster, tell it of them by `node_changed` and `reopen`."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._settings = settings
        self._pools: dict[Hashable, _Pool] = {}
        self._dead_ends: dict[Hashable, _DeadEnd] = {}
        self._reopened: OrderedDict[str, int] = OrderedDict()
        self.clock = 0
        """Grows whenever a node is reopened."""

    def reopen(self, name: str) -> None:
        """The node may now take a pod that it refused."""
        if name in self._cluster.nodes:
            self.clock += 1
            self._reopened[name] = self.clock
            self._reopened.move_to_end(name)

    def reopened_since(self, name: str, clock: int) -> bool:
        return self._reopened.get(name, 0) > clock

    def node_changed(self, name: str, before: Node | None, after: Node | None) -> None:
        if not (before and after and before.labels == after.labels):
            self._pools.clear()
        self._reopened.pop(name, None)
        self.reopen(name)

    def find(self, pod: Pod) -> Steps[Found]:
        """A node that is found fits as of the last step."""
        yield from warm_up(pod, self._cluster)
        placement, started = Placement(pod, self._cluster, self._settings), self.clock
        if placement.runtime.problem:
            return Found(None, placement.runtime.problem.message)
        selector, needs = placement.runtime.node_selector, _needs(placement)
        pool, dead_end = self._pool(selector), self._dead_ends.get(needs)
        if not pool.names:
            return Found(
                None, f"no node has the labels {_listed(selector)}" if selector else "there is no node"
            )
        names = self._still_open(dead_end, selector) if dead_end else pool.names
        lasting, passing, undecided = set(dead_end.messages if dead_end else ()), set[str](), []
        for step, (start, batch) in enumerate(_slices(names, 0 if dead_end else pool.last_fit)):
            for index, (name, refusal) in enumerate(_refusals(placement, batch), start):
                # Building a placement can cost a visit to every node, so an old one does the sifting.
                if refusal is None and step:
                    placement = Placement(pod, self._cluster, self._settings)
                    refusal = first_refusal(placement, name)
                if refusal is None:
                    pool.last_fit = pool.last_fit if dead_end else index
                    return Found(name)
                if refusal.rule in _ABOUT_THE_NODE_ALONE:
                    lasting.add(refusal.message)
                else:
                    passing.add(refusal.message)
                    undecided.append(name)
            yield
        if len(self._dead_ends) >= MAX_DEAD_ENDS:
            self._dead_ends.clear()
        if len(undecided) <= MAX_UNDECIDED and _needs(placement) == needs:
            self._dead_ends[needs] = _DeadEnd(started, undecided, lasting)
        return Found(None, ", ".join(sorted(lasting | passing)))

    def _pool(self, selector: Labels) -> _Pool:
        key = frozenset(selector.items())
        if key not in self._pools:
            if len(self._pools) >= MAX_POOLS:
                self._pools.clear()
            self._pools[key] = _Pool(list(self._cluster.occupancy.topology.labelled(selector)))
        return self._pools[key]

    def _still_open(self, dead_end: _DeadEnd, selector: Labels) -> list[str]:
        recent = takewhile(lambda name: self.reopened_since(name, dead_end.as_of), reversed(self._reopened))
        nodes = map(self._cluster.nodes.get, dict.fromkeys([*recent, *dead_end.undecided]))
        return [node.key for node in nodes if node and has_labels(node.labels, selector)]


def _needs(placement: Placement) -> Hashable:
    """All that a refusal about the node alone depends on."""
    spec, runtime = placement.pod.spec, placement.runtime
    return (
        frozenset(runtime.node_selector.items()),
        runtime.name,
        runtime.tolerations,
        spec.node_affinity,
        frozenset(spec.requests.items()),
        spec.host_ports,
        spec.priority,  # decides which nominations count
    )


def _slices(names: list[str], first: int) -> Iterator[tuple[int, list[str]]]:
    """All the names, once round from `first`."""
    size = FIRST_SLICE
    for start, end in ((first, len(names)), (0, first)):
        while start < end:
            yield start, names[start : min(start + size, end)]
            start, size = start + size, SLICE


def _refusals(placement: Placement, names: list[str]) -> Iterator[tuple[str, Refusal | None]]:
    """One reason for each node, and for choice one about the node alone, which can be remembered."""
    ours = placement.first_refusals(names)
    for name in names:
        node = placement.cluster.nodes.get(name)
        if node is None:
            yield name, Refusal(Rule.UNKNOWN_NODE, "node(s) were deleted")
        elif refusal := next(placement.node_refusals(node), None):
            yield name, refusal
        elif shortfall := next(placement.room_shortfalls(node), None):
            yield name, shortfall.refusal
        else:
            yield name, ours.get(name)


def _listed(labels: Labels) -> str:
    return ", ".join(f"{key}={value}" for key, value in sorted(labels.items()))
