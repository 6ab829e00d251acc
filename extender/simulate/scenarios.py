"""Applying manifests, draining nodes and losing them, each played once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.cluster.ledger import RecountingLedger, Standing
from extender.cluster.view import View
from extender.model.kinds import NODES
from extender.model.pod import Pod
from extender.simulate.nodes import TIED_TO_THEIR_NODE, with_cordon
from extender.simulate.release import Release
from extender.simulate.rollout import Play, play
from extender.simulate.world import StartingPoint, World


class Blocked(NamedTuple):
    pod: Pod
    standings: list[Standing]


@dataclass
class Result:
    world: World
    plays: list[Play] = field(default_factory=list)
    blocked: list[Blocked] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)
    """The nodes of the batches after the one that hangs."""
    waited: list[Pod] = field(default_factory=list)
    """The pods that had no node until the nodes of a batch came back."""

    @property
    def obstacles(self) -> int:
        """The number of stuck pods that more nodes or other settings might help."""
        return len(self.blocked) + len(self.world.unplaced) + len(self.world.stalled)

    @property
    def succeeds(self) -> bool:
        return not (self.obstacles or self.world.lost)


def apply(releases: Sequence[Release], start: StartingPoint) -> Result:
    world = World(start, pods=sum(len(release.pods) for release in releases), others_react=True)
    return Result(world, play(releases, world))


def outage(names: Sequence[str], start: StartingPoint) -> Result:
    base = start.view
    world = World(start, pods=len(movable(names, base)), others_react=True)
    for name in names:
        world.view.delete(NODES, name)
    for pod in world.in_any_order(_residents(names, base)):
        (world.delete if pod.owner_kind in TIED_TO_THEIR_NODE else world.evict)(pod)
    world.settle()
    return Result(world)


def drain(names: Sequence[str], batch: int | None, start: StartingPoint) -> Result:
    """With `batch`, that many nodes go at a time, and they come back before the next ones go."""
    world = World(start, pods=len(movable(names, start.view)), others_react=True)
    ledger, result = RecountingLedger(start.view, world.view), Result(world)
    size = batch or len(names)
    for first in range(0, len(names), size):
        nodes = [world.view.nodes[name] for name in names[first : first + size]]
        for node in nodes:
            world.view.put(with_cordon(node, cordoned=True))
        result.blocked = _evict_all(movable([node.key for node in nodes], world.view), ledger, world)
        if result.blocked:
            result.unreached = list(names[first + size :])
            break
        if batch:
            result.waited += [outcome.pod for outcome in world.unplaced]
            for node in nodes:
                world.view.put(with_cordon(node, cordoned=False))
            world.settle()
    return result


def movable(names: Sequence[str], view: View) -> list[Pod]:
    return [pod for pod in _residents(names, view) if pod.owner_kind not in TIED_TO_THEIR_NODE]


def _residents(names: Sequence[str], view: View) -> list[Pod]:
    return [pod for name in names for pod in sorted(view.residents(name).values(), key=lambda pod: pod.key)]


def _evict_all(pods: list[Pod], ledger: RecountingLedger, world: World) -> list[Blocked]:
    """kubectl asks for every pod at once, and again for those that were refused."""
    while True:
        refused = []
        for pod in world.in_any_order(pods):
            if (now := world.view.current(pod.key, pod.uid)) is None or now.node != pod.node:
                continue  # preempted meanwhile
            if standings := ledger.obstacles(now):
                refused.append(Blocked(now, standings))
                continue
            world.evict(now)
            if world.gets_ahead():  # the scheduler runs before the next eviction
                world.settle()
        attempts = world.attempts
        world.settle()
        if not refused or (len(refused) == len(pods) and attempts == world.attempts):
            return sorted(refused, key=lambda each: each.pod.key)
        pods = [each.pod for each in refused]
