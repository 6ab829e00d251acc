"""Preferred node affinity."""

from collections.abc import Iterable, Sequence

from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.selector import cost_of
from extender.scheduling.rule import Cycle
from extender.scheduling.score import Score, share_of_best


def _weights(cycle: Cycle, nodes: Sequence[Node]) -> Iterable[int]:
    preferences = cycle.pod.spec.node_preferences
    if not preferences:
        return [0] * len(nodes)
    return (sum(weight for weight, term in preferences if term.matches(n.key, n.labels)) for n in nodes)


def _cost(pod: Pod) -> int:
    return cost_of(term for _, term in pod.spec.node_preferences)


NODE_AFFINITY = Score("NodeAffinity", 2, _weights, share_of_best, _cost)
