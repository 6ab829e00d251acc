"""Whether a node that pods are leaving could take the preemptor that waits for it."""

import enum
from collections.abc import Collection

from extender.model.pod import Pod
from extender.scheduling.placement import Placement
from extender.scheduling.preemption.victims import left_after


class Prospect(enum.Enum):
    FITS = enum.auto()
    """The pod fits once the pods that are leaving have gone."""
    POSSIBLE = enum.auto()
    """It also needs another eviction there, or a change elsewhere in the node's zone."""
    BLOCKED = enum.auto()
    """Pods that it may not evict have come. As in stock, it evicts nobody more until its victims are gone."""
    LOST = enum.auto()
    """No eviction would open the node, or a more important preemptor has it. The pod may evict elsewhere."""


def prospect_on(name: str, placement: Placement, condemned: Collection[Pod] = ()) -> Prospect:
    """`condemned` pods count as leaving, although they are not terminating yet."""
    view, priority = placement.cycle.view, placement.cycle.pod.spec.priority
    if name not in view.nodes or placement.everywhere or placement.unresolvable([name]):
        return Prospect.LOST
    leaving, evictable, staying = list[Pod](), list[Pod](), list[Pod]()
    for pod in view.residents(name).values():
        if pod.terminating or pod in condemned:
            leaving.append(pod)
        else:
            (evictable if pod.spec.priority < priority else staying).append(pod)
    unmet = left_after(placement.shortfalls(view.nodes[name]), leaving)
    if not unmet:
        return Prospect.FITS
    nominees = placement.cycle.nominees(name)
    if any(other.spec.priority > priority for other in nominees):
        return Prospect.LOST
    blocked = any(each.freed_by(pod) for each in left_after(unmet, evictable) for pod in staying + nominees)
    return Prospect.BLOCKED if blocked else Prospect.POSSIBLE
