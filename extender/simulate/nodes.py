"""New nodes in a what-if. Each arrives with its daemons, devices and CSINode, as a real one does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.config import Settings
from extender.model.devices import Slice
from extender.model.kinds import CSI_NODES
from extender.model.node import HOSTNAME, NOT_READY, UNREACHABLE, Node
from extender.model.pod import Pod
from extender.model.selector import IN, NodeSelector, NodeTerm, Requirement
from extender.model.storage import CsiNode
from extender.scheduling.placement import fits, put_on
from extender.scheduling.rules.cordon import CORDON_TAINT
from extender.simulate.scheduler import Attempt

TIED_TO_THEIR_NODE = ("DaemonSet", "Node")
"""The kinds that own daemons: the pods of DaemonSets, and static pods."""
_PASSING_TAINTS = (
    *("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/"),
    *("ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler"),
    *(f"{each}-taint.cluster-autoscaler.kubernetes.io/" for each in ("ignore", "startup", "status")),
)
"""How the keys begin of taints that tell of one node's state."""


@dataclass(frozen=True)
class NodeTemplate:
    node: Node
    daemons: Sequence[Pod] = ()
    """One without a node is pending, and gets onto a new node only if it fits there."""
    csi_node: CsiNode | None = None
    slices: Sequence[Slice] = ()


def template_of(name: str, view: View, unplaced: Iterable[Attempt] = ()) -> NodeTemplate:
    """For nodes like this one. `unplaced` are the pods that a what-if has created and found no node for."""
    pending = [*((pod, None) for pod in view.pending()), *((each.pod, each.among) for each in unplaced)]
    wanting = [
        pod
        for pod, among in pending
        if pod.owner_kind == "DaemonSet" and (among == (name,) or node_of_daemon(pod) == name)
    ]
    residents = [pod for pod in view.residents(name).values() if pod.owner_kind in TIED_TO_THEIR_NODE]
    # In a rollout a DaemonSet may have two pods for a node. A new node gets only the newer.
    daemons = {
        (pod.namespace, pod.owner) if pod.owner_kind == "DaemonSet" else pod.uid: pod
        for pod in [*sorted(residents, key=lambda pod: (pod.created_at, pod.key)), *wanting]
    }
    in_order = sorted(daemons.values(), key=lambda pod: (not pod.node, -pod.spec.priority))
    own = view.devices.on_node.get(name, set()) - view.devices.spanning
    slices = [each for pool in sorted(own) for each in view.devices.pool(pool).slices]
    return NodeTemplate(as_new(view.nodes[name]), in_order, view.table(CSI_NODES).get(name), slices)


def as_new(node: Node) -> Node:
    taints = tuple(taint for taint in node.taints if not taint.key.startswith(_PASSING_TAINTS))
    return replace(node, cordoned=False, taints=taints, images=(), marks=())


def by_sort(names: Iterable[str], view: View) -> list[list[str]]:
    """Nodes are of one sort if they differ only in name. The most common sort comes first."""
    sorts: dict[object, list[str]] = {}
    for name in sorted(names):
        node = as_new(view.nodes[name])
        labels = frozenset(pair for pair in node.labels.items() if pair[0] != HOSTNAME and pair[1] != name)
        pools = map(view.devices.pool, view.devices.on_node.get(name, ()))
        devices = frozenset((each.name.driver, len(each.devices)) for each in pools)
        sorts.setdefault((labels, node.taints, frozenset(node.allocatable.items()), devices), []).append(name)
    return sorted(sorts.values(), key=len, reverse=True)


def one_of_each_sort(names: Iterable[str], view: View) -> list[str]:
    return [alike[0] for alike in by_sort(names, view)]


def is_down(node: Node) -> bool:
    return node.has_taint(UNREACHABLE) or node.has_taint(NOT_READY)


def residents_of(names: Sequence[str], view: View) -> list[Pod]:
    return [pod for name in names for pod in sorted(view.residents(name).values(), key=lambda pod: pod.key)]


def movable(names: Sequence[str], view: View) -> list[Pod]:
    return [pod for pod in residents_of(names, view) if pod.owner_kind not in TIED_TO_THEIR_NODE]


def successor_name(name: str) -> str:
    return f"(new {name})"


def add_node(template: NodeTemplate, name: str, view: Overlay, settings: Settings) -> None:
    model = template.node
    renamed = {key: name for key, value in model.labels.items() if key == HOSTNAME or value == model.key}
    view.put(replace(model, key=name, labels={**model.labels, **renamed}))
    if template.csi_node:
        view.put(replace(template.csi_node, key=name))
    for each in template.slices:
        pool = each.pool._replace(name=f"{each.pool.name}-{name}")
        devices = tuple(replace(device, pool=pool, reach=name, taints=()) for device in each.devices)
        view.put(replace(each, key=f"{each.key}-{name}", pool=pool, reaches=(name,), devices=devices))
    for daemon in template.daemons:
        spec = replace(daemon.spec, node_affinity=_only_on(name))
        pod = replace(
            daemon.with_new_claims(), key=f"{daemon.key}-{name}", uid=f"{daemon.uid}-{name}", spec=spec
        )
        if daemon.node or fits(pod, name, view, settings):
            view.put(replace(put_on(pod, name, view), ready=True, starting=False, terminating=False))


def with_cordon(node: Node, *, cordoned: bool) -> Node:
    """Also sets or clears the taint, as the node controller does. A spread constraint may honor it."""
    taints = tuple(taint for taint in node.taints if taint != CORDON_TAINT)
    return replace(node, cordoned=cordoned, taints=taints + (CORDON_TAINT,) * cordoned)


def node_of_daemon(pod: Pod) -> str:
    """Where a DaemonSet's pod runs, or is meant to."""
    terms = pod.spec.node_affinity.terms if pod.spec.node_affinity else ()
    return pod.node or next(
        (each.values[0] for term in terms for each in term.fields if each.operator is IN), ""
    )


def _only_on(name: str) -> NodeSelector:
    """The node affinity that the DaemonSet controller gives each pod."""
    return NodeSelector((NodeTerm((), (Requirement("metadata.name", IN, (name,)),)),))
