"""Why a pod must not be evicted, wherever it would go. And what its controller would make in its place."""

from msgspec.structs import replace

from extender.cluster.ledger import Ledger
from extender.cluster.view import View
from extender.explain.drift import demand
from extender.explain.rebalance.roster import Roster
from extender.model.kinds import OWNERS, PRIORITY_CLASSES, RUNTIME_CLASSES, AnyKind
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.model.staying import DO_NOT_DISRUPT, SAFE_TO_EVICT
from extender.scheduling.live_class import merge_tolerations, selector_conflict
from extender.scheduling.placement import unchecked
from extender.scheduling.preemption.protection import SYSTEM_CRITICAL, protections
from extender.simulate.admission.defaults import admit
from extender.simulate.admission.limit_ranges import limit_range_rejection
from extender.simulate.admission.names import affinity_rejection
from extender.simulate.nodes import is_down
from extender.simulate.pools.karpenter import is_undisruptable
from extender.simulate.revisions import successor_of
from extender.simulate.workloads.live import live_sample
from extender.simulate.world import replacement_of
from extender.util.errors import BadInput

LOWEST_PRIORITY = -(2**31)


def why_held(pod: Pod, roster: Roster, ledger: Ledger, now: float) -> str:
    """Words to put after its name. Empty if it would come back whole."""
    view = roster.view
    if pod.owner_kind not in OWNERS:
        return f"belongs to a {pod.owner_kind}" if pod.owner else "has no controller"
    if cause := _by_its_own_wish(pod, roster, now) or _for_its_controller(pod, roster):
        return cause
    if features := unchecked(pod, view):
        return f"has {', '.join(features)}, which we do not check"
    if pod.flavor:
        return "would be given a flavor anew"
    if is_down(view.nodes[pod.node]):
        return "is on a node that is not ready"
    if busy := unsettled(pod.workload, roster):
        return f"must wait, as {busy}"
    match ledger.obstacles(pod):
        case []:
            return ""
        case [only]:
            return f"is under the budget {only.budget.key}, which {demand(only)}"
    return "is under two budgets"


def unsettled(name: ObjectName, roster: Roster) -> str:
    """Why no pod of the workload may move just now."""
    for pod in sorted((p for p in roster.pods(name) if _is_in_flux(p)), key=lambda pod: pod.key):
        return f"{pod.key} is {'ending' if pod.terminating else 'not ready' if pod.node else 'pending'}"
    return ""


def replacement(pod: Pod, view: View) -> Pod:
    """Admission gives it what its RuntimeClass says now."""
    fresh = replace(replacement_of(pod, pod.spec), uid=f"{pod.uid} (moved)")
    if (live := view.table(RUNTIME_CLASSES).get(pod.spec.runtime_class)) is None:
        return fresh
    selector = {**pod.spec.node_selector, **live.node_selector}
    tolerations = merge_tolerations(pod.spec.tolerations, live.tolerations)
    return replace(fresh, spec=replace(pod.spec, node_selector=selector, tolerations=tolerations))


def _is_in_flux(pod: Pod) -> bool:
    return pod.terminating or pod.starting or pod.ready is False or not pod.node


def _by_its_own_wish(pod: Pod, roster: Roster, now: float) -> str:
    staying = pod.staying
    if pod.spec.priority >= SYSTEM_CRITICAL or pod.spec.priority_class.startswith("system-"):
        return "has a system-critical class"
    if is_undisruptable(pod, now):
        return f"has {DO_NOT_DISRUPT}"
    if staying.safe_to_evict in ("false", "on-completion"):
        return f'has {SAFE_TO_EVICT}: "{staying.safe_to_evict}"'
    if staying.safe_to_evict != "true" and (staying.local_volume or (pod.mounts and pod.mounts.ephemeral)):
        return f"would lose the data in its volume {staying.local_volume}".rstrip()
    nobody = replace(pod, spec=replace(pod.spec, priority=LOWEST_PRIORITY))
    for each in protections([pod], nobody, roster.view, roster.settings.preemption, now):
        return f"is protected by {each.reason}"
    return ""


def _for_its_controller(pod: Pod, roster: Roster) -> str:
    view, owner = roster.view, roster.view.controller_of(pod)
    if owner is None and pod.version and view.table(OWNERS[pod.owner_kind]):
        return f"belongs to {pod.owner}, which does not exist"
    siblings = sum(each.owner == pod.owner for each in roster.running(pod.workload))
    if owner and owner.replicas is not None and siblings > owner.replicas:
        return "might not be replaced, as its controller is scaling down"
    if pod.owner_kind == "StatefulSet" and successor_of(pod, view):
        return "would come back with another template"
    problem = _why_refused(pod, view)
    return problem and f"would not come back: {problem}"


def _why_refused(pod: Pod, view: View) -> str:
    """What was admitted then may not be now."""
    spec = pod.spec
    classes: dict[AnyKind, str] = {PRIORITY_CLASSES: spec.priority_class, RUNTIME_CLASSES: spec.runtime_class}
    for kind, name in classes.items():
        if name and name not in view.table(kind) and kind not in view.unread:
            return f"its {kind.name} {name} does not exist"
    if rejection := affinity_rejection(spec, view.topology.release):
        return str(rejection)
    if (live := live_sample(pod.workload, view)) is None:
        runtime = view.table(RUNTIME_CLASSES).get(spec.runtime_class)
        conflict = runtime and selector_conflict(spec.node_selector, runtime)
        return f"{conflict}, and we cannot see whether its template says so too" if conflict else ""
    try:
        made = admit(live.pods[0], view)
    except BadInput as error:
        return str(error)
    if made.node or made.spec.gates:
        return "its template names its node" if made.node else "its template has a scheduling gate"
    return str(limit_range_rejection(live.pods[0], view) or "")
