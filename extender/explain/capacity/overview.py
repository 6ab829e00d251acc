"""The result of `capacity` without a workload."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from extender.cluster.view import View
from extender.explain import dependence
from extender.explain.answer import Answer, CommandResult
from extender.explain.capacity.removable import Removal, removable_nodes
from extender.explain.capacity.use import Use, pool_and_zone, use_by_zone, use_of
from extender.model.kinds import BUDGETS, PODS, QUOTAS
from extender.model.pod import Pod
from extender.model.quantity import Amounts
from extender.simulate.nodes import is_down, movable
from extender.simulate.pools.survey import unread_pools
from extender.simulate.world import StartingPoint

SIZES = {"typical": 0.5, "large": 0.95}
"""Each with the share of a pool's pods that are no larger."""


class Scatter(NamedTuple):
    """What a pool's free room holds of pods of one size."""

    pool: str
    size: str
    requests: Amounts
    fit: int
    fit_in_one_piece: int

    @property
    def lost(self) -> Amounts:
        return {name: amount * (self.fit_in_one_piece - self.fit) for name, amount in self.requests.items()}


@dataclass
class Overview(CommandResult):
    use: list[Use]
    scatter: list[Scatter]
    removal: Removal


def overview(start: StartingPoint, on_progress: Callable[[float], object]) -> Overview:
    view = start.view
    pools: dict[str, list[str]] = {}
    for name, (pool, _) in pool_and_zone(view, start.pools).items():
        pools.setdefault(pool, []).append(name)
    use = use_by_zone(view, start.pools)
    scatter = [each for pool, names in sorted(pools.items()) for each in _scatter(pool, names, view)]
    result = Overview(Answer.YES, use, scatter, removable_nodes(start, on_progress), depends_on={PODS})
    result.mentions = unread_pools(view)
    if view.unread and result.removal.removable:
        moved = {pod.likeness: pod for pod in movable(result.removal.removable, view)}.values()
        result.depends_on.update((BUDGETS, QUOTAS), *(dependence.to_place(pod, (), view) for pod in moved))
    return result


def _scatter(pool: str, names: Sequence[str], view: View) -> list[Scatter]:
    total, free = use_of(names, view).allocatable, list[Counter[str]]()
    for node in (each for each in map(view.nodes.__getitem__, names) if not (each.cordoned or is_down(each))):
        free.append(Counter(node.allocatable) - Counter(view.used(node.key)))
    pods = movable(names, view)

    def share(pod: Pod) -> float:
        return max(
            (n / total[name] for name, n in pod.requests.items() if name != "pods" and total.get(name)),
            default=0,
        )

    shares = {pod.spec: share(pod) for pod in {pod.spec: pod for pod in pods}.values()}
    pods = sorted((pod for pod in pods if shares[pod.spec]), key=lambda pod: shares[pod.spec])
    found: list[Scatter] = []
    for size, rank in SIZES.items() if pods else ():
        requests = {name: amount for name, amount in pods[int(rank * len(pods))].requests.items() if amount}
        if not (found and found[-1].requests == requests):
            fit = sum(min(room[name] // amount for name, amount in requests.items()) for room in free)
            whole = min(sum(room[name] for room in free) // amount for name, amount in requests.items())
            found.append(Scatter(pool, size, requests, fit, whole))
    return found
