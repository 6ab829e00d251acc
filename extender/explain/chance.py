"""Whether the result of a what-if rests on chance: the order of pods, and how ties between nodes break."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import NamedTuple

from extender.model.pod import Pod
from extender.simulate.scenarios import Result
from extender.simulate.world import FEWEST_TO_SCORE, StartingPoint, World

Scenario = Callable[[StartingPoint], Result]

MOST_REPLAYS = 40
WORK = 150_000
"""How many nodes all the replays together may score. That takes a few seconds."""
WORK_PER_POD = 20


class Odds(NamedTuple):
    result: Result
    """A play that ended the way that most did."""
    plays: int = 1
    successes: int = 0
    details_vary: bool = False
    untried: bool = False
    """Chance may matter, and the what-if is too large to play again."""

    @property
    def close(self) -> bool:
        return 0 < self.successes < self.plays

    @property
    def doubt(self) -> str:
        if self.close:
            plays = f"{self.successes} of {self.plays} plays"
            return f"it is a close call. It rests on how ties break, and went through in {plays}"
        if self.untried and self.result.succeeds and (tight := _tight_pod(self.result.world)):
            return f"others could take the place of {tight.key}, and it is too large to play in other orders"
        return ""


def weigh(
    scenario: Scenario, start: StartingPoint, first: Result | None = None, most: int | None = None
) -> Odds:
    """Plays the scenario, and again in random orders unless every pod had many nodes to choose from."""
    first = first or scenario(start)
    world = first.world
    if first.succeeds and all(attempt.choices >= FEWEST_TO_SCORE for attempt in world.outcomes.values()):
        return Odds(first, 1, 1)
    if world.attempts <= 1 and not world.preempted and not first.blocked:
        return Odds(first, 1, first.succeeds)
    replays = replays_for(world.attempts, world.sample, len(world.view.nodes)) if most is None else most
    seen, examples = Counter([_ending(first)]), {_ending(first): first}
    for seed in range(replays):
        result = scenario(replace(start, rng=Random(seed)))
        seen[_ending(result)] += 1
        examples.setdefault(_ending(result), result)
    successes = sum(count for ending, count in seen.items() if examples[ending].succeeds)
    ranked = (examples[ending] for ending, _ in seen.most_common())
    likely = next(each for each in ranked if each.succeeds == (2 * successes > seen.total()))
    return Odds(likely, seen.total(), successes, details_vary=len(seen) > 1, untried=not replays)


def replays_for(attempts: int, sample: int, nodes: int) -> int:
    return min(MOST_REPLAYS, WORK // max(nodes + attempts * (WORK_PER_POD + min(sample, nodes)), 1))


def _ending(result: Result) -> object:
    world = result.world
    stuck = [attempt.pod for attempt in (*world.unplaced, *world.stalled)]
    sides = (stuck, [each.pod for each in result.blocked], result.setbacks)
    return tuple(tuple(sorted(pod.workload for pod in pods)) for pods in sides)


def _tight_pod(world: World) -> Pod | None:
    """One with few nodes to choose from, that a single other pod's choice could have left without."""
    attempts = world.outcomes.values()
    free = [each.pod for each in attempts if each.choices > 1]
    largest: Counter[str] = Counter()
    for pod in {pod.spec: pod for pod in free}.values():
        largest |= Counter(pod.requests)
    for each in (each for each in attempts if free and each.node and each.choices < FEWEST_TO_SCORE):
        spec, node = each.pod.spec, world.view.nodes[each.node or ""]
        used, shared = world.view.used(node.key), largest.keys() & each.pod.requests.keys()
        crowded = any(used.get(name, 0) + largest[name] > node.allocatable.get(name, 0) for name in shared)
        if crowded or (
            each.choices > 1 and (spec.affinity or spec.anti_affinity or spec.spread or spec.host_ports)
        ):
            return each.pod
    return None
