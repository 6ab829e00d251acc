"""Places and removes pods on an overlay, as the scheduler and the flavor controller would."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import count
from math import inf
from random import Random

from msgspec.structs import replace

from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.config import Settings
from extender.model.node import UNREACHABLE
from extender.model.pod import Pod
from extender.scheduling.choice import NodeChooser
from extender.scheduling.diagnosis import diagnose
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor
from extender.scheduling.flavors.planner import FlavorPlanner
from extender.scheduling.flavors.releases import FlavorDecision
from extender.scheduling.placement import Placement, may_abort, put_on
from extender.scheduling.preemption.plan import Plan, can_preempt, plan_preemption
from extender.simulate.admission.rejection import Rejection
from extender.simulate.disks import DiskInUse, used_away_from
from extender.util.steps import result_of


@dataclass(eq=False)
class Attempt:
    """One try to create and schedule a pod, and what came of it."""

    pod: Pod
    node: str | None
    plan: Plan | None = None
    """The preemption that was considered, if the pod fitted on no node."""
    flavor: FlavorChoice | None = None
    """Set if the pod awaits a flavor. If one was chosen, `pod` is narrowed to it."""
    among: tuple[str, ...] | None = None
    """The one node of a DaemonSet's pod."""
    choices: int = 0
    """How many of the nodes that fit were found."""
    rejection: Rejection | None = None
    disk_in_use: DiskInUse | None = None
    """Set for as long as a disk that another node has keeps the placed pod from starting."""
    node_down: bool = False
    """It tolerates an unreachable node, and was placed there."""
    placed: Pod | None = None
    """The pod on its node, with what it takes there."""

    @property
    def evicted(self) -> tuple[Pod, ...]:
        return tuple(best.victims) if self.plan and (best := self.plan.best) else ()

    @property
    def lacks_a_node(self) -> bool:
        """It fits on none, and is free to go to a new one."""
        is_gated = self.flavor is not None and not self.flavor.flavor
        return not (
            self.node
            or self.rejection
            or is_gated
            or self.among
            or self.pod.node
            or self.pod.owner_kind == "DaemonSet"
        )

    @property
    def runs(self) -> bool:
        return bool(self.node) and self.disk_in_use is None and not self.node_down


AttemptListener = Callable[[Attempt, View], None]
"""Gets each attempt, with the cluster as it was just before."""


class Simulation:
    """The base must not change while this is in use."""

    def __init__(
        self,
        base: View,
        settings: Settings,
        now: float,
        listener: AttemptListener | None = None,
        *,
        rng: Random | None = None,
        sample: int = 0,
    ) -> None:
        """`sample`: how many fitting nodes to score for each pod. Zero is as many as the scheduler does."""
        self._base = base
        self.view = Overlay(base)
        self._settings = settings
        self._now = now
        self._starts = count(now + 1)
        self._listener = listener
        self._rng = rng
        self._sample = sample
        self._chooser = NodeChooser(self.view, settings, rng, warms_up=False)
        self._flavors: FlavorPlanner | None = None
        self._served = list(settings.scheduler_names)
        self._released: dict[str, FlavorChoice] = {}
        self._failures: dict[object, Plan | None] = {}
        self._failures_as_of = -1

    def remove(self, pod: Pod) -> None:
        self._released.pop(pod.uid, None)
        self.view.remove(pod)

    def place(
        self,
        pod: Pod,
        among: tuple[str, ...] | None = None,
        *,
        disks: Collection[DiskInUse] = (),
        preempting: bool = True,
    ) -> Attempt:
        """Put the pod on the best node that it fits, or else preempt. If neither works, it is left out.

        We assume the worst: if the pod fits on a node that does not have these `disks`, it goes there.
        """
        flavor = (
            self._flavor_for(pod) if awaits_flavor(pod) and self._settings.flavors and not pod.node else None
        )
        pod = flavor.released if flavor and flavor.released else pod
        attempt = Attempt(pod, None, flavor=flavor, among=among)
        if pod.node:
            attempt.node = pod.node if self._kubelet_admits(pod) else None
        elif flavor is None or flavor.released:  # one that stays gated evicts nobody
            self._schedule(attempt, {disk.user.node for disk in disks}, preempting=preempting)
        if attempt.node:
            # Among equals, preemption takes the pods that started last.
            attempt.placed = replace(put_on(pod, attempt.node, self.view), started_at=next(self._starts))
            attempt.disk_in_use = used_away_from(attempt.node, disks)
            attempt.node_down = self.view.nodes[attempt.node].has_taint(UNREACHABLE)
        self.announce(attempt)
        for victim in attempt.evicted:
            self.view.remove(victim)
        if attempt.node:
            self.show(attempt)
        elif flavor and not pod.membership:  # a member still counts for its group
            self.remove(pod)
        return attempt

    def show(self, placed: Attempt) -> None:
        """Count the pod on its node, as ready if it can start."""
        self.view.add(replace(placed.placed or placed.pod, ready=placed.runs, starting=not placed.runs))

    def announce(self, attempt: Attempt) -> None:
        if self._listener:
            self._listener(attempt, self.view)

    def gate(self, pod: Pod) -> None:
        """Show a pod to the flavor controller. A group's members must all be shown before one is placed."""
        if pod.spec.scheduler not in self._served:
            self._served.append(pod.spec.scheduler)
        exists = self._base.current(pod.key, pod.uid) is not None
        self.view.add(pod if exists else replace(pod, created_at=inf))  # it would be the newest

    def _flavor_for(self, pod: Pod) -> FlavorChoice:
        """The pods ahead of it in the controller's queue get theirs first."""
        if pod.uid in self._released:
            return self._released[pod.uid]
        self.gate(pod)
        return next(choice for decided, choice in self.flavor_decisions() if decided.uid == pod.uid)

    def flavor_decisions(self) -> Iterator[FlavorDecision]:
        """What the flavor controller decides, in its order. A released pod is updated in the view."""
        if self._flavors is None:
            self._flavors = FlavorPlanner(self.view, replace(self._settings, scheduler_names=self._served))
        if self._flavors.rounds.outdated:
            self._flavors.rounds.call()
        for decision in filter(None, self._flavors.plan(self._now)):
            if released := decision.choice.released:
                self._released[released.uid] = decision.choice
                self.view.add(released)
            yield decision

    def _schedule(self, attempt: Attempt, avoiding: Collection[str], *, preempting: bool) -> None:
        pod, among, nodes = attempt.pod, attempt.among, self.view.nodes
        if self._failures_as_of != self.view.revision:
            self._failures, self._failures_as_of = {}, self.view.revision
        # Replicas that wait behind one that is stuck get the same answer.
        question = (pod.likeness, among, preempting, pod.nominated_node and pod.uid)
        if question in self._failures:
            attempt.plan = self._failures[question]
            return
        if among is None and self._is_aborted(pod):
            self._failures[question] = None
            return
        pools = [[name for name in among or nodes if name not in avoiding], among] if avoiding else [among]
        for pool in pools:
            found = result_of(self._chooser.choose(pod, pool, sample=self._sample))
            if found.node:
                attempt.node, attempt.choices = found.node, found.choices
                return
        if preempting:
            names = sorted(among or nodes) if can_preempt(pod, self.view) else []
            if self._rng:
                self._rng.shuffle(names)
            attempt.plan = result_of(plan_preemption(pod, self.view, self._settings, self._now, names))
        if attempt.plan and (best := attempt.plan.best):
            attempt.node = best.node
        else:
            self._failures[question] = attempt.plan

    def _is_aborted(self, pod: Pod) -> bool:
        diagnosis = diagnose(pod, self.view, self._settings, self._chooser.verdicts)
        return may_abort(pod, self.view) and result_of(diagnosis).aborted is not None

    def _kubelet_admits(self, pod: Pod) -> bool:
        node = self.view.nodes.get(pod.node)
        rules = Placement.of(pod, self.view, self._settings).rules
        return node is not None and not any(any(rule.kubelet_reasons(node)) for rule in rules)
