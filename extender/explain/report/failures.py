"""Who comes off badly in one play of a drain or an outage."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from extender.explain import doubts
from extender.explain.causes import NODES_LISTED, Causes
from extender.explain.drift import demand
from extender.explain.outlooks import hope_for
from extender.explain.remedies import without_room
from extender.explain.report.census import Census
from extender.model.kinds import BUDGETS
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.simulate.pools.growth import Outlook
from extender.simulate.scenarios import Result
from extender.simulate.scheduler import Attempt
from extender.simulate.world import Wait

BY_DESIGN = (Wait.STATEFUL_SET, Wait.JOB)
"""Kubernetes never runs such a pod twice, so it waits for the node. Nobody can change that."""


class Failure(NamedTuple):
    subject: ObjectName
    pod: Pod
    cause: str
    """A clause."""
    is_sure: bool = True
    rests_on_chance: bool = False
    stays_down: bool = True
    """If not, the pod goes on running, and the drain hangs."""
    pods: int = 1


def failures(result: Result, census: Census, may_wait: Collection[ObjectName]) -> dict[ObjectName, Failure]:
    """The first for each subject. The workloads in `may_wait` can do without their pods on a lost node."""
    found, counts = dict[ObjectName, Failure](), Counter[ObjectName]()
    for failure in (
        *_setbacks(result, census, may_wait),
        *_stuck(result, census, may_wait),
        *_doubts(result, census),
    ):
        if found.setdefault(failure.subject, failure).is_sure == failure.is_sure:
            counts[failure.subject] += 1
    return {subject: failure._replace(pods=counts[subject]) for subject, failure in found.items()}


def _setbacks(result: Result, census: Census, may_wait: Collection[ObjectName]) -> Iterator[Failure]:
    world, name = result.world, census.workload_of
    for pod in world.lost:
        yield Failure(name(pod), pod, "no controller replaces it", rests_on_chance=bool(world.preempted))
    for _, pod, cause in world.jobs.failed.values():
        yield Failure(
            name(pod), pod, f"the Job fails for good: {cause}", rests_on_chance=bool(world.preempted)
        )
    for pod, why in world.unreplaced:
        if why not in BY_DESIGN or name(pod) not in may_wait:
            yield Failure(name(pod), pod, f"{pod.key} is not replaced: {why.value}")
    for pod, (first, *others) in result.blocked_for_good:
        cause = f"it {demand(first)}"
        if others:
            cause = (
                f"it shares pods with {others[0].budget.key}, and a pod under two budgets cannot be evicted"
            )
        yield Failure(ObjectName(BUDGETS.name, first.budget.key), pod, cause, stays_down=False)


def _stuck(result: Result, census: Census, may_wait: Collection[ObjectName]) -> Iterator[Failure]:
    world, stuck = result.world, dict[ObjectName, list[Attempt]]()
    for attempt in (*world.unplaced, *world.stalled):
        if not ((name := census.workload_of(attempt.pod)).kind == "StatefulSet" and name in may_wait):
            stuck.setdefault(name, []).append(attempt)
    if not stuck:
        return
    world.growth.state.look()
    outlooks = world.growth.outlooks(without_room(result) if world.growth.state.pools else ())
    causes = Causes(world.view, world.settings, NODES_LISTED)
    for name, attempts in stuck.items():
        [group], pod = causes.of_stuck(attempts[-1:]), attempts[-1].pod
        hope = hope_for(pod, outlooks.get(pod.uid, Outlook()))
        hope = hope or doubts.about_stuck(attempts[-1], world.view, world.settings)
        competes = name in census.entangled or pod.device_claims or causes.lacks_only_room(attempts[-1])
        failure = Failure(
            name, pod, hope or f"{pod.key} {group.cause}", not hope, bool(world.moves and competes)
        )
        yield from [failure] * len(attempts)


def _doubts(result: Result, census: Census) -> Iterator[Failure]:
    world = result.world
    for attempt in {each.pod.likeness: each for each in world.outcomes.values()}.values():
        pod = attempt.pod
        causes = [*doubts.about_placed([attempt], world.view)]
        if pod.owner_kind == "Job" and (why := world.jobs.doubts.get(pod.workload.key)):
            causes.append(f"the Job may fail: {why}")
        yield from (Failure(census.workload_of(pod), pod, cause, is_sure=False) for cause in causes)
