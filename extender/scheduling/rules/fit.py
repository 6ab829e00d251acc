"""The scheduler's own checks of a single node: cordon, taints, node affinity, resources and ports."""

from collections.abc import Iterator
from functools import partial

from extender.cluster.store import Cluster
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.selector import has_labels
from extender.model.spec import Spec
from extender.model.toleration import Taint, Toleration, untolerated
from extender.scheduling.refusal import Refusal, Rule, Shortfall

CORDONED = Refusal(Rule.UNSCHEDULABLE, "node(s) were unschedulable")
WRONG_LABELS = Refusal(Rule.NODE_SELECTOR, "node(s) didn't match the pod's node selector")
WRONG_AFFINITY = Refusal(Rule.NODE_AFFINITY, "node(s) didn't match the pod's required node affinity")
PORT_TAKEN = Refusal(
    Rule.HOST_PORTS, "node(s) didn't have free ports for the requested pod ports", resolvable=True
)

_CORDON = (Taint("node.kubernetes.io/unschedulable", "", "NoSchedule"),)


def selection_refusals(spec: Spec, node: Node) -> Iterator[Refusal]:
    if spec.node_selector and not has_labels(node.labels, spec.node_selector):
        yield WRONG_LABELS
    terms = spec.node_affinity
    if terms is not None and not any(term.matches(node.key, node.labels) for term in terms):
        yield WRONG_AFFINITY


def taint_refusals(tolerations: tuple[Toleration, ...], node: Node) -> Iterator[Refusal]:
    if node.cordoned and untolerated(_CORDON, tolerations):
        yield CORDONED
    if node.taints and (taint := untolerated(node.taints, tolerations)):
        yield Refusal(Rule.TAINTS, f"node(s) had untolerated taint {taint}")


def room_shortfalls(pod: Pod, node: Node, cluster: Cluster) -> Iterator[Shortfall]:
    occupancy = cluster.occupancy
    used = occupancy.used(node.key)
    nominees = occupancy.nominees_ahead_of(pod, node.key) if node.key in occupancy.nominees else ()
    for resource, amount in pod.spec.requests.items():
        lacking = amount + used.get(resource, 0) - node.allocatable.get(resource, 0)
        for nominee in nominees:
            lacking += _amount_of(resource, nominee)
        if lacking > 0:
            yield Shortfall(lack_of(resource), lacking, partial(_amount_of, resource))
    if pod.spec.host_ports:
        clashes = partial(_ports_clash, pod)
        if owners := sum(map(clashes, (*occupancy.residents(node.key).values(), *nominees))):
            yield Shortfall(PORT_TAKEN, owners, clashes)


def lack_of(resource: str) -> Refusal:
    message = "node(s) had too many pods" if resource == "pods" else f"node(s) had insufficient {resource}"
    return Refusal(Rule.RESOURCES, message, resolvable=True)


def _amount_of(resource: str, pod: Pod) -> int:
    return pod.requests.get(resource, 0)


def _ports_clash(pod: Pod, other: Pod) -> bool:
    return any(ours.clashes(theirs) for theirs in other.spec.host_ports for ours in pod.spec.host_ports)
