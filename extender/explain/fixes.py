"""What would let a stuck workload run. A change is offered only after it has been played."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace

from msgspec import structs

from extender.cluster.overlay import Overlay
from extender.explain.changes import (
    DeletePods,
    Fix,
    NoStrategyHelps,
    RaiseQuota,
    SetMaxUnavailable,
    SimpleFix,
)
from extender.explain.verdict import Verdict
from extender.model.kinds import PODS, QUOTAS
from extender.model.pod import TEMPLATE_HASH, Pod
from extender.scheduling.rules import spread
from extender.scheduling.rules.pod_affinity import ANTI_AFFINITY
from extender.simulate.controllers.play import Play
from extender.simulate.release import Release
from extender.simulate.workloads.pace import Pace
from extender.simulate.world import StartingPoint

_UNLIMITED = 2**128
MOST_DELETED = 10

Replay = Callable[[Release, StartingPoint], Play]
"""Plays a changed workload in place of the stuck one."""


def workload_fixes(
    played: Play, stuck: Verdict | None, start: StartingPoint, replay: Replay
) -> Iterator[Fix]:
    """Alternatives: any one of the changes is enough."""
    release, rejected = played.release, played.stuck is not None and played.stuck.rejection

    def finishes(pace: Pace) -> bool:
        return replay(replace(release, workload=replace(release.workload, pace=pace)), start).finishes

    if played.awaited:
        yield from _deleting_awaited(played, start, replay)
        if (
            played.pace
            and release.workload.kind == "DaemonSet"
            and finishes(Pace(0, wider := len(played.awaited) + 1))
        ):
            yield SetMaxUnavailable(wider)
    if release.rejection or stuck is None:
        return
    yield from (
        _larger_quotas(release, start, replay)
        if rejected
        else _honoring_taints(release, stuck, start, replay)
    )
    if played.pace and release.workload.kind == "DaemonSet":
        if played.pace.surge and finishes(Pace(0, 1)):
            yield SimpleFix.NO_SURGE
    elif played.pace:
        yield from _strategies(played, played.pace, stuck, finishes)


def _deleting_awaited(played: Play, start: StartingPoint, replay: Replay) -> Iterator[Fix]:
    release, cluster, deleted = played.release, Overlay(start.view), list[Pod]()
    force = any(map(played.world.cannot_end, played.awaited))
    while played.awaited and len(deleted) < MOST_DELETED:
        for pod in played.awaited:
            deleted.append(pod)
            cluster.delete(PODS, pod.key)
        left = [pod for pod in release.running if pod not in deleted]
        played = replay(replace(release, running=left), replace(start, view=cluster))
    if played.finishes:
        yield DeletePods([pod.key for pod in deleted], force)


def _larger_quotas(release: Release, start: StartingPoint, replay: Replay) -> Iterator[Fix]:
    """Plays the workload without limits, and reads off how much it used."""
    unlimited = Overlay(start.view)
    for quota in start.view.table(QUOTAS).values():
        unlimited.put(structs.replace(quota, hard=dict.fromkeys(quota.hard, _UNLIMITED)))
    lifted = replay(release, replace(start, view=unlimited))
    for key, peaks in () if not lifted.finishes else lifted.world.quotas.peaks.items():
        hard = start.view.table(QUOTAS)[key].hard
        if raised := {name: peak for name, peak in peaks.items() if peak > hard[name]}:
            yield RaiseQuota(key, raised)


def _honoring_taints(release: Release, stuck: Verdict, start: StartingPoint, replay: Replay) -> Iterator[Fix]:
    spec, view = release.pods[0].spec, start.view
    rules = {reason.rule for reason in stuck.reasons}
    if spread.NAME not in rules or not any(node.taints for node in view.nodes.values()):
        return
    honoring = structs.replace(
        spec, spread=tuple(structs.replace(c, honors_taints=True) for c in spec.spread)
    )
    pods = [structs.replace(pod, spec=honoring) for pod in release.pods]
    if honoring.spread != spec.spread and replay(replace(release, pods=pods), start).finishes:
        yield SimpleFix.HONOR_TAINTS


def _strategies(played: Play, pace: Pace, stuck: Verdict, finishes: Callable[[Pace], bool]) -> Iterator[Fix]:
    new, disk = played.release.pods, played.stuck and played.stuck.disk_in_use
    if not played.old_left or not finishes(Pace(0, len(new), recreate=True)):
        yield NoStrategyHelps(len(new), because_of_disk=bool(disk))
        return
    if disk:
        yield SimpleFix.RECREATE_TO_FREE_DISK
        return
    wider = [replace(pace, unavailable=n) for n in range(pace.unavailable + 1, len(new) + 1)]
    # One more is nearly always enough, and each try plays the rollout again.
    enough = 0 if wider and finishes(wider[0]) else bisect_left(wider, True, key=finishes)
    if enough < len(wider):
        yield SetMaxUnavailable(wider[enough].unavailable)
    if played.release.workload.kind != "Deployment":
        return
    yield SimpleFix.RECREATE
    yield from _label_key_advice(new[0], stuck, set(played.old_left))


def _label_key_advice(pod: Pod, stuck: Verdict, old: set[Pod]) -> Iterator[Fix]:
    if not any(reason.rule == ANTI_AFFINITY and not old.isdisjoint(reason.pods) for reason in stuck.reasons):
        return
    selectors = (term.selector.labels for term in pod.spec.anti_affinity)
    if any(r.key == TEMPLATE_HASH for selector in selectors if selector for r in selector.requirements):
        yield SimpleFix.LABEL_KEYS_HELP_LATER
    else:
        yield SimpleFix.ADDING_LABEL_KEYS_HELPS_LATER
