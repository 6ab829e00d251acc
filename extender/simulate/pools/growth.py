"""Adds the nodes that autoscalers would, and says why they would add no more."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.model.quantity import format_amount
from extender.scheduling.placement import Placement
from extender.scheduling.rule import Cycle
from extender.simulate.nodes import add_node
from extender.simulate.pools.labels import ways_to_meet
from extender.simulate.pools.launches import Launch
from extender.simulate.pools.offers import Grows, Offers, PoolVerdict
from extender.simulate.pools.pool import Place, Pool, place_of
from extender.simulate.pools.state import PoolState

MOST_NODES = 5000
"""Kubernetes supports no more in a whole cluster."""


class Outlook(NamedTuple):
    """What each pool would do for a pod that fits nowhere."""

    verdicts: tuple[PoolVerdict, ...] = ()

    @property
    def best(self) -> PoolVerdict | None:
        return min(self.verdicts, key=lambda each: list(Grows).index(each.grows), default=None)

    @property
    def grows(self) -> Grows:
        return self.best.grows if self.best else Grows.NO


class NewNode(NamedTuple):
    name: str
    place: Place


class Growth:
    def __init__(self, pools: Sequence[Pool], base: View, view: Overlay, settings: Settings) -> None:
        self.state, self._view, self._settings = PoolState(pools, base, view), view, settings
        self.added: list[NewNode] = []
        self._outlooks: dict[object, Outlook] = {}
        self._outlooks_as_of = -1

    def offers_for(self, pod: Pod, alike: int = 1) -> Offers:
        return Offers(Placement.of(pod, self._view, self._settings), self.state, alike)

    def add_for(self, pod: Pod, alike: int) -> bool:
        """Returns whether a pool surely adds a node."""
        _, launch = self._judge(pod, alike, until_one_grows=True)
        if launch and len(self.added) < MOST_NODES:
            self.add(launch)
            return True
        return False

    def add(self, launch: Launch) -> str:
        name = f"(new node {len(self.added) + 1} of {launch.pool.name})"
        add_node(launch.template, name, self._view, self._settings)
        self.state.add(launch.pool, name, launch.capacity)
        self.added.append(
            NewNode(name, place_of(launch.template.node.labels)._replace(pool=launch.pool.name))
        )
        return name

    def outlook(self, pod: Pod) -> Outlook:
        return self._judge(pod, 1, until_one_grows=False)[0] if self.state.pools else Outlook()

    def outlooks(self, pods: Iterable[Pod]) -> dict[str, Outlook]:
        """By UID, for pods that all need a node. Those with only one pool to hope for share its limits."""
        found, hoped = {}, {pool: Counter[str]() for pool in self.state.pools}
        for pod in pods:
            verdicts = dict(zip(self.state.pools, self.outlook(pod).verdicts, strict=True))
            if len(willing := [pool for pool, each in verdicts.items() if each.grows is not Grows.NO]) == 1:
                hoped[pool := willing[0]].update(pod.requests)
                if self.state.beyond_limits(pool, hoped[pool], least=True):
                    cause = f"its limits leave no room for all of these pods: {_limits(pool)}"
                    verdicts[pool] = verdicts[pool]._replace(grows=Grows.NO, cause=cause)
            found[pod.uid] = Outlook(tuple(verdicts.values()))
        return found

    def _judge(self, pod: Pod, alike: int, *, until_one_grows: bool) -> tuple[Outlook, Launch | None]:
        if self._outlooks_as_of != self._view.revision:
            self._outlooks, self._outlooks_as_of = {}, self._view.revision
        # A StatefulSet's pods differ in labels and claims that make no difference on a new node.
        ways = ways_to_meet(Cycle(pod, self._view, self._settings))
        question = (
            pod.spec,
            pod.owner or pod.likeness,
            id(pod.annotations),
            *(r for way in ways for r, _ in way),
        )
        if (known := self._outlooks.get(question)) and not (until_one_grows and known.grows is Grows.YES):
            return known, None
        offers, verdicts = self.offers_for(pod, alike), []
        for pool in self.state.pools:
            verdict, launch = offers.verdict(pool)
            if launch and until_one_grows:
                return Outlook(), launch
            verdicts.append(verdict)
        self._outlooks[question] = Outlook(tuple(verdicts))
        return self._outlooks[question], None


def _limits(pool: Pool) -> str:
    return ", ".join(f"{format_amount(name, limit)} {name}" for name, limit in sorted(pool.limits.items()))


def by_pool(nodes: Collection[NewNode]) -> dict[str, list[Place]]:
    found: dict[str, list[Place]] = {}
    for node in nodes:
        found.setdefault(node.place.pool, []).append(node.place)
    return found
