"""Nodes with fewer untolerated PreferNoSchedule taints score higher."""

from collections.abc import Iterable, Sequence

from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.rule import Cycle
from extender.scheduling.score import MAX_SCORE, Score, share_of_best


def _untolerated(cycle: Cycle, nodes: Sequence[Node]) -> Iterable[int]:
    tolerations = cycle.runtime.tolerations
    for node in nodes:
        soft = (taint for taint in node.taints if taint.effect == "PreferNoSchedule")
        yield (
            sum(not any(each.tolerates(taint) for each in tolerations) for taint in soft)
            if node.taints
            else 0
        )


def _fewest_first(raw: list[int]) -> list[int]:
    return [MAX_SCORE - share for share in share_of_best(raw)]


def _cost(pod: Pod) -> int:
    return len(pod.spec.tolerations) // 16


def _applies(_: Cycle, nodes: Sequence[Node]) -> bool:
    return len({node.taints for node in nodes}) > 1


TAINT_TOLERATION = Score(
    "TaintToleration", 3, _untolerated, _fewest_first, _cost, applies=_applies, preference=True
)
