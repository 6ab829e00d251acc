"""Which kinds of object an answer rests on, so that we can warn if a snapshot lacks them."""

from collections.abc import Iterable

from extender.cluster.view import View
from extender.model.kinds import (
    AUTOSCALERS,
    DEPLOYMENTS,
    FLAVORS,
    LIMIT_RANGES,
    PODS,
    PRIORITY_CLASSES,
    QUOTAS,
    RUNTIME_CLASSES,
    AnyKind,
)
from extender.model.labels import FLAVOR
from extender.model.pod import Pod
from extender.model.spec import RawSpec
from extender.scheduling.preemption import plan
from extender.scheduling.registry import RULES, SCORES
from extender.scheduling.rule import Audited
from extender.simulate.admission.defaults import BUILT_IN_PRIORITIES
from extender.simulate.scenarios import Result
from extender.simulate.scheduler import Attempt
from extender.simulate.workloads.workload import JOB_KINDS, Workload


def to_admit(spec: RawSpec) -> set[AnyKind]:
    kinds: set[AnyKind] = {RUNTIME_CLASSES} if spec.runtime_class_name else set()
    if spec.priority_class_name and spec.priority_class_name not in BUILT_IN_PRIORITIES:
        kinds.add(PRIORITY_CLASSES)
    return kinds


def to_create(workload: Workload) -> set[AnyKind]:
    if workload.stored:
        return set()
    unset = workload.source and workload.source.spec.replicas is None
    keeps_count = unset and workload.kind not in ("DaemonSet", *JOB_KINDS)
    return {LIMIT_RANGES, QUOTAS, *((DEPLOYMENTS, AUTOSCALERS) if keeps_count else ())}


def to_place(pod: Pod, outcomes: Iterable[Attempt], view: View) -> set[AnyKind]:
    readers = [*(rule.reads for rule in RULES), *(score.reads for score in SCORES if score.reads)]
    kinds: set[AnyKind] = {PODS, *(kind for reads in readers for kind in reads(pod, view))}
    if FLAVOR in pod.spec.gates:
        kinds.add(FLAVORS)
    if plan.can_preempt(pod, view) and any(outcome.evicted or not outcome.node for outcome in outcomes):
        kinds.update(plan.READS)
    return kinds


def to_play(result: Result, view: View) -> set[AnyKind]:
    alike: dict[object, list[Attempt]] = {}
    for outcome in result.world.outcomes.values():
        alike.setdefault(outcome.pod.likeness, []).append(outcome)
    return {PODS}.union(*(to_place(outcomes[0].pod, outcomes, view) for outcomes in alike.values()))


def to_audit(view: View) -> set[AnyKind]:
    unlike = {(pod.spec, id(pod.annotations)): pod for pod in view.table(PODS).values() if pod.node}.values()
    audited = [rule for rule in RULES if rule.audited is not Audited.NEVER]
    return {PODS, *(kind for pod in unlike for rule in audited for kind in rule.reads(pod, view))}
