"""Whether a flavor agrees with a gated pod, and what it makes of the pod."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from extender.cluster.view import View
from extender.config import FlavorSettings, Settings
from extender.model.flavor import Flavor, flavor_from
from extender.model.kinds import FLAVORS
from extender.model.labels import FLAVOR, Labels
from extender.model.pod import Pod
from extender.model.selector import NodeSelector, NodeTerm
from extender.model.toleration import untolerated
from extender.scheduling.claims import PodClaims
from extender.scheduling.devices.needs import Needs, wants_devices
from extender.scheduling.flavors.groups import GroupProblem
from extender.scheduling.live_class import missing_tolerations, runtime_of
from extender.scheduling.rule import Cycle
from extender.util.steps import Steps

PODS_PER_STEP = 64


class FlavorChoice(NamedTuple):
    flavor: str | None
    passed_over: dict[str, str]
    """In order, each earlier flavor and why not; every flavor, if none was chosen."""
    released: Pod | None = None
    """The pod as the choice leaves it: narrowed to the flavor, and without our gate."""
    node: str | None = None
    """One that has room. There may be none in an autoscaled flavor, or for a pod that joins its group."""
    preempts: bool = False
    """That room is yet to be made."""
    joins: bool = False
    """Its group has the flavor already."""
    problem: GroupProblem | None = None
    """Why no flavor was looked at."""

    @property
    def reasons(self) -> str:
        listed = "; ".join(f"{name}: {reason}" for name, reason in self.passed_over.items())
        return listed or "no flavors are configured"


def awaits_flavor(pod: Pod) -> bool:
    return FLAVOR in pod.spec.gates and not pod.terminating


def was_released(pod: Pod, view: View, settings: Settings) -> bool:
    """Anyone can write the annotation, so the pod must also show what our patch leaves behind."""
    if not pod.flavor or pod.as_created or pod.spec.scheduler not in settings.scheduler_names:
        return False
    configured = next((each for each in settings.flavors if each.name == pod.flavor), None)
    if configured is None:
        return False
    flavor = look_up_flavor(configured, view)
    labels = dict(flavor.node_labels if flavor else {})
    # One label is enough, as the flavor may have been edited since.
    return not labels or not labels.items().isdisjoint(pod.spec.node_selector.items())


def look_up_flavor(configured: FlavorSettings, view: View) -> Flavor | None:
    name = configured.name
    return flavor_from(name, configured) if configured.inline else view.table(FLAVORS).get(name)


class Narrowed(NamedTuple):
    """Pods as one flavor would leave them, or else why it is ruled out whatever nodes it has."""

    pods: Sequence[Pod] = ()
    objection: str = ""
    can_grow: bool = False
    """It is autoscaled, and new nodes could take them."""
    outside_class: str = ""
    """Set if the flavor has no node that a pod's RuntimeClass now selects."""


def narrow(
    pods: Sequence[Pod], configured: FlavorSettings, view: View, settings: Settings
) -> Steps[Narrowed]:
    flavor = look_up_flavor(configured, view)
    if flavor is None:
        return Narrowed(objection="there is no ResourceFlavor of this name")
    released, can_grow, outside_class = [], configured.autoscaled, ""
    for pod in pods:
        cycle = Cycle(pod, view, settings)
        if objection := _objection(cycle, flavor):
            return Narrowed(objection=f"for {pod.name}, {objection}" if len(pods) > 1 else objection)
        can_grow = can_grow and _new_node_could_help(pod, view, flavor)
        released.append(_released(pod, flavor))
        if not cycle.runtime.conflict and runtime_of(released[-1], view, settings.runtime_classes).conflict:
            outside_class = f"none of its nodes matches the node selector of {cycle.runtime.whose}"
        if len(released) % PODS_PER_STEP == 0:
            yield
    return Narrowed(released, can_grow=can_grow, outside_class=outside_class)


def _objection(cycle: Cycle, flavor: Flavor) -> str | None:
    """What rules the flavor out, whatever nodes it has."""
    pod, runtime = cycle.pod, cycle.runtime
    if runtime.problem:
        return f"node(s) were refused: {runtime.problem}"
    for key, value in flavor.node_labels.items():
        if (wanted := runtime.node_selector.get(key, value)) != value:
            whose = runtime.whose
            return f"its label {key}={value} conflicts with {key}={wanted} in the node selector of {whose}"
    for affinity, whose in (
        (pod.spec.node_affinity, "the pod's required node affinity"),
        (cycle.profile.added_affinity, "the scheduler's addedAffinity"),
    ):
        if affinity and not any(_agrees(term, flavor.node_labels) for term in affinity.terms):
            return f"its labels do not match {whose}"
    if taint := untolerated(flavor.taints, runtime.tolerations + flavor.tolerations):
        return f"its taint {taint} is not tolerated"
    return None


def _new_node_could_help(pod: Pod, view: View, flavor: Flavor) -> bool:
    """Not while a claim is unusable, nor if a volume or a device is out of the flavor's reach."""
    claims, labels = PodClaims(pod, view), flavor.node_labels
    if wants_devices(pod, view):
        needs = Needs(pod, view)
        if needs.problems or any(
            isinstance(reach, str) for each in needs.allocated for reach in each.reaches
        ):
            return False
    return not claims.problems and all(
        any(_may_reach(each, labels) for each in (reach.affinity, reach.migrated or reach.affinity))
        and all(labels[key] in values for key, values in reach.zones if key in labels)
        for reach in {volume.reach for _, volume in claims.bound}
    )


def _may_reach(affinity: NodeSelector | None, labels: Labels) -> bool:
    return affinity is None or any(_agrees(term, labels) for term in affinity.terms)


def _agrees(term: NodeTerm, labels: Labels) -> bool:
    """On the flavor's own keys only: its nodes may carry any others. An empty term matches no node."""
    relevant = (requirement for requirement in term.expressions if requirement.key in labels)
    return term.can_match and all(each.matches(labels) for each in relevant)


def _released(pod: Pod, flavor: Flavor) -> Pod:
    spec = pod.spec
    narrowed = replace(
        spec,
        node_selector={**spec.node_selector, **flavor.node_labels},
        # Last, so that the pod's own tolerationSeconds still decide: the first match does.
        tolerations=spec.tolerations + missing_tolerations(spec.tolerations, flavor.tolerations),
        gates=tuple(gate for gate in spec.gates if gate != FLAVOR),
    )
    return replace(pod, spec=narrowed, annotations={**pod.annotations, FLAVOR: flavor.key}, as_created=False)
