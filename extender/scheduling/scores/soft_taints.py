"""Nodes with fewer untolerated PreferNoSchedule taints score higher."""

from collections.abc import Hashable, Iterable, Sequence

from extender.model.pod import Pod
from extender.model.toleration import not_tolerated
from extender.scheduling.rule import Cycle
from extender.scheduling.score import MAX_SCORE, Score, share_of_best


def _untolerated(cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    tolerations = cycle.runtime.tolerations
    for node in map(cycle.view.nodes.__getitem__, names):
        soft = [taint for taint in node.taints if taint.effect == "PreferNoSchedule"] if node.taints else ()
        yield len(list(not_tolerated(soft, tolerations))) if soft else 0


def _fewest_first(raw: list[int]) -> list[int]:
    return [MAX_SCORE - share for share in share_of_best(raw)]


def _cost(pod: Pod) -> int:
    return len(pod.spec.tolerations) // 16


def _applies(cycle: Cycle, names: Sequence[str]) -> bool:
    return len({cycle.view.nodes[name].taints for name in names}) > 1


def _cache_key(cycle: Cycle) -> Hashable:
    return cycle.runtime.tolerations


TAINT_TOLERATION = Score(
    "TaintToleration",
    3,
    _untolerated,
    _fewest_first,
    _cost,
    applies=_applies,
    cache_key=_cache_key,
    preference=True,
)
