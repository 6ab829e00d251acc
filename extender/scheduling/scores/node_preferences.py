"""Preferred node affinity: the pod's own, and that which its scheduler's profile adds."""

from collections.abc import Hashable, Iterable, Sequence

from extender.model.pod import Pod
from extender.scheduling.rule import Cycle
from extender.scheduling.score import Score, share_of_best


def _weights(cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    weights = dict.fromkeys(names, 0)
    for weight, term in (*cycle.pod.spec.node_preferences, *cycle.profile.added_preferences):
        for name in cycle.view.topology.matching(term, set(weights)):
            weights[name] += weight
    return map(weights.__getitem__, names)


def _cost(pod: Pod) -> int:
    return len(pod.spec.node_preferences) // 16


def _applies(cycle: Cycle, _: Sequence[str]) -> object:
    return cycle.pod.spec.node_preferences or cycle.profile.added_preferences


def _cache_key(cycle: Cycle) -> Hashable:
    return cycle.pod.spec.scheduler, cycle.pod.spec.node_preferences


NODE_AFFINITY = Score(
    "NodeAffinity", 2, _weights, share_of_best, _cost, applies=_applies, cache_key=_cache_key, preference=True
)
