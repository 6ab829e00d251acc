"""From Kubernetes 1.37, nodes score higher where a pod's new volumes take less of the storage there is."""

from collections.abc import Iterable, Sequence

from extender.scheduling.claims import ExistingVolumes, PodClaims, capacities_for, reports_capacity
from extender.scheduling.rule import Cycle
from extender.scheduling.score import MAX_SCORE, Score

_Use = dict[str, tuple[int, int]]
"""By class, what is asked for and what there is."""


def _applies(cycle: Cycle, _names: Sequence[str]) -> object:
    return cycle.pod.claims and cycle.view.topology.release >= (1, 37)


def _room_left(cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    """On a node where some claim takes an existing volume, only such volumes count."""
    view, unbound = cycle.view, PodClaims(cycle.pod, cycle.view).unbound
    existing = ExistingVolumes([each.claim for each in unbound], view)
    taken: dict[str, _Use] = {name: {} for name in names}
    made: dict[str, _Use] = {name: {} for name in names}
    for claim, own in unbound:
        key, left = claim.storage_class or "", set(names)
        for name in names if existing else ():
            if volume := existing.on(name).get(claim.key):
                asked, there = taken[name].get(key, (0, 0))
                taken[name][key] = asked + claim.size, there + volume.size
        for capacity in (
            capacities_for(claim, view) if own and reports_capacity(own.provisioner, view) else ()
        ):
            for name in (covered := set(view.topology.selected(capacity.nodes, left))):
                made[name][key] = made[name].get(key, (0, 0))[0] + claim.size, capacity.total
            left -= covered
    return [_score(taken[name] or made[name]) for name in names]


def _score(use: _Use) -> int:
    scores = [MAX_SCORE - asked * MAX_SCORE // there if asked < there else 0 for asked, there in use.values()]
    return (2 * sum(scores) + len(scores)) // (2 * len(scores)) if scores else 0


STORAGE_CAPACITY = Score("VolumeBinding", 1, _room_left, applies=_applies)
