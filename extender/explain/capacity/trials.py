"""Drains sets of nodes as `simulate drain` does, with no pool growing and nobody preempted."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from extender.explain import doubts
from extender.explain.capacity.pins import Pin
from extender.explain.causes import Causes
from extender.explain.chance import WORK_PER_POD, weigh
from extender.explain.drift import demand
from extender.simulate import scenarios
from extender.simulate.applying import Bundle
from extender.simulate.scenarios import Result, Upgrade
from extender.simulate.world import StartingPoint

Flaws = dict[str, Pin]
"""By node. Empty text for a flaw that is no one node's."""
MOST_EXPLAINED = 50


class _Flawed(Exception):
    def __init__(self, result: Result) -> None:
        self.result = result


class Trials:
    def __init__(self, start: StartingPoint, on_work: Callable[[int], object]) -> None:
        self._start, self._on_work = replace(start, pools=(), on_attempt=self._count), on_work
        self._known: dict[frozenset[str], Flaws] = {frozenset(): {}}
        self.work = 0
        """In the units of `chance.WORK`."""

    def flaws(self, names: Collection[str]) -> Flaws:
        """Empty if the drain surely goes through."""
        if (key := frozenset(names)) not in self._known:
            self._known[key] = self._try(sorted(names))
        return self._known[key]

    def _try(self, names: list[str]) -> Flaws:
        def scenario(start: StartingPoint) -> Result:
            result = scenarios.drain(names, Upgrade(), Bundle(), start)
            world = result.world
            self.work += len(world.view.nodes) + world.attempts * world.sample
            if not result.succeeds or world.preempted or world.jobs.doubts:
                raise _Flawed(result)
            return result

        try:
            odds = weigh(scenario, self._start)
        except _Flawed as flawed:
            return dict(self._blame(flawed.result)) or {"": Pin("its drain would not go through")}
        world = odds.result.world
        doubt = odds.doubt or next(doubts.about_placed(world.outcomes.values(), world.view), "")
        return {"": Pin(f"we could not tell whether its drain goes through: {doubt}")} if doubt else {}

    def _count(self) -> None:
        self.work += WORK_PER_POD
        self._on_work(self.work)

    def _blame(self, result: Result) -> Iterator[tuple[str, Pin]]:
        world, base = result.world, self._start.view
        stuck = [*world.unplaced, *world.stalled]
        for each in result.blocked:
            standing = each.standings[0]
            yield (
                each.pod.node,
                Pin(f"would wait for the budget {standing.budget.key}, which {demand(standing)}", each.pod),
            )
        for job in world.jobs.failed.values():
            yield job.pod.node, Pin(f"would fail its Job: {job.cause}", job.pod)
        found = [(pod, f"would evict {victim.key}") for victim, pod in world.preempted]
        found += [(each.pod, "would fit nowhere") for each in stuck[MOST_EXPLAINED:]]
        for group in Causes(world.view, self._start.settings, len(stuck)).of_stuck(stuck[:MOST_EXPLAINED]):
            found += [(each.pod, f"then {group.cause}") for each in group.attempts]
        for pod, cause in found:
            if was := base.current(pod.key, pod.uid):
                yield was.node, Pin(cause, was)
