"""How full a node would be. By default the emptiest scores highest; a profile may pack bins instead."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

from extender.model.profile import Profile, is_scored
from extender.scheduling.rule import Cycle
from extender.scheduling.score import MAX_SCORE, Score


def _fullness(cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    view, spec, profile = cycle.view, cycle.pod.spec, cycle.profile
    asked = [
        (n, spec.requests.get(n, 0) + spec.unrequested.get(n, 0), weight) for n, weight in profile.weights
    ]
    asked = [each for each in asked if is_scored(*each[:2])]
    by_curve = profile.strategy == "RequestedToCapacityRatio"
    for node in map(view.nodes.__getitem__, names):
        used, unrequested = view.used(node.key), view.unrequested(node.key)
        points = weights = 0
        for name, amount, weight in asked:
            if total := node.allocatable.get(name):
                score = _score(
                    min(used.get(name, 0) + unrequested.get(name, 0) + amount, total), total, profile
                )
                if score or not by_curve:
                    points, weights = points + score * weight, weights + weight
        yield (points + (weights // 2 if by_curve else 0)) // weights if weights else 0


def _score(used: int, total: int, profile: Profile) -> int:
    if profile.strategy == "LeastAllocated":
        return (total - used) * MAX_SCORE // total
    percent = used * MAX_SCORE // total
    return percent if profile.strategy == "MostAllocated" else _on_curve(profile.curve, percent)


def _on_curve(curve: Sequence[tuple[int, int]], percent: int) -> int:
    for (start, first), (end, last) in pairwise(curve):
        if start < percent <= end:
            return 10 * first + int(10 * (last - first) * (percent - start) / (end - start))
    return 10 * curve[0 if percent <= curve[0][0] else -1][1]


def _needs(cycle: Cycle) -> Hashable:
    spec = cycle.pod.spec
    return spec.scheduler, *spec.requests.items(), None, *spec.unrequested.items()


ALLOCATION = Score("NodeResourcesFit", 1, _fullness, needs=_needs)
