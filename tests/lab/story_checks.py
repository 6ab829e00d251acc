"""What must hold of any story, whichever way ties break. Each check yields what is wrong."""

import re
from collections import Counter

from extender.config import Settings
from extender.model.kinds import PODS
from extender.model.spec import REQUIRED
from extender.scheduling.placement import Placement
from extender.simulate.scheduler import Simulation
from tests.lab.history import is_victim
from tests.lab.objects import ZONE
from tests.lab.records import cluster_in, put, record


def name(pod):
    return pod["metadata"]["name"]


def node_of(pod):
    return pod["spec"].get("nodeName")


def _terms(pod, side):
    return pod["spec"].get("affinity", {}).get(side, {}).get(REQUIRED, [])


def _selects(term, pod):
    return term["labelSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()


def broken_rules(history, api):
    """Judged at each binding, and without the product's code."""
    labels = {name(each): each["metadata"]["labels"] for each in api.list("Node")}
    ever_placed = [pod for _, pod in history.events if node_of(pod)]

    def together(term, first, second):
        return labels[node_of(first)][term["topologyKey"]] == labels[node_of(second)][term["topologyKey"]]

    for pod, before, pods in history.replay():
        if not before or node_of(before) or not node_of(pod):
            continue
        for other in filter(node_of, pods.values()):
            for owner, target in ((pod, other), (other, pod)):
                if any(
                    _selects(t, target) and together(t, pod, other) for t in _terms(owner, "podAntiAffinity")
                ):
                    yield f"{name(pod)} was bound beside {name(other)}"
        for term in _terms(pod, "podAffinity"):  # its companion may be bound a moment after it
            if not any(_selects(term, other) and together(term, pod, other) for other in ever_placed):
                yield f"{name(pod)} was bound beside no companion"


def skewed(history, api):
    """For the workloads that have lost no pod, on a cluster that has gained no node."""
    nodes, pods = api.list("Node"), list(filter(node_of, api.list("Pod")))
    shrunk = {
        p["metadata"]["labels"]["app"] for _, p in history.events if "deletionTimestamp" in p["metadata"]
    }
    if any(name(each).startswith("new") for each in nodes):
        return
    for app, pod in {each["metadata"]["labels"]["app"]: each for each in pods}.items():
        for constraint in pod["spec"].get("topologySpreadConstraints", ()) if app not in shrunk else ():
            wanted, key = pod["spec"].get("nodeSelector", {}).items(), constraint["topologyKey"]
            domain = {
                name(n): n["metadata"]["labels"][key]
                for n in nodes
                if wanted <= n["metadata"]["labels"].items()
            }
            counts = Counter(domain[node_of(each)] for each in pods if _selects(constraint, each))
            skew = max(counts.values()) - min(counts[each] for each in domain.values())
            if constraint["whenUnsatisfiable"] == "DoNotSchedule" and skew > constraint["maxSkew"]:
                yield f"{app} has a skew of {skew}"


def placeable(api):
    """The pending pods that fit, or would after an eviction. This is our opinion, not yet stock's."""
    cluster = cluster_in(api)
    pending = [pod for pod in cluster.pending() if not pod.terminating]
    return [pod.name for pod in pending if Simulation(cluster, Settings(), now=0).place(pod).node]


def hidden(api):
    for pod in api.list("Pod"):
        if not (node_of(pod) or "deletionTimestamp" in pod["metadata"]):
            reasons = [each.get("reason") for each in pod["status"].get("conditions", ())]
            if "Unschedulable" not in reasons or pod["status"].get("nominatedNodeName"):
                yield f"autoscalers would not see {name(pod)}: {pod['status']}"


def needless_evictions(history, api, since):
    """Those since this many events of the history, which must be of one round."""
    said = {
        e["involvedObject"].get("uid"): e["message"] for e in api.list("Event") if e["reason"] == "Preempted"
    }
    newest = {pod["metadata"]["uid"]: pod for _, pod in history.events}
    victims, fitted, landed = {}, {}, []
    for index, (pod, before, pods) in enumerate(history.replay()):
        if index >= since and before and node_of(pod) and not node_of(before):
            landed.append(pod["spec"]["priority"])
        if index >= since and before and is_victim(pod) and not is_victim(before):
            whom = re.search(r"by (?:pod )?(\S+) on node", said.get(pod["metadata"]["uid"], ""))
            if whom and whom[1] in pods:
                victims.setdefault(whom[1], []).append(before)
                # Stock too evicts for two replicas at once, although one eviction turns out to suit both.
                among = [*pods.values(), *history.just_evicted(index)]
                fitted.setdefault(whom[1], _fitting(api, pods[whom[1]], among))
    for uid, evicted in victims.items():
        preemptor, listed = newest[uid], ", ".join(map(name, evicted))
        gone = set(map(name, evicted))
        otherwise = [each for each in api.list("Pod") if name(each) not in gone] + evicted
        if free := fitted[uid] & _fitting(api, preemptor, otherwise):
            yield f"{listed} went for {name(preemptor)}, which fitted {sorted(free)[:3]}"
        # As under stock, a place can be lost to a more important pod, or to one elsewhere in the zone.
        excused = max(landed, default=0) > preemptor["spec"]["priority"] or _has_zonal_rule(preemptor)
        if not (node_of(preemptor) or excused or "deletionTimestamp" in preemptor["metadata"]):
            yield f"{listed} went for {name(preemptor)}, which did not land"


def _has_zonal_rule(pod):
    rules = [*_terms(pod, "podAffinity"), *_terms(pod, "podAntiAffinity")]
    rules += [
        c
        for c in pod["spec"].get("topologySpreadConstraints", ())
        if c["whenUnsatisfiable"] == "DoNotSchedule"
    ]
    return any(each["topologyKey"] == ZONE for each in rules)


def _fitting(api, pod, among):
    cluster = cluster_in(api, but=PODS)
    put(cluster, *among)
    return set(Placement.of(record(pod).on(""), cluster, Settings()).feasible())
