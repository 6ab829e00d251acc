"""Cluster Autoscaler, with its default flags: its groups as pools, and what keeps it from removing a node."""

import re
from collections.abc import Iterator, Sequence

from extender.cluster.view import View
from extender.model.autoscaler_reports import CLUSTER_AUTOSCALER, RawGroups, RawNodeGroup
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.quantity import UNIT
from extender.model.staying import SAFE_TO_EVICT, SAFE_VOLUMES, SCALE_DOWN_DISABLED
from extender.simulate.nodes import as_new, is_down, movable, one_of_each_sort
from extender.simulate.pools.pool import NODE_COUNT, Blocker, NodeShape, Pool, group_of, place_of

LOWEST_PRIORITY = -10
MOST_SHAPES = 32
BUSY_SHARE = 0.5
SYSTEM_POD_SECONDS = 3600
_ONE_NODE = {NODE_COUNT: UNIT}
_REPLICATED = ("ReplicaSet", "ReplicationController", "Job", "StatefulSet")
_GPU = "nvidia.com/gpu"
_NAMING = ("-grp", "-vmss")
"""The groups of GKE and AKS, whose nodes are named after them."""


def pools_in(status: RawGroups, view: View) -> Iterator[Pool]:
    groups = sorted(status.node_groups or (), key=lambda group: group.name)
    if not groups:
        yield unseen("its status lists no group yet")
    found = _members(groups, view)
    for group in groups:
        members, health = found[group.name], group.health
        working = [name for name in members if not is_down(view.nodes[name])] or members
        models = one_of_each_sort(working, view)[:MOST_SHAPES]
        total = health.node_counts.registered.total
        size = len(members) if total is None else total
        rivals = (found[other.name] for other in groups if other is not group)
        is_shared = any(not set(members).isdisjoint(others) for others in rivals)
        yield Pool(
            name=group_of(view.nodes[members[0]].labels) if members and not is_shared else _short(group),
            autoscaler=CLUSTER_AUTOSCALER,
            members=dict.fromkeys(members, _ONE_NODE),
            shapes=[NodeShape(as_new(view.nodes[name]), _ONE_NODE, name) for name in models],
            limits={NODE_COUNT: health.max_size * UNIT},
            # Nodes that it has asked for and that have yet to come are ours to add.
            used={NODE_COUNT: (size or (health.cloud_provider_target if members else 0)) * UNIT},
            halted=_why_halted(group, status),
            doubt="its name does not show which of the nodes are its own" * is_shared,
            fewest=health.min_size,
            lowest_priority=LOWEST_PRIORITY,
            stops_when_unready=True,
            may_have=None if members else lambda _: True,
        )


def unseen(doubt: str) -> Pool:
    """Stands in for all the groups, when we cannot see them."""
    return Pool(
        name="(all)",
        autoscaler=CLUSTER_AUTOSCALER,
        members={},
        shapes=(),
        limits={},
        used={},
        doubt=doubt,
        lowest_priority=LOWEST_PRIORITY,
        may_have=lambda _: True,
    )


def _why_halted(group: RawNodeGroup, status: RawGroups) -> str:
    if "Unhealthy" in (status.cluster_wide.health.status, group.health.status):
        return f"its status calls {'it' if group.health.status == 'Unhealthy' else 'the cluster'} unhealthy"
    if group.scale_up.status == "Backoff":
        code = group.scale_up.backoff_info.error_code
        return "it backs off, as its last try to grow failed" + f" ({code})" * bool(code)
    return ""


def _short(group: RawNodeGroup) -> str:
    return group.name.rpartition("/")[2]


def _members(groups: Sequence[RawNodeGroup], view: View) -> dict[str, list[str]]:
    """By group. The status lists none, so this goes by the names that the clouds make up."""
    found: dict[str, list[str]] = {group.name: [] for group in groups}
    filled = [group for group in groups if group.health.node_counts.registered.total != 0]
    prefixes = {
        _short(group).removesuffix("grp"): group for group in filled if _short(group).endswith(_NAMING)
    }
    labelled: dict[str, list[Node]] = {}
    for name, node in sorted(view.nodes.items()):
        if label := group_of(node.labels):
            if own := next((group for prefix, group in prefixes.items() if name.startswith(prefix)), None):
                found[own.name].append(name)
            else:
                labelled.setdefault(label, []).append(node)
    for group in (each for each in filled if not found[each.name]):
        inside = [
            each for each in labelled if re.search(rf"(^|[-.]){re.escape(each)}($|[-.])", _short(group))
        ]
        zone = re.search(r"/zones/([^/]+)/", group.name)
        # The name of an eksctl or GKE group has the cluster's before it.
        label = max(inside, key=lambda each: (_short(group).rindex(each) + len(each), len(each)), default="")
        nodes = labelled.get(label, ())
        found[group.name] = [node.key for node in nodes if not zone or place_of(node.labels).zone == zone[1]]
    return found


def blockers(nodes: Sequence[Node], managed: set[str], view: View, now: float) -> Iterator[Blocker]:
    """On a node that is not known to be `managed`, only its own annotations count."""
    for node in nodes:
        if SCALE_DOWN_DISABLED in node.marks:
            yield Blocker(CLUSTER_AUTOSCALER, node.key, f"the node has {SCALE_DOWN_DISABLED}")
        for pod in movable([node.key], view):
            if cause := _why_kept(pod, view, now, is_managed=node.key in managed):
                yield Blocker(CLUSTER_AUTOSCALER, node.key, cause, pod)


def policies(nodes: Sequence[Node], view: View) -> Iterator[Blocker]:
    """Why it would not look at one of its nodes at all."""
    for node in nodes:
        used, room = view.used(node.key), node.allocatable
        for name in [_GPU] if room.get(_GPU) else ["cpu", "memory"]:
            if used.get(name, 0) >= BUSY_SHARE * room.get(name, 0) > 0:
                cause = f"{BUSY_SHARE:.0%} or more of its {name} is requested"
                yield Blocker(CLUSTER_AUTOSCALER, node.key, cause, protects=False)
                break


def _why_kept(pod: Pod, view: View, now: float, *, is_managed: bool) -> str:
    safe = pod.staying.safe_to_evict
    if safe == "true" or pod.terminating or pod.spec.priority < LOWEST_PRIORITY:
        return ""
    if safe in ("false", "on-completion"):
        return f'a pod has {SAFE_TO_EVICT}: "{safe}"'
    if not is_managed:
        return ""
    if pod.owner_kind not in _REPLICATED:
        return "a pod has no ReplicaSet, StatefulSet or Job"
    is_young = not pod.created_at or now - pod.created_at <= SYSTEM_POD_SECONDS
    if pod.namespace == "kube-system" and is_young and not view.budgets_of(pod):
        return "a pod in kube-system has no disruption budget, and is not an hour old"
    if pod.staying.local_volume:
        return f"a pod has local storage, and {SAFE_VOLUMES} does not list {pod.staying.local_volume}"
    return ""
