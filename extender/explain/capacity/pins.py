"""Why a node cannot be drained, or should not go, whatever becomes of the others."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from extender.cluster.ledger import RecountingLedger
from extender.explain.drift import demand
from extender.model.pod import Pod
from extender.scheduling.placement import Placement, unchecked
from extender.scheduling.rules import devices
from extender.scheduling.rules.cordon import tolerates_cordon
from extender.simulate.controllers.jobs import Jobs
from extender.simulate.nodes import is_down
from extender.simulate.world import StartingPoint

CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
FIRST_TRIED = 16


class Pin(NamedTuple):
    cause: str
    """If there is a pod, these are words to put after its name."""
    pod: Pod | None = None
    is_sure: bool = False
    """No drain that includes the node goes through."""


class Pins:
    def __init__(self, start: StartingPoint) -> None:
        self._start, self._view = start, start.view
        self._ledger = RecountingLedger(start.view, start.view)
        self._found: dict[object, Pin | None] = {}
        self._homes: dict[object, list[str]] = {}
        """By what pods ask of a node, a few nodes that have it."""

    def of(self, name: str, pods: Sequence[Pod]) -> Iterator[Pin]:
        node = self._view.nodes[name]
        if any(label in node.labels for label in CONTROL_PLANE):
            yield Pin("it is part of the control plane")
        if nominees := self._view.nominees().get(name):
            yield Pin("is nominated to it", min(nominees, key=lambda pod: pod.key))
        if is_down(node) and pods:
            yield Pin("it is not ready, so its pods may never end")
        for pod in sorted(pods, key=lambda pod: pod.key):
            if pin := self._of_pod(pod):
                yield pin._replace(pod=pod)

    def _of_pod(self, pod: Pod) -> Pin | None:
        question = pod.likeness, pod.ready, pod.starting
        if question not in self._found:
            self._found[question] = self._of_replicas(pod)
        if self._found[question] or not (pod.mounts or pod.spec.node_selector or pod.spec.node_affinity):
            return self._found[question]
        return self._of_its_place(pod)

    def _of_replicas(self, pod: Pod) -> Pin | None:
        if not pod.owner:
            return Pin("has no controller to replace it", is_sure=True)
        if len(standings := self._ledger.obstacles(pod)) > 1:
            return Pin("is under more than one disruption budget", is_sure=True)
        if standings:
            budget = standings[0]
            return Pin(
                f"is under the budget {budget.budget.key}, which {demand(budget)}",
                is_sure=budget.never_allows,
            )
        if pod.owner_kind == "Job":
            jobs = Jobs(self._view)
            if not jobs.survives_loss_of(pod):
                return Pin(f"would fail its Job: {jobs.failed[pod.workload.key].cause}", is_sure=True)
            if jobs.doubts:
                return Pin(f"might fail its Job: {jobs.doubts[pod.workload.key]}")
        if tolerates_cordon(pod):
            return Pin("tolerates the cordon, and so may come back")
        if features := unchecked(pod, self._view):
            return Pin(f"has {', '.join(features)}, which we do not check")
        return None

    def _of_its_place(self, pod: Pod) -> Pin | None:
        """Whether no other node could take it, even if that were empty."""
        homes = self._homes.setdefault((pod.spec, pod.claims), [])
        if any(name != pod.node for name in homes) or (pod.mounts and pod.mounts.ephemeral):
            return None
        everything = Placement.of(pod, self._view, self._start.settings)
        fixed = everything.split(lambda rule: not (rule.topology_keys or isinstance(rule, devices.Devices)))[
            0
        ]
        others = [name for name in self._view.nodes if name != pod.node]
        for names in (others[:FIRST_TRIED], others[FIRST_TRIED:]):
            refused = fixed.unresolvable(names)
            if found := list(islice((name for name in names if name not in refused), 2)):
                homes += found
                return None
        closest = (
            rule
            for rule in reversed(fixed.rules)
            for name in others[:1]
            if rule.refusal(self._view.nodes[name])
        )
        reason = next(
            (each.summary for rule in closest for each in rule.reasons(self._view.nodes[others[0]])), ""
        )
        return Pin("can run on no other node" + f": {reason}" * bool(reason))
