"""Which flavor a gated pod gets: the first that agrees with it and has room."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from extender.cluster.view import View
from extender.config import FlavorSettings, Settings
from extender.model.flavor import Flavor, flavor_from
from extender.model.kinds import FLAVORS
from extender.model.labels import Labels
from extender.model.pod import FLAVOR, Pod
from extender.model.selector import NodeTerm
from extender.model.toleration import untolerated
from extender.scheduling.choice import SMALLEST_SAMPLE, NodeChooser
from extender.scheduling.claims import PodClaims
from extender.scheduling.live_class import missing_tolerations
from extender.scheduling.rule import Cycle
from extender.util.steps import Steps


def nodes_to_score(view: View) -> int:
    """Only the flavor is binding. The node is a guess, and on a big cluster a few more make it no better."""
    return 4 if len(view.nodes) <= SMALLEST_SAMPLE else 1


class FlavorChoice(NamedTuple):
    flavor: str | None
    passed_over: dict[str, str]
    """In order, each earlier flavor and why not; every flavor, if none was chosen."""
    released: Pod | None = None
    """The pod as the choice leaves it: narrowed to the flavor, and without our gate."""
    node: str | None = None
    """One that has room. An autoscaled flavor may have none."""
    topology_keys: Collection[str] = ()

    @property
    def reasons(self) -> str:
        listed = "; ".join(f"{name}: {reason}" for name, reason in self.passed_over.items())
        return listed or "no flavors are configured"


def awaits_flavor(pod: Pod) -> bool:
    return FLAVOR in pod.spec.gates and not pod.terminating


def was_released(pod: Pod) -> bool:
    """It has its flavor and no node yet, so it counts against room."""
    return FLAVOR in pod.annotations and not (pod.node or pod.terminating or FLAVOR in pod.spec.gates)


def choose_flavor(
    pod: Pod, view: View, settings: Settings, flavors: Sequence[FlavorSettings], chooser: NodeChooser
) -> Steps[FlavorChoice]:
    passed_over: dict[str, str] = {}
    for configured in flavors:
        name = configured.name
        flavor = flavor_from(name, configured) if configured.inline else view.table(FLAVORS).get(name)
        if flavor is None:
            passed_over[name] = "there is no ResourceFlavor of this name"
        elif objection := _objection(Cycle(pod, view, settings), flavor):
            passed_over[name] = objection
        else:
            released = _released(pod, flavor)
            found = yield from chooser.choose(released, sample=nodes_to_score(view))
            if found.node or (configured.autoscaled and _new_node_could_help(pod, view, flavor)):
                return FlavorChoice(name, passed_over, released, found.node, found.topology_keys)
            passed_over[name] = found.reason
    return FlavorChoice(None, passed_over)


def _objection(cycle: Cycle, flavor: Flavor) -> str | None:
    """What rules the flavor out, whatever nodes it has."""
    pod, runtime = cycle.pod, cycle.runtime
    if runtime.problem:
        return f"node(s) were refused: {runtime.problem}"
    for key, value in flavor.node_labels.items():
        if (wanted := runtime.node_selector.get(key, value)) != value:
            whose = f"the pod and its RuntimeClass {runtime.name}" if runtime.name else "the pod"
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
    """Not while a claim is unusable, nor if a volume is out of the flavor's reach."""
    claims, labels = PodClaims(pod, view), flavor.node_labels
    return not claims.problems and all(
        (reach.affinity is None or any(_agrees(term, labels) for term in reach.affinity.terms))
        and all(labels[key] in values for key, values in reach.zones if key in labels)
        for reach in {volume.reach for _, volume in claims.bound}
    )


def _agrees(term: NodeTerm, labels: Labels) -> bool:
    """On the flavor's own keys only: its nodes may carry any others. An empty term matches no node."""
    relevant = (requirement for requirement in term.expressions if requirement.key in labels)
    return bool(term.expressions or term.fields) and all(each.holds(labels) for each in relevant)


def _released(pod: Pod, flavor: Flavor) -> Pod:
    spec = pod.spec
    narrowed = replace(
        spec,
        node_selector={**spec.node_selector, **flavor.node_labels},
        # Last, so that the pod's own tolerationSeconds still decide: the first match does.
        tolerations=spec.tolerations + missing_tolerations(spec.tolerations, flavor.tolerations),
        gates=tuple(gate for gate in spec.gates if gate != FLAVOR),
    )
    return replace(pod, spec=narrowed, annotations={**pod.annotations, FLAVOR: flavor.key})
