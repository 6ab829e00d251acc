"""Places and removes pods on an overlay, as the scheduler and the flavor controller would."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from msgspec.structs import replace

from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.scheduling.choice import NodeChooser
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor
from extender.scheduling.flavors.planner import FlavorPlanner
from extender.scheduling.placement import Placement
from extender.scheduling.preemption.plan import Plan, plan_preemption
from extender.util.steps import result_of


@dataclass(frozen=True, eq=False)
class Outcome:
    pod: Pod
    node: str | None
    plan: Plan | None = None
    """For a pod that the scheduler found no node for."""
    flavor: FlavorChoice | None = None
    """For a pod that awaits one. If one was chosen, `pod` is narrowed to it."""

    @property
    def evicted(self) -> tuple[Pod, ...]:
        return tuple(best.victims) if self.plan and (best := self.plan.best) else ()


Witness = Callable[[Outcome, View], None]
"""Sees each outcome together with the cluster as it was just before."""


class Simulation:
    """The base must not change while this is in use."""

    def __init__(self, base: View, settings: Settings, now: float, witness: Witness | None = None) -> None:
        self._base = base
        self.view = Overlay(base)
        self._settings = settings
        self._now = now
        self._witness = witness
        self._chooser = NodeChooser(self.view, settings)
        self._flavors: FlavorPlanner | None = None
        self._last_failure: tuple[object, Outcome] | None = None

    def remove(self, pod: Pod) -> None:
        self.view.remove(pod)

    def place(self, pod: Pod) -> Outcome:
        """On the best node that it fits, or else by evicting. If neither, the pod is left out."""
        flavor = (
            self._flavor_for(pod) if awaits_flavor(pod) and self._settings.flavors and not pod.node else None
        )
        if flavor and flavor.released is None:
            outcome = Outcome(pod, None, flavor=flavor)  # it stays gated, so it evicts nobody
        else:
            pod = flavor.released if flavor and flavor.released else pod
            outcome = Outcome(pod, *self._schedule(pod), flavor)
        if self._witness:
            self._witness(outcome, self.view)
        for victim in outcome.evicted:
            self.view.remove(victim)
        if outcome.node:
            self.view.add(pod.on(outcome.node))
        elif flavor:
            self.view.remove(pod)
        return outcome

    def _flavor_for(self, pod: Pod) -> FlavorChoice:
        """The pods ahead of it in the controller's queue get theirs first."""
        if self._flavors is None:
            served = [*self._settings.scheduler_names, pod.spec.scheduler]
            self._flavors = FlavorPlanner(self.view, replace(self._settings, scheduler_names=served))
        exists = self._base.current(pod.key, pod.uid) is not None
        self.view.add(pod if exists else replace(pod, created_at=inf))  # it would be the newest
        if self._flavors.outdated:
            self._flavors.reconsider()
        return next(each.choice for each in self._flavors.plan() if each and each.pod.uid == pod.uid)

    def _schedule(self, pod: Pod) -> tuple[str | None, Plan | None]:
        if pod.node:
            return (pod.node if self._kubelet_admits(pod) else None), None
        # Replicas that wait behind one that is stuck get the same answer.
        question = (pod.likeness, self.view.revision)
        if self._last_failure and self._last_failure[0] == question:
            return None, self._last_failure[1].plan
        if node := result_of(self._chooser.choose(pod)).node:
            return node, None
        plan = result_of(plan_preemption(pod, self.view, self._settings, self._now, sorted(self.view.nodes)))
        if best := plan.best:
            return best.node, plan
        self._last_failure = question, Outcome(pod, None, plan)
        return None, plan

    def _kubelet_admits(self, pod: Pod) -> bool:
        node = self.view.nodes.get(pod.node)
        rules = Placement.of(pod, self.view, self._settings).rules
        return node is not None and not any(any(rule.kubelet_reasons(node)) for rule in rules)
