"""How many more replicas of a workload fit, what stops the next, and what the pools could add."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from random import Random

from msgspec import structs

from extender.cluster.overlay import Overlay
from extender.explain import dependence, doubts
from extender.explain.answer import Answer, CommandResult
from extender.explain.capacity.replicas import Filled, Replicas, fill
from extender.explain.causes import Causes
from extender.explain.chance import MOST_REPLAYS, WORK, WORK_PER_POD
from extender.explain.release_notes import left_to_others
from extender.model.pod import Pod
from extender.scheduling.claims import PodClaims, reports_capacity
from extender.scheduling.placement import Placement
from extender.scheduling.preemption.plan import can_preempt
from extender.scheduling.registry import RULES
from extender.simulate.admission.rejection import Refused
from extender.simulate.applying import Bundle
from extender.simulate.controllers.play import Play
from extender.simulate.nodes import is_down
from extender.simulate.pools.growth import Growth
from extender.simulate.pools.launches import Launch
from extender.simulate.pools.offers import Grows, PoolVerdict, is_ours_alone
from extender.simulate.pools.pool import Pool, place_of
from extender.simulate.pools.survey import unread_pools
from extender.simulate.release import Release
from extender.simulate.rollout import play
from extender.simulate.workloads.workload import JOB_KINDS, MAX_REPLICAS, Workload
from extender.simulate.world import StartingPoint, World

MOST_ADDED, ADDED_WITHOUT_LIMITS = 1000, 12
"""How many nodes one pool is tried with."""
_OURS = {name for rule in RULES if is_ours_alone(rule) for name in rule.names}


@dataclass
class FromPools:
    more: int = 0
    at_least: bool = False
    """Some pool could add more nodes than we tried."""
    verdicts: list[PoolVerdict] = field(default_factory=list)


@dataclass
class Headroom:
    workload: Workload
    running: int
    filled: Filled
    """The play in which the fewest fitted."""
    most: int
    """In any play."""
    pools: FromPools = field(default_factory=FromPools)

    @property
    def close(self) -> bool:
        return self.filled.replicas < self.most

    @property
    def at_least(self) -> bool:
        return not (self.filled.stops or self.filled.cause)


@dataclass
class HeadroomResult(CommandResult):
    headroom: list[Headroom]
    refused: list[Refused]
    warnings: list[str]


def headroom_of(bundle: Bundle, start: StartingPoint) -> HeadroomResult:
    """Each workload is judged alone. The releases have as many pods as the cluster has of them now."""
    result = HeadroomResult(Answer.of(not bundle.refused), [], bundle.refused, [*bundle.notes])
    unsure = [*bundle.doubts]
    for release in {each.workload.title: each for each in bundle.releases}.values():
        workload = release.workload
        if workload.kind == "DaemonSet" or workload.stage.is_hook:
            result.warnings.append(f"{workload.title} has no replicas to add, and is left out")
            continue
        found = _headroom(release, start, result)
        result.headroom.append(found)
        result.depends_on |= dependence.to_create(workload)
        if found.close:
            spread = f"from {found.filled.replicas:,} to {found.most:,} more fit"
            found.filled.doubts.append(f"it is a close call. It rests on how ties break, and {spread}")
        if not (found.most or found.filled.doubts):
            result.answer = Answer.NO
        unsure += doubts.of_release(release, found.filled.doubts)
    result.doubt(unsure)
    result.mentions = unread_pools(start.view)
    return result


def _headroom(release: Release, start: StartingPoint, result: HeadroomResult) -> Headroom:
    running = sum(not pod.terminating for pod in release.running)
    world = World(replace(start, pools=()), pods=running, others_react=True, preempts=False)
    has_replicas = release.workload.source and release.workload.kind not in JOB_KINDS
    played = play([release] if has_replicas and release.pods else [], world)
    world.settle()
    for quota in world.quotas.charged():
        world.view.put(quota)
    start, replicas = replace(start, view=world.view), Replicas(release)
    sample = replicas.make(0, 1, with_claims := Overlay(world.view)).pods[0]
    if cause := _held_up(played, world, start):
        return Headroom(release.workload, running, Filled(cause=f"is never made, as {cause}"), 0)
    plays = list(_plays(replicas, start))
    found = Headroom(release.workload, running, min(plays, key=_size), max(map(_size, plays)))
    found.pools = _from_pools(sample, replicas, found, replace(start, view=with_claims), start)
    if found.most:
        found.filled.doubts += [*release.doubts, *_doubts(sample, replace(start, view=with_claims))]
    if can_preempt(sample, start.view):
        result.warnings.append(f"{release.workload.title} could also evict pods of lower priority")
    result.depends_on |= dependence.to_place(sample, (), with_claims)
    return found


def _held_up(played: Sequence[Play], world: World, start: StartingPoint) -> str:
    """Why the workload does not get as far as its present size."""
    for each in played:
        if each.stuck:
            [group] = Causes(world.view, start.settings, 1).of_stuck([each.stuck])
            return f"{group.keys[0]} {group.cause}"
        earlier = each.release.running if each.release.workload.is_ordered else ()
        for pod in (
            *each.awaited,
            *(pod for pod in earlier if world.exists(pod) and not world.is_ready(pod)),
        ):
            return f"its controller first waits for {pod.key}"
    return ""


def _size(filled: Filled) -> int:
    return filled.replicas


def _plays(replicas: Replicas, start: StartingPoint) -> Iterator[Filled]:
    yield (first := fill(replicas, start))
    nodes = len(start.view.nodes)
    work = 10 * nodes + first.replicas + first.placed * (WORK_PER_POD + min(nodes, 100))
    if first.rests_on_chance and first.placed < MAX_REPLICAS:
        for seed in range(max(min(MOST_REPLAYS, WORK // work), 1)):
            yield fill(replicas, replace(start, rng=Random(seed + 1)))


def _doubts(pod: Pod, start: StartingPoint) -> Iterator[str]:
    view = start.view
    yield from left_to_others(pod, view, start.settings)
    down = [name for name, node in view.nodes.items() if is_down(node)]
    for name in sorted(Placement.of(pod, view, start.settings).feasible(down))[:1]:
        yield f"its pods tolerate the node {name}, which is not ready"
    for _, own in PodClaims(pod, view).unbound:
        if own and reports_capacity(own.provisioner, view):
            yield f"each new volume uses up capacity of StorageClass {own.key}, which only its driver counts"


def _from_pools(
    sample: Pod, replicas: Replicas, found: Headroom, with_claims: StartingPoint, start: StartingPoint
) -> FromPools:
    """Lets every pool grow as far as it would for this workload, and counts again."""
    grown, pools = Overlay(with_claims.view), FromPools()
    growth = Growth(start.pools, start.view, grown, start.settings)
    # Spread changes as the zones fill, and so is left to the count.
    pod = structs.replace(sample, spec=structs.replace(sample.spec, spread=()))
    for pool in start.pools:
        pools.verdicts.append(growth.offers_for(pod, MAX_REPLICAS).verdict(pool)[0])
        most = MOST_ADDED if pool.limits else ADDED_WITHOUT_LIMITS
        for count, launch in enumerate(islice(_launches(pool, pod, growth), most), 1):
            growth.add(launch)
            pools.at_least |= count == most
    if growth.added:
        filled = fill(replicas, replace(start, view=grown))
        if ours := next((each for each in filled.stops if each.rule in _OURS), None):
            cause = f"it does not know our rule {ours.rule}, and sees room where that refuses the pod"
            return FromPools(verdicts=[each._replace(grows=Grows.NO, cause=cause) for each in pools.verdicts])
        pools.more = max(filled.replicas - found.filled.replicas, 0)
        pools.at_least = bool(pools.more) and not filled.cause and (pools.at_least or not filled.stops)
    return pools


def _launches(pool: Pool, pod: Pod, growth: Growth) -> Iterator[Launch]:
    """Its largest shape in each zone in turn, and then smaller ones, until its limits are reached."""
    while best := (offers := growth.offers_for(pod, MAX_REPLICAS)).verdict(pool)[1]:
        alike = (
            each for each in offers.launches.seen(pool) if each.is_proven and each.capacity == best.capacity
        )
        kind = place_of(best.template.node.labels).instance_type
        by_zone = {
            place.zone: each for each in alike if (place := place_of(each.template.node.labels))[1] == kind
        }
        for launch in cycle(by_zone.values()):
            if growth.state.beyond_limits(pool, launch.capacity):
                break
            yield launch
