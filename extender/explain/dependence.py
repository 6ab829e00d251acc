"""Which kinds of object an answer rests on, so that a snapshot without them can be called out."""

from collections.abc import Iterable

from extender.cluster.store import Cluster
from extender.model.kinds import (
    BUDGETS,
    FLAVORS,
    NAMESPACES,
    PODS,
    PRIORITY_CLASSES,
    RUNTIME_CLASSES,
    Kind,
)
from extender.model.pod import FLAVOR, Pod
from extender.model.spec import RawSpec, Spec
from extender.model.term import Term
from extender.scheduling.preemption.plan import can_preempt
from extender.scheduling.rules.pod_affinity import reads_namespace_labels
from extender.simulate.admission import BUILT_IN_PRIORITIES
from extender.simulate.scheduler import Outcome


def to_admit(spec: RawSpec) -> set[Kind]:
    kinds = {RUNTIME_CLASSES} if spec.runtime_class_name else set()
    if spec.priority_class_name and spec.priority_class_name not in BUILT_IN_PRIORITIES:
        kinds.add(PRIORITY_CLASSES)
    return kinds


def to_place(pod: Pod, outcomes: Iterable[Outcome], cluster: Cluster) -> set[Kind]:
    spec, occupancy = pod.spec, cluster.occupancy
    indexes = (occupancy.repelling, occupancy.attracting, occupancy.preferring)
    theirs = (held.term for index in indexes for held in index.candidates(pod))
    kinds = _for_rules(spec, (*spec.preferences, *theirs))
    if FLAVOR in spec.gates:
        kinds.add(FLAVORS)
    if can_preempt(pod, cluster) and any(outcome.evicted or not outcome.node for outcome in outcomes):
        kinds |= {BUDGETS, PRIORITY_CLASSES}
    return kinds


def to_audit(cluster: Cluster) -> set[Kind]:
    specs = {pod.spec for pod in cluster.pods.values() if pod.node}
    return {PODS}.union(*(_for_rules(spec, ()) for spec in specs))


def _for_rules(spec: Spec, more_terms: Iterable[Term]) -> set[Kind]:
    kinds = {PODS, RUNTIME_CLASSES} if spec.runtime_class else {PODS}
    if any(reads_namespace_labels(t.selector) for t in (*spec.affinity, *spec.anti_affinity, *more_terms)):
        kinds.add(NAMESPACES)
    return kinds
