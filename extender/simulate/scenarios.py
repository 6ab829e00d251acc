"""Applying manifests, draining nodes and losing them, each played once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import NamedTuple

from msgspec.structs import replace

from extender.cluster.ledger import RecountingLedger, Standing
from extender.model.kinds import BUDGETS, NODES
from extender.model.pod import Pod
from extender.simulate.applying import Bundle
from extender.simulate.controllers.node_lifecycle import lose_contact
from extender.simulate.controllers.play import Play
from extender.simulate.nodes import (
    TIED_TO_THEIR_NODE,
    add_node,
    by_sort,
    movable,
    residents_of,
    successor_name,
    template_of,
    with_cordon,
)
from extender.simulate.rollout import end_hooks, play
from extender.simulate.world import StartingPoint, World


class Blocked(NamedTuple):
    pod: Pod
    standings: list[Standing]


class Upgrade(NamedTuple):
    """How a drain goes about it. By default all the nodes go at once, and stay cordoned."""

    batch: int | None = None
    """So many go at a time, and come back before the next ones go."""
    surge: int = 0
    """So many nodes like them are added first."""
    replace: bool = False
    """Each comes back as a new node."""


@dataclass
class Result:
    world: World
    plays: list[Play] = field(default_factory=list)
    reached_nodes: bool = False
    """The manifests, if any, went through, and so the drain or the outage was played."""
    blocked: list[Blocked] = field(default_factory=list)
    unending: list[Pod] = field(default_factory=list)
    """Evicted from a node that is unreachable. A drain waits for them for ever."""
    unreached: list[str] = field(default_factory=list)
    """The nodes of the batches after the one that hangs."""
    waited: list[Pod] = field(default_factory=list)
    """The pods that had no node until the nodes of a batch came back."""
    hit: list[Pod] = field(default_factory=list)
    """The replicas that went down in an outage."""
    broken_budgets: dict[str, Standing] = field(default_factory=dict)
    """By the UID of such a replica, its budget's numbers before any replacement is ready, if too low."""

    @property
    def obstacles(self) -> int:
        """The number of stuck pods that more nodes or other settings might help."""
        return len(self.blocked) + len(self.world.unplaced) + len(self.world.stalled)

    @property
    def setbacks(self) -> list[Pod]:
        """The pods that fail the change, and that no more room would help."""
        world, awaited = self.world, (pod for each in self.plays for pod in each.awaited)
        failed = (each.pod for each in world.jobs.failed.values())
        return [*world.lost, *awaited, *self.unending, *failed, *(each.pod for each in world.unreplaced)]

    @property
    def blocked_for_good(self) -> list[Blocked]:
        """Those whose budgets do not just wait for a replacement that has no node."""
        view = self.world.view
        waiting = {budget.key for each in self.world.unplaced for budget in view.budgets_of(each.pod)}
        return [each for each in self.blocked if each.standings[0].budget.key not in waiting]

    @property
    def succeeds(self) -> bool:
        return not (self.obstacles or self.setbacks)


def apply(bundle: Bundle, start: StartingPoint, *, also_placing: int = 0) -> Result:
    pods = also_placing + sum(len(release.pods) for release in bundle.releases)
    world = World(start, pods=pods, others_react=True)
    return Result(world, play(bundle.releases, world))


def outage(names: Sequence[str], deleted: bool, bundle: Bundle, start: StartingPoint) -> Result:
    """Unless `deleted`, the nodes stop answering and their objects stay."""
    result = _applied_first(bundle, names, start)
    if not result.reached_nodes:
        return result
    world, residents = result.world, list(filter(start.plays, residents_of(names, result.world.view)))
    pods = [replace(pod, ready=False) for pod in residents]
    result.hit = [pod for pod in residents if not (pod.terminating or pod.owner_kind in TIED_TO_THEIR_NODE)]
    ledger = RecountingLedger(start.view, world.view)
    for pod in pods:
        world.view.add(pod)
    for pod in (each for each in result.hit if each.ready):
        for standing in map(ledger.standing, ledger.covering(pod)):
            if standing.healthy < standing.desired:
                result.broken_budgets[pod.uid] = standing
    if deleted:
        _delete_nodes(names, pods, world)
    else:
        lose_contact(names, world.in_any_order(pods), world)
    world.settle()
    _grow(world)
    return result


def drain(names: Sequence[str], upgrade: Upgrade, bundle: Bundle, start: StartingPoint) -> Result:
    result = _applied_first(bundle, names, start)
    world, size = result.world, upgrade.batch or len(names)
    _add_surge(names, upgrade.surge * result.reached_nodes, world)
    ledger = RecountingLedger(start.view, world.view)
    for first in range(0, len(names), size) if result.reached_nodes else ():
        nodes = [world.view.nodes[name] for name in names[first : first + size]]
        for node in nodes:
            world.view.put(with_cordon(node, cordoned=True))
        pods = list(filter(start.plays, movable([node.key for node in nodes], world.view)))
        result.blocked = _evict_all(pods, ledger, world)
        refused = {each.pod.uid for each in result.blocked}
        result.unending = [pod for pod in pods if world.cannot_end(pod) and pod.uid not in refused]
        if result.blocked or result.unending:
            world.unreplaced.clear()  # they are among the unending
            result.unreached = list(names[first + size :])
            break
        if upgrade.batch or upgrade.replace:
            result.waited += [outcome.pod for outcome in world.unplaced]
            for node in nodes:
                if upgrade.replace:
                    _replace_node(node.key, world)
                else:
                    world.view.put(with_cordon(node, cordoned=False))
            world.settle()
            _grow(world)
    return result


def budgets_after(bundle: Bundle, result: Result) -> list[Standing]:
    """The budgets that the bundle brings, or whose pods it changes, as they stand once it is applied."""
    view = result.world.view
    changed = [
        each.release for each in result.plays if each.outcomes or each.release.replicas_before != each.kept
    ]
    pods = (pod for each in changed for pod in (*each.pods[:1], *each.running[:1]))
    keys = {*bundle.budgets, *(budget.key for pod in pods for budget in view.budgets_of(pod))}
    ledger = RecountingLedger(view, view) if keys else None
    budgets = (replace(view.table(BUDGETS)[key], expected=0) for key in sorted(keys))
    return list(map(ledger.standing, budgets)) if ledger else []


def _applied_first(bundle: Bundle, names: Sequence[str], start: StartingPoint) -> Result:
    result = apply(bundle, start, also_placing=len(movable(names, start.view)))
    result.reached_nodes = result.succeeds and not bundle.refused
    if result.reached_nodes:
        end_hooks(result.plays, result.world)
        for standing in budgets_after(bundle, result):
            status = {"expected": standing.expected, "sync_failed": standing.unscalable, "outdated": False}
            result.world.view.put(replace(standing.budget, **status))
    return result


def _add_surge(names: Sequence[str], count: int, world: World) -> None:
    """One of each sort in turn."""
    templates = [template_of(alike[0], world.view) for alike in by_sort(names, world.view)] if count else []
    for number, template in zip(range(1, count + 1), cycle(templates)):
        add_node(template, f"(surge node {number})", world.view, world.settings)


def _replace_node(name: str, world: World) -> None:
    template = template_of(name, world.view)
    _delete_nodes([name], residents_of([name], world.view), world)
    add_node(template, successor_name(name), world.view, world.settings)


def _delete_nodes(names: Sequence[str], residents: Sequence[Pod], world: World) -> None:
    for name in names:
        world.view.delete(NODES, name)
    for pod in world.in_any_order(residents):
        (world.delete if pod.owner_kind in TIED_TO_THEIR_NODE else world.evict)(pod)


def _grow(world: World) -> bool:
    """A new node can let a StatefulSet make its next pod, which needs another."""
    grew = False
    while world.grow():
        grew = True
    return grew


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
        attempts = world.attempts
        world.settle()
        is_stalled = not refused or (len(refused) == len(pods) and attempts == world.attempts)
        if is_stalled and not (_grow(world) and refused):
            return sorted(refused, key=lambda each: each.pod.key)
        pods = [each.pod for each in refused]
