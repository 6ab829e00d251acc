"""Whether the scheduler has shown that it would take a pod on a node, once victims have left it.

It may know things that we do not, such as a profile's `addedAffinity`. An eviction on our own judgment
alone could then be for nothing.
"""

from collections.abc import Collection

from extender.cluster.view import View
from extender.controllers.pending.state import PendingPod
from extender.model.node import HOSTNAME, Node
from extender.scheduling.choice import SMALLEST_SAMPLE
from extender.scheduling.placement import unchecked
from extender.scheduling.scheduler_message import ADDED_AFFINITY, refused_by_us


def freshly_offered(entry: PendingPod, now: float) -> Collection[str]:
    """The nodes that every plugin accepted in the pod's last cycle, which has just ended."""
    offer = entry.evidence.offer
    return offer.nodes if now < offer.fresh_until and refused_by_us(entry.pod.scheduling_failure) else ()


def lacking_only_room(entry: PendingPod, view: View) -> Collection[str]:
    """For a pod that the plugins refused everywhere, so that `filter` is not called and nothing wakes it.

    The scheduler proposes a sample of the nodes where evicting would satisfy it. Beyond those, we go by
    its message: if that names only reasons that we model, it would agree with us about any node.
    """
    evidence = entry.evidence
    proposed = evidence.proposed or ()
    if unchecked(entry.pod, view):
        return ()
    if evidence.proposed is not None and len(proposed) < SMALLEST_SAMPLE:
        return proposed  # no sample: it turned down every other node
    if not evidence.unmodelled:
        return view.nodes.keys()
    if evidence.unmodelled.keys() == {ADDED_AFFINITY} and not evidence.evicted_on:
        alike = _labelled_like(proposed, view)
        if len(view.nodes) - len(alike) >= evidence.unmodelled[ADDED_AFFINITY]:
            return alike
    return proposed


def _labelled_like(names: Collection[str], view: View) -> list[str]:
    """Node affinity cannot tell these from one of the named nodes, unless it goes by name."""
    known = {_labels(view.nodes[name]) for name in names if name in view.nodes}
    return [name for name, node in view.nodes.items() if _labels(node) in known]


def _labels(node: Node) -> frozenset[tuple[str, str]]:
    return frozenset(pair for pair in node.labels.items() if pair[0] != HOSTNAME)
