"""What must hold of any story, whichever way ties break. Each check yields what is wrong."""

import re
from collections import Counter

from extender.config import Settings
from extender.model.spec import REQUIRED
from extender.simulate.scheduler import Simulation
from tests.lab.history import version_of
from tests.lab.records import cluster_in

NOWHERE = "nowhere"
"""A node that does not exist."""
_THOUSANDTHS = {"m": 1, "": 1000, "Mi": 1000 << 20, "Gi": 1000 << 30}


def name(pod):
    return pod["metadata"]["name"]


def node_of(pod):
    return pod["spec"].get("nodeName")


def _terms(pod, side):
    return pod["spec"].get("affinity", {}).get(side, {}).get(REQUIRED, [])


def _selects(term, pod):
    return term["labelSelector"]["matchLabels"].items() <= pod["metadata"].get("labels", {}).items()


def _bindings(history):
    """Each pod as it was bound, with all the pods by UID as they were just before."""
    for pod, before, pods in history.replay():
        if before and not node_of(before) and node_of(pod):
            yield pod, pods


def _amount(quantity):
    """In thousandths."""
    digits, suffix = re.fullmatch(r"(\d+)(\D*)", quantity).groups()
    return int(digits) * _THOUSANDTHS[suffix]


def _takes(pod):
    taken = Counter(pods=_amount("1"))
    for container in pod["spec"]["containers"]:
        taken.update({key: _amount(each) for key, each in container["resources"].get("requests", {}).items()})
        taken.update(each["hostPort"] for each in container.get("ports", ()))
    return taken


def overcommitted(history):
    """Resources and host ports, judged at each binding."""
    room = {name(obj): obj["status"]["allocatable"] for _, obj in history.events if obj["kind"] == "Node"}
    for pod, pods in _bindings(history):
        on, own = node_of(pod), _takes(pod)
        taken = sum((_takes(each) for each in pods.values() if node_of(each) == on), own)
        for key in own:
            if taken[key] > (1 if isinstance(key, int) else _amount(room[on].get(key, "0"))):
                yield f"{name(pod)} was bound to {on}, which had no {key} left"


def broken_rules(history, api):
    """Judged at each binding, and without the product's code."""
    labels = {name(each): each["metadata"]["labels"] for each in api.list("Node")}
    ever_placed = [pod for pod, _, _ in history.replay() if node_of(pod) in labels]

    def together(term, first, second):
        return labels[node_of(first)][term["topologyKey"]] == labels[node_of(second)][term["topologyKey"]]

    for pod, pods in _bindings(history):
        for other in (each for each in pods.values() if node_of(each) in labels):
            for owner, target in ((pod, other), (other, pod)):
                if any(
                    _selects(t, target) and together(t, pod, other) for t in _terms(owner, "podAntiAffinity")
                ):
                    yield f"{name(pod)} was bound beside {name(other)}"
        for term in _terms(pod, "podAffinity"):  # its companion may be bound a moment after it
            if not any(_selects(term, other) and together(term, pod, other) for other in ever_placed):
                yield f"{name(pod)} was bound beside no companion"


def skewed(history, since):
    """For the pods placed after this version, at which the cluster was at rest.

    Bindings land in any order. But the last pod to be placed in a domain counted all that stayed there. In
    any other domain that existed throughout, it counted at most all the pods that have been there since.
    """
    nodes = {name(obj): obj for _, obj in history.events if obj["kind"] == "Node"}
    older = {name(obj) for _, obj in history.events if obj["kind"] == "Node" and version_of(obj) <= since}
    counted, landed = {}, set()
    for pod, before, _ in history.replay():
        uid = pod["metadata"]["uid"]
        if version_of(pod) <= since and "deletionTimestamp" in pod["metadata"]:
            counted.pop(uid, None)
        elif node_of(pod) in nodes and (uid in counted or "deletionTimestamp" not in pod["metadata"]):
            counted[uid] = pod
            if version_of(pod) > since and before and not node_of(before):
                landed.add(uid)
    stayed = {uid: pod for uid, pod in counted.items() if "deletionTimestamp" not in pod["metadata"]}
    for pod in map(stayed.get, landed & stayed.keys()):
        wanted = pod["spec"].get("nodeSelector", {}).items()
        labels = {n: each["metadata"]["labels"] for n, each in nodes.items()}
        for constraint in pod["spec"].get("topologySpreadConstraints", ()):
            domain = {n: own[constraint["topologyKey"]] for n, own in labels.items() if wanted <= own.items()}
            at_least, at_most = (
                Counter(domain[node_of(each)] for each in pods.values() if _selects(constraint, each))
                for pods in (stayed, counted)
            )
            emptiest = min((at_most[domain[n]] for n in older & domain.keys()), default=len(counted))
            skew = at_least[domain[node_of(pod)]] - emptiest
            if constraint["whenUnsatisfiable"] == "DoNotSchedule" and skew > constraint["maxSkew"]:
                yield f"{name(pod)} was placed at a skew of {skew}"


def placeable(api):
    """The pending pods that fit, or would after an eviction. This is our opinion, not yet stock's."""
    cluster = cluster_in(api)
    pending = [pod for pod in cluster.pending() if not pod.terminating]
    return [pod.name for pod in pending if Simulation(cluster, Settings(), now=0).place(pod).node]


def was_judged(pod):
    """It is bound or on its way out, or else its last cycle found no node."""
    reasons = [each.get("reason") for each in pod["status"].get("conditions", ())]
    return bool(node_of(pod)) or "deletionTimestamp" in pod["metadata"] or "Unschedulable" in reasons


def hidden(api):
    for pod in api.list("Pod"):
        waits = not (node_of(pod) or "deletionTimestamp" in pod["metadata"])
        if waits and (not was_judged(pod) or pod["status"].get("nominatedNodeName")):
            yield f"autoscalers would not see {name(pod)}: {pod['status']}"
