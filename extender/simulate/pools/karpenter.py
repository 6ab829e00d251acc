"""Karpenter: its NodePools as pools, and what keeps it from taking a node away."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from extender.cluster.index.counts import summed
from extender.cluster.view import View
from extender.model.autoscaler_reports import KARPENTER
from extender.model.karpenter import NODE_POOL, NodeClaim, NodePool
from extender.model.kinds import NODE_CLAIMS, NODE_POOLS
from extender.model.labels import Labels
from extender.model.migration import REGION, ZONE
from extender.model.node import INSTANCE_TYPE, Node
from extender.model.pod import Pod
from extender.model.quantity import UNIT, Amounts, as_scheduled
from extender.model.selector import IN
from extender.model.staying import DO_NOT_DISRUPT
from extender.simulate.nodes import movable, one_of_each_sort
from extender.simulate.pools.pool import NODE_COUNT, OFFERING, Blocker, NodeShape, Pool
from extender.util.text import counted

_WELL_KNOWN = {ZONE, REGION, INSTANCE_TYPE, "kubernetes.io/arch", "kubernetes.io/os"}
_WELL_KNOWN |= {"node.kubernetes.io/windows-build"}
_PROVIDERS = ("karpenter.", "topology.k8s.aws/", "eks.amazonaws.com/", "kubernetes.azure.com/")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION = re.compile(rf"(\d{{1,20}}(?:\.\d*)?|\.\d+)({'|'.join(_SECONDS)})")


def pools_in(view: View) -> Iterator[Pool]:
    """In the order in which it tries them."""
    records = sorted(view.table(NODE_POOLS).values(), key=lambda each: (each.weight, each.key), reverse=True)
    for record in records:
        nodes = [node for node in view.nodes.values() if node.labels.get(NODE_POOL) == record.key]
        claims = [
            each for each in view.table(NODE_CLAIMS).values() if each.labels.get(NODE_POOL) == record.key
        ]
        yield _pool(record, nodes, claims, view)


def _pool(record: NodePool, nodes: list[Node], claims: list[NodeClaim], view: View) -> Pool:
    members = {node.key: _charge(node.capacity or node.allocatable) for node in nodes}
    shapes = [NodeShape(view.nodes[name], members[name], name) for name in one_of_each_sort(members, view)]
    absent = [each for each in claims if each.node not in members and each.allocatable]
    for claim in absent:
        node = Node(claim.key, claim.labels, (), False, as_scheduled(claim.allocatable))
        like = min(members or view.nodes, default="")
        shapes.append(NodeShape(node, _charge(claim.capacity or claim.allocatable), like))
    # Its status counts the nodes that are on their way, and we add those ourselves.
    coming = summed([_charge(each.capacity) for each in absent if not (each.node or each.leaving)])
    present, reported = summed(list(members.values())), summed([record.used], less=coming)
    shapes = [_as_launched_now(shape, record) for shape in shapes]
    return Pool(
        name=record.key,
        autoscaler=KARPENTER,
        members=members,
        shapes=[each for each in shapes if _is_still_allowed(each.node.labels, record)],
        limits=record.limits,
        used={name: max(present.get(name, 0), reported.get(name, 0)) for name in record.limits},
        halted=record.halted,
        chooses_shape=True,
        requirements=record.requirements,
        min_values=record.min_values,
        taints=record.taints,
        may_have=_is_well_known,
    )


def _charge(capacity: Amounts) -> Amounts:
    return {**capacity, NODE_COUNT: UNIT}


def _is_well_known(key: str) -> bool:
    return key in _WELL_KNOWN or key.startswith(_PROVIDERS)


def _is_still_allowed(labels: Labels, record: NodePool) -> bool:
    """Whether the instance type is. Only a dump written by hand lacks one of Kubernetes' own labels."""
    of_the_type = (
        each for each in record.requirements if _is_well_known(each.key) and each.key not in OFFERING
    )
    return all(each.matches(labels) or each.key in _WELL_KNOWN - labels.keys() for each in of_the_type)


def _as_launched_now(shape: NodeShape, record: NodePool) -> NodeShape:
    """The pool's template may have changed since."""
    single = {r.key: r.values[0] for r in record.requirements if r.operator is IN and len(r.values) == 1}
    own = {key: value for key, value in single.items() if key == NODE_POOL or not _is_well_known(key)}
    labels = {key: value for key, value in single.items() if key in _WELL_KNOWN} | {
        **shape.node.labels,
        **own,
    }
    return shape._replace(node=replace(shape.node, labels=labels, taints=record.taints, cordoned=False))


def blockers(nodes: Sequence[Node], view: View, now: float) -> Iterator[Blocker]:
    claims = {claim.node: claim for claim in view.table(NODE_CLAIMS).values()}
    for node in nodes:
        claim, name = claims.get(node.key), node.key
        if DO_NOT_DISRUPT in node.marks or (claim and claim.kept):
            yield Blocker(KARPENTER, name, f"the node has {DO_NOT_DISRUPT}", stops_upgrades=True)
        for pod in sorted(
            filter(lambda pod: is_undisruptable(pod, now), view.residents(name).values()), key=_by_key
        ):
            for_good = not (claim and claim.has_deadline)
            unless = "" if for_good else ", which holds an upgrade up only for the terminationGracePeriod"
            yield Blocker(
                KARPENTER, name, f"a pod has {DO_NOT_DISRUPT}{unless}", pod, stops_upgrades=for_good
            )
        if claims and NODE_POOL in node.labels and not claim:
            yield Blocker(KARPENTER, name, "the node has no NodeClaim", protects=False, stops_upgrades=True)
        if record := view.table(NODE_POOLS).get(node.labels.get(NODE_POOL, "")):
            yield from _closed_budgets(record, name)


def policies(nodes: Sequence[Node], view: View) -> Iterator[Blocker]:
    """Why it would not take a node away only to save money."""
    for node in nodes:
        if (record := view.table(NODE_POOLS).get(node.labels.get(NODE_POOL, ""))) is None:
            continue
        pool = f"the pool {record.key}"
        if record.static:
            yield Blocker(KARPENTER, node.key, f"{pool} has a fixed number of replicas")
        elif not record.consolidates:
            yield Blocker(KARPENTER, node.key, f"{pool} has consolidateAfter: Never", protects=False)
        elif record.only_when_empty and movable([node.key], view):
            yield Blocker(KARPENTER, node.key, f"{pool} has consolidationPolicy: WhenEmpty", protects=False)


def paces(names: Sequence[str], at_once: int, view: View, pools: Sequence[Pool]) -> Iterator[str]:
    """The budgets that would let fewer of these nodes be upgraded at once."""
    for pool in (each for each in pools if each.autoscaler == KARPENTER):
        wanted = min(at_once, len(pool.members.keys() & names))
        for budget in view.table(NODE_POOLS)[pool.name].budgets:
            allowed = budget.nodes.rounded_up(len(pool.members))
            if 0 < allowed < wanted and "Drifted" in (budget.reasons or ("Drifted",)):
                pace = f"{counted(allowed, 'node')} at a time {budget.window}".rstrip()
                yield f"A budget of the pool {pool.name} lets Karpenter take only {pace}"


def _closed_budgets(record: NodePool, node: str) -> Iterator[Blocker]:
    for budget in (each for each in record.budgets if not each.nodes.number):
        cause = f"a budget of the pool {record.key} allows no disruption"
        cause += f" of {' or '.join(budget.reasons)} nodes" * bool(budget.reasons)
        stops = not budget.window and "Drifted" in (budget.reasons or ("Drifted",))
        yield Blocker(KARPENTER, node, f"{cause} {budget.window}".rstrip(), None, False, stops)


def is_undisruptable(pod: Pod, now: float) -> bool:
    """The annotation is "true", or a time from the pod's start, as Go writes one."""
    value = "" if pod.terminating else pod.staying.do_not_disrupt
    if not value or _DURATION.sub("", value):
        return value == "true"
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _DURATION.findall(value))
    return seconds > 0 and (pod.started_at is None or now - pod.started_at < seconds)


def _by_key(pod: Pod) -> str:
    return pod.key
