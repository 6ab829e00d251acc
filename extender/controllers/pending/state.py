"""One pod for which `filter` refused every node offered, and what we have tried for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from extender.cluster.store import Cluster
from extender.model.pod import NOMINATION, Pod
from extender.scheduling.placement import Placement

SMALLEST_SAMPLE = 100
"""The scheduler stops looking at no fewer feasible nodes, so a shorter offer is all there are."""
MAX_NODES_TRIED = 8
STRIKES_PER_NODE = 3
"""The end of a failed cycle can erase a nomination that was never tried, so one loss proves little."""
FORGIVE_AFTER = 300.0
"""As often as the scheduler retries a pod unasked."""


@dataclass(frozen=True, slots=True)
class Attempt:
    node: str
    token: str
    """The annotation that we wrote."""
    nomination: str
    """The node, unless someone else's nomination was in the way."""
    at: float


@dataclass(slots=True, eq=False)
class Waiter:
    pod: Pod
    refused_at: float
    offered: Sequence[str] = ()
    """The nodes of the last refusal, which all the scheduler's plugins accepted. Lost in a restart."""
    saw_all_nodes: bool = False
    woken: bool = False
    """We have asked the scheduler for a new offer in place of a lost one."""
    refused_version: str | None = None
    """The pod's version in a refusal that no `preempt` call has followed yet."""
    attempt: Attempt | None = None
    looks_in_vain: int = 0
    strikes: dict[str, int] = field(default_factory=dict)
    struck_at: float = 0.0
    victims: Sequence[Pod] = ()
    """Those that we evicted for it."""
    evicted_at: float = 0.0
    scheduler_preempts_until: float = 0.0
    """`preempt` gave the scheduler victims, and their eviction may not show in the cache before this."""

    def refused(self, pod: Pod, offered: Sequence[str], now: float) -> None:
        only_nominated = len(offered) == 1 and offered[0] == pod.nominated_node
        attempt = self.attempt
        if attempt and pod.annotations.get(NOMINATION) == attempt.token:
            self.attempt = None
            if attempt.node not in offered:
                # With the nomination in place, the node was tried first and a plugin refused it.
                self.strike(attempt.node, now, surely=pod.nominated_node == attempt.node)
        if self.strikes:
            for node in self.strikes.keys() & offered:
                del self.strikes[node]
        if not only_nominated:
            self.offered, self.saw_all_nodes = offered, len(offered) < SMALLEST_SAMPLE
        elif offered[0] not in self.offered:
            self.offered = (*self.offered, *offered)
        self.refused_at, self.refused_version = now, pod.version

    def strike(self, node: str, now: float, *, surely: bool) -> None:
        self.strikes[node] = STRIKES_PER_NODE if surely else self.strikes.get(node, 0) + 1
        self.struck_at = now

    def failed_nodes(self, now: float) -> set[str]:
        """Where the pod did not land for a reason that we cannot see."""
        if now - self.struck_at > FORGIVE_AFTER:
            self.strikes.clear()
        return {node for node, strikes in self.strikes.items() if strikes >= STRIKES_PER_NODE}

    def untried(self, cluster: Cluster, now: float) -> list[str]:
        """The nodes worth a nomination, the likeliest first."""
        failed = self.failed_nodes(now)
        pinned = self.saw_all_nodes and self.pod.spec.unchecked
        names = dict.fromkeys((self.pod.nominated_node, *self.offered))
        if not pinned and len(failed) < MAX_NODES_TRIED:
            names.update(dict.fromkeys(cluster.nodes))
        return [name for name in names if name in cluster.nodes and name not in failed]

    def fitting(self, placement: Placement, now: float) -> Iterator[str]:
        return placement.feasible(self.untried(placement.cluster, now))


def our_node(pod: Pod) -> str:
    """The node that we last nominated, whether or not the scheduler has since erased that."""
    return pod.annotations.get(NOMINATION, "").partition("/")[0]


def has_foreign_nomination(pod: Pod) -> bool:
    return pod.nominated_node not in ("", our_node(pod))


def victims_terminating(pod: Pod, node: str, cluster: Cluster) -> bool:
    residents = cluster.occupancy.residents(node).values()
    return any(other.terminating and other.spec.priority < pod.spec.priority for other in residents)
