"""Both autoscalers together: the cluster's pools, and what they would not take away."""

from collections.abc import Callable, Iterator, Sequence

from extender.cluster.view import View
from extender.model.autoscaler_reports import CLUSTER_AUTOSCALER, AutoscalerEvent, RawGroups
from extender.model.karpenter import NODE_POOL
from extender.model.kinds import AUTOSCALER_EVENTS, AUTOSCALER_STATUS, NODE_POOLS, AnyKind
from extender.simulate.pools import cluster_autoscaler, karpenter
from extender.simulate.pools.pool import Blocker, Pool, group_of
from extender.util.errors import BadInput


def pools_in(view: View, read_groups: Callable[[str], RawGroups]) -> list[Pool]:
    pools = list(karpenter.pools_in(view))
    statuses = view.table(AUTOSCALER_STATUS)
    for key in sorted(statuses, key=lambda key: (not key.startswith("kube-system/"), key))[:1]:
        try:
            pools += cluster_autoscaler.pools_in(read_groups(statuses[key].text), view)
        except BadInput as error:
            pools.append(cluster_autoscaler.unseen(f"we cannot read the status in {key}: {error}"))
    return pools


def has_autoscaler(view: View) -> bool:
    """As far as we can tell."""
    return bool(view.table(NODE_POOLS) or view.table(AUTOSCALER_STATUS) or unread_pools(view))


def unread_pools(view: View) -> set[AnyKind]:
    """The kinds that we lack, and that the nodes' labels show might have pools."""
    kinds: set[AnyKind] = set()
    for node in view.nodes.values():
        if NODE_POOL in node.labels or group_of(node.labels):
            kinds.add(NODE_POOLS if NODE_POOL in node.labels else AUTOSCALER_STATUS)
    return kinds.intersection(view.unread)


def blockers(names: Sequence[str], view: View, pools: Sequence[Pool], now: float) -> Iterator[Blocker]:
    nodes, managed = [view.nodes[name] for name in names], _in_groups(pools)
    if AUTOSCALER_STATUS in view.unread:
        managed.update(node.key for node in nodes if group_of(node.labels))
    yield from karpenter.blockers([node for node in nodes if node.key not in managed], view, now)
    others = [node for node in nodes if NODE_POOL not in node.labels]
    yield from cluster_autoscaler.blockers(others, managed, view, now)


def policies(names: Sequence[str], view: View, pools: Sequence[Pool]) -> Iterator[Blocker]:
    nodes, managed = [view.nodes[name] for name in names], _in_groups(pools)
    yield from karpenter.policies(nodes, view)
    yield from cluster_autoscaler.policies([node for node in nodes if node.key in managed], view)


def last_words(view: View) -> dict[str, AutoscalerEvent]:
    """By the key of a pod or the name of a node."""
    events = sorted(view.table(AUTOSCALER_EVENTS).values(), key=lambda each: (each.at, each.key))
    return {each.subject: each for each in events}


def _in_groups(pools: Sequence[Pool]) -> set[str]:
    return {name for pool in pools if pool.autoscaler == CLUSTER_AUTOSCALER for name in pool.members}
