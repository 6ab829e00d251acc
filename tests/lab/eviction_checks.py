"""Whether each eviction in a history was needed, and could have helped.

Whoever chose the victims had seen the preemptor, and so everything before it, but perhaps nothing since.
So an eviction is at fault only if it was wrong in every state from then until the victim was marked.
"""

import re
from dataclasses import dataclass, field
from itertools import combinations
from math import inf

from extender.cluster.overlay import Overlay
from extender.config import Settings
from extender.scheduling.claims import PodClaims
from extender.scheduling.placement import Placement, fits
from tests.lab.history import KINDS, is_victim, version_of
from tests.lab.records import cluster_in, record
from tests.lab.story_checks import name, node_of

SETTINGS = Settings()
MAX_SIBLINGS = 6


@dataclass
class Eviction:
    """The victims of one preemptor on one node."""

    preemptor: str
    node: str
    marked_at: int
    victims: list = field(default_factory=list)
    is_first: bool = False
    """If not, another preemptor had taken all these victims already, so they cost nothing more."""

    def __str__(self):
        return f"{', '.join(map(name, self.victims))} on {self.node}"


def evictions(history, api, since):
    """Those after this version, and the victims that no Event gives a preemptor for."""
    blamed = {}
    for event in api.list("Event", fieldSelector="reason=Preempted"):
        preemptor, on = re.search(r"by (?:pod )?(\S+) on node (\S+)", event["message"]).groups()
        blamed.setdefault(event["involvedObject"].get("uid"), set()).add((preemptor, on))
    nominated_at = {}
    for pod, _, _ in history.replay():
        if version_of(pod) > since:
            nomination = pod["metadata"]["uid"], pod["status"].get("nominatedNodeName")
            nominated_at.setdefault(nomination, version_of(pod))
    found, unexplained, marked = {}, [], set()
    for pod, before, _ in history.replay():
        if version_of(pod) > since and before and is_victim(pod) and not is_victim(before):
            causes = sorted(blamed.get(pod["metadata"]["uid"], ()), key=lambda c: nominated_at.get(c, inf))
            # The scheduler deletes by name. So if two pods take one victim, it may hit the pending successor.
            is_successor = name(pod) in marked and not node_of(pod)
            unexplained += [] if causes or is_successor else [name(pod)]
            marked.add(name(pod))
            for place, cause in enumerate(causes):
                at = max(version_of(pod), nominated_at.get(cause, 0)) if place else version_of(pod)
                eviction = found.setdefault(cause, Eviction(*cause, at))
                eviction.victims.append(pod)
                eviction.is_first |= not place
    return list(found.values()), unexplained


def faults(history, api, since, made, *, may_repeat=False):
    """`since` is a version at which the cluster was at rest, and `made` are the evictions after it.

    `may_repeat` is for stock, which evicts again for a pod that is woken before its first victims show.
    """
    newest = {pod["metadata"]["uid"]: pod for pod, _, _ in history.replay()}
    for eviction in made:
        own = [each for each in made if each.preemptor == eviction.preemptor]
        earlier = [each for each in own if each.marked_at < eviction.marked_at]
        if not eviction.is_first or (earlier and may_repeat):
            continue
        first = max([since, *(each.marked_at for each in earlier)])
        going = [record(victim) for each in earlier for victim in each.victims]
        free, helps = None, False
        for cluster, pod in _states(history, api, eviction, first, newest):
            view = _without(cluster, going)
            free = _fitting(pod, view, free)
            helps = helps or _helps(eviction, pod, view)
        preemptor = newest[eviction.preemptor]
        if free:
            given = f" once {'; '.join(map(str, earlier))} had gone" if earlier else ""
            yield f"{eviction} went for {name(preemptor)}, which fitted {free[:3]}{given}"
        if not (node_of(preemptor) == eviction.node or helps):
            yield f"{eviction} went for {name(preemptor)}, which could not have used that node"


def _states(history, api, eviction, first, newest):
    """The cluster and the preemptor, from that version or the pod's creation until the first mark."""
    cluster, preemptor = cluster_in(api, but=KINDS.values()), None
    for action, obj in history.events:
        if preemptor and version_of(obj) > first:
            yield cluster, preemptor
        if version_of(obj) >= eviction.marked_at:
            yield from ((view, preemptor) for view in _with_those_being_bound(cluster, preemptor, newest))
            return
        changed = record(obj)
        cluster.delete(KINDS[obj["kind"]], changed.key) if action == "DELETED" else cluster.put(changed)
        if obj["metadata"]["uid"] == eviction.preemptor:
            preemptor = changed


def _with_those_being_bound(cluster, preemptor, newest):
    """The scheduler counts a pod on its node well before the binding shows.

    Other pods only take places away. A sibling can also even out the spread, so each set of them is tried.
    """
    everyone, siblings, others = Overlay(cluster), [], []
    for pod in list(cluster.pending()):
        node = node_of(newest[pod.uid])
        if not node or pod.uid == preemptor.uid:
            continue
        chosen = any(claim.selected_node == node for claim in PodClaims(pod, cluster).found)
        if chosen or any(fits(pod, node, view, SETTINGS) for view in (cluster, everyone)):
            everyone.add(pod.on(node))
            (siblings if pod.owner == preemptor.owner else others).append(pod.on(node))
    yield everyone
    for size in range(min(len(siblings), MAX_SIBLINGS)):
        for some in combinations(siblings[:MAX_SIBLINGS], size):
            view = Overlay(cluster)
            for pod in [*others, *some]:
                view.add(pod)
            yield view


def _helps(eviction, pod, view):
    """Others' victims count as gone, as the scheduler takes them for its own without a second mark."""
    leaving = [each for each in view.residents(eviction.node).values() if each.victim or each.terminating]
    return fits(pod, eviction.node, _without(view, [*leaving, *map(record, eviction.victims)]), SETTINGS)


def _fitting(pod, view, among):
    return among if among == [] else Placement.of(pod, view, SETTINGS).feasible(among)


def _without(view, pods):
    overlay = Overlay(view)
    for pod in pods:
        overlay.remove(pod)
    return overlay
