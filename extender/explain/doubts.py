"""What keeps the outcome of a what-if from being certain."""

from collections.abc import Iterable, Iterator, Sequence

from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import CLAIMS
from extender.model.node import NOT_READY
from extender.model.pod import Pod
from extender.scheduling.placement import Placement, unchecked, why_unchecked
from extender.scheduling.scheduler_message import unmodelled_reasons
from extender.simulate.release import Release
from extender.simulate.scheduler import Attempt
from extender.util.text import listed

MAX_NAMES = 3


def named(pods: Iterable[Pod]) -> str:
    return listed(list(dict.fromkeys(pod.key for pod in pods)), MAX_NAMES)


def about_placed(attempts: Iterable[Attempt], view: View) -> Iterator[str]:
    """Why pods that we found a node for may not run."""
    placed = [each for each in attempts if each.node]
    yield from _unchecked((each.pod for each in placed), view)
    unready: dict[str, list[Pod]] = {}
    for attempt in placed:
        if (node := view.nodes.get(attempt.node or "")) and node.has_taint(NOT_READY):
            unready.setdefault(node.key, []).append(attempt.pod)
    if unready:
        pods = named(pod for each in unready.values() for pod in each)
        yield f"{pods} would go to a node that is not ready: {listed(list(unready), MAX_NAMES)}"


def about_pending(pods: Sequence[Pod], view: View) -> list[str]:
    """Why pods that the cluster has, and that fit by our rules, may not."""
    found = []
    for pod in pods:
        if not pod.node and (unknown := unmodelled_reasons(pod.scheduling_failure)):
            found.append(
                f"{pod.key} is refused by {pod.spec.scheduler} for a reason that we do not check: "
                + "; ".join(sorted(unknown))
            )
            break
    return [*found, *_unchecked(pods, view)]


def _unchecked(pods: Iterable[Pod], view: View) -> list[str]:
    features: dict[str, list[Pod]] = {}
    for pod in pods:
        for name in unchecked(pod, view):
            features.setdefault(name, []).append(pod)
    return [
        ": ".join(
            filter(None, (f"the {name} of {named(having)} are not checked", why_unchecked(having[0], view)))
        )
        for name, having in features.items()
    ]


def _only_in_doubt(placement: Placement, names: Sequence[str]) -> str:
    """The refusal of a node that nothing else refuses, if we are unsure of it."""
    refused = list(placement.refused(names))
    surely = {name for refusal, some in refused if not refusal.uncertain for name in some}
    return next((refusal.message for refusal, some in refused if not surely.issuperset(some)), "")


def of_release(release: Release, causes: Iterable[str]) -> list[str]:
    return [f"{release.workload.title}: {cause}" for cause in causes]


def about_stuck(attempt: Attempt, view: View, settings: Settings, unjudged: Sequence[str] = ()) -> str:
    """Why a pod that we found no node for may yet run. Empty if it surely does not.

    `unjudged` are the objects of the same release whose pods and claims we cannot foresee.
    """
    pod = attempt.pod
    if attempt.node or attempt.rejection or pod.node:
        return ""
    placement = Placement.of(pod, view, settings)
    unsure, sure = placement.split(lambda rule: bool(rule.everywhere and rule.everywhere.uncertain))
    if (refusal := unsure.everywhere) and sure.feasible(attempt.among):
        return f"for {pod.key}, {refusal.message}"
    if pod.device_claims and (doubt := _only_in_doubt(placement, attempt.among or list(view.nodes))):
        return f"for {pod.key}, {doubt}"
    needs_others = pod.spec.affinity or not all(key in view.table(CLAIMS) for key in pod.claims)
    if unjudged and needs_others and placement.local_and_others()[0].feasible(attempt.among):
        return f"{pod.key} may find what it needs among what {listed(unjudged, MAX_NAMES)} makes"
    return ""
