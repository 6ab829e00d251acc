"""Nodes whose resources would be equally full score higher. By default those are CPU and memory."""

from collections.abc import Hashable, Iterable, Sequence
from math import sqrt

from extender.model.profile import is_scored
from extender.scheduling.rule import Cycle
from extender.scheduling.score import MAX_SCORE, Score


def _balance(cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    requests = cycle.pod.spec.requests
    asked = [(n, requests.get(n, 0)) for n in cycle.profile.balanced if is_scored(n, requests.get(n, 0))]
    if not any(amount for _, amount in asked):  # such pods change no balance, and would all pick one node
        return [0] * len(names)
    after = _balance_with(asked, cycle, names)
    if not _scores_the_change(cycle):
        return after
    half, before = MAX_SCORE // 2, _balance_with([(name, 0) for name, _ in asked], cycle, names)
    return [half + (half + new - old) // 2 for new, old in zip(after, before, strict=True)]


def _scores_the_change(cycle: Cycle) -> bool:
    return cycle.view.topology.release >= (1, 36)


def _balance_with(asked: list[tuple[str, int]], cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    loads = [(cycle.view.used(name), cycle.view.nodes[name].allocatable) for name in names]
    columns = [
        [
            min((used.get(name, 0) + amount) / total, 1) if (total := room.get(name)) else None
            for used, room in loads
        ]
        for name, amount in asked
    ]
    by_node = list(zip(*columns, strict=True))
    scores = {
        shares: int((1 - _deviation([each for each in shares if each is not None])) * MAX_SCORE)
        for shares in set(by_node)
    }
    return map(scores.__getitem__, by_node)


def _deviation(shares: list[float]) -> float:
    """In the scheduler's order of operations, so that it rounds alike."""
    if len(shares) <= 2:
        return abs(shares[0] - shares[-1]) / 2 if shares else 0
    mean = sum(shares) / len(shares)
    return sqrt(sum((share - mean) ** 2 for share in shares) / len(shares))


def _cache_key(cycle: Cycle) -> Hashable:
    return cycle.pod.spec.scheduler, _scores_the_change(cycle), *cycle.pod.spec.requests.items()


BALANCED_ALLOCATION = Score("NodeResourcesBalancedAllocation", 1, _balance, cache_key=_cache_key)
