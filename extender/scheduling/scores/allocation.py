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
    rooms = [view.nodes[name].allocatable for name in names]
    loads = list(zip(map(view.used, names), map(view.unrequested, names), strict=True))
    points, weights = [0] * len(names), [0] * len(names)
    by_curve = profile.strategy == "RequestedToCapacityRatio"
    for name, amount, weight in asked:
        totals = [room.get(name, 0) for room in rooms]
        taken = [used.get(name, 0) + unrequested.get(name, 0) + amount for used, unrequested in loads]
        scores = _scores(zip(taken, totals, strict=True), profile)
        points = [each + score * weight for each, score in zip(points, scores, strict=True)]
        counts = zip(weights, scores if by_curve else totals, strict=True)
        weights = [each + weight if counted else each for each, counted in counts]
    return [w and (p + (w // 2 if by_curve else 0)) // w for p, w in zip(points, weights, strict=True)]


def _scores(loads: Iterable[tuple[int, int]], profile: Profile) -> list[int]:
    """Each node's score for one resource, from its used and total amounts. A node that has none scores 0."""
    if profile.strategy == "LeastAllocated":
        return [(total - used) * MAX_SCORE // total if used < total else 0 for used, total in loads]
    percents = (min(used, total) * MAX_SCORE // total if total else None for used, total in loads)
    if profile.strategy == "MostAllocated":
        return [percent or 0 for percent in percents]
    return [0 if percent is None else _on_curve(profile.curve, percent) for percent in percents]


def _on_curve(curve: Sequence[tuple[int, int]], percent: int) -> int:
    for (start, first), (end, last) in pairwise(curve):
        if start < percent <= end:
            return 10 * first + int(10 * (last - first) * (percent - start) / (end - start))
    return 10 * curve[0 if percent <= curve[0][0] else -1][1]


def _cache_key(cycle: Cycle) -> Hashable:
    spec = cycle.pod.spec
    return spec.scheduler, *spec.requests.items(), None, *spec.unrequested.items()


ALLOCATION = Score("NodeResourcesFit", 1, _fullness, cache_key=_cache_key)
