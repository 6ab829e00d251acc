"""Finds room in a flavor, for one pod or for several at once, and assumes them in it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace as changed
from typing import NamedTuple

from msgspec.structs import replace

from extender.cluster.debits import Debit
from extender.cluster.index.node_sets import NodeFilter
from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.scheduling.choice import SMALLEST_SAMPLE, Found, NodeChooser
from extender.scheduling.flavors.assumed import AssumedPods
from extender.scheduling.placement import Placement
from extender.scheduling.preemption.plan import Plan, can_preempt, plan_preemption
from extender.util.steps import Steps, result_of

MAX_ARRANGEMENTS = 16
"""How many ways to place a group are tried in one flavor. The best packing is too costly to find."""


class _Arrangement(NamedTuple):
    order: tuple[Pod, ...]
    first_avoids: frozenset[str] = frozenset()
    """Nodes that the first pod to be placed does not take."""


class Room:
    """Its pods are as they are once released. Victims stay where they are, so nobody counts on them twice."""

    def __init__(self, base: View, settings: Settings) -> None:
        self._settings = settings
        self._strict = replace(settings, preemption=replace(settings.preemption, disruption_budgets="strict"))
        self._preempting = {each.name for each in settings.flavors if each.room_by_preemption}
        self.assumed = AssumedPods(base)
        self.view = self.assumed.view
        self.chooser = NodeChooser(self.view, settings)
        self.now = 0.0
        self.debits: dict[str, Sequence[Debit]] = {}
        """By the UID of each assumed pod that counts on preemption, what its victims cost budgets."""
        self.trial: dict[str, Pod] = {}
        """By UID, the pods that are assumed only to see whether they fit."""

    def forget(self, uid: str) -> Pod | None:
        self.debits.pop(uid, None)
        self.trial.pop(uid, None)
        return self.assumed.forget(uid)

    def end_trial(self) -> None:
        for uid in list(self.trial):
            self.forget(uid)

    def displaced(self) -> Iterator[Pod | None]:
        """Checks one assumed pod a step, and yields it if it has lost its room."""
        for pod in self.assumed.in_doubt():
            if pod is None:
                yield None
            elif Placement.of(pod, self.view, self._settings).feasible([pod.node]):
                self.debits.pop(pod.uid, None)
                self.assumed.take_again(pod)
                yield None
            elif self._may_preempt(pod) and (plan := result_of(self._evictions(pod, [pod.node]))).best:
                self.debits[pod.uid] = plan.debits
                yield None
            else:
                yield pod

    def try_together(self, pods: Sequence[Pod]) -> Steps[str]:
        """Begins a trial with all the pods assumed, in an order that fits. If there is none, says why."""
        untried, reason = deque([_Arrangement(tuple(pods))]), ""
        seen = set(untried)
        for _ in range(MAX_ARRANGEMENTS):
            self.end_trial()
            arrangement = untried.popleft()
            stuck, why = yield from self._arrange(arrangement)
            if stuck is None:
                return ""
            reason = reason or (f"only part of the group fits: {why}" if self.trial else why)
            if self.trial:
                untried += [each for each in self._alternatives(arrangement, stuck) if each not in seen]
                seen.update(untried)
            if not untried:
                break
        self.end_trial()
        return reason

    def _arrange(self, arrangement: _Arrangement) -> Steps[tuple[Pod | None, str]]:
        """Returns a pod that is left over. One that may need the others to come first goes to the back."""
        waiting, failures, reason = deque(arrangement.order), 0, ""
        while failures < len(waiting):
            pod, among = waiting[0], None
            if arrangement.first_avoids and not self.trial:
                among = [name for name in self._pool(pod) if name not in arrangement.first_avoids]
            found = yield from self._try(pod, among)
            if found.node:
                waiting.popleft()
                failures = 0
            elif pod.spec.affinity or pod.spec.spread:
                reason, failures = reason if failures else found.reason, failures + 1
                waiting.rotate(-1)
            else:
                return pod, found.reason
            if waiting:
                yield
        return next(iter(waiting), None), reason

    def _alternatives(self, failed: _Arrangement, stuck: Pod) -> Iterator[_Arrangement]:
        first, needs = self.assumed.pods[next(iter(self.trial))], _needs(stuck)
        for key in sorted({term.topology_key for term in stuck.spec.affinity}):
            # The first member settled where the others must go.
            domains = self.view.topology.domains(key)
            domain = {name for name, value in domains.items() if value == domains.get(first.node)}
            yield failed._replace(first_avoids=failed.first_avoids | domain)
        if any(_needs(pod) != needs for pod in self.trial.values()):
            # Another kind of member may have taken the node that this one needs.
            yield _Arrangement(tuple(sorted(failed.order, key=lambda pod: _needs(pod) != needs)))
            yield failed._replace(first_avoids=failed.first_avoids | {first.node})

    def _try(self, pod: Pod, among: list[str] | None) -> Steps[Found]:
        # Only the flavor is binding. The node is a guess, and on a big cluster a few more make it no better.
        sample = 4 if len(self.view.nodes) <= SMALLEST_SAMPLE else 1
        found = yield from self.chooser.choose(pod, among, sample=sample)
        if found.node is None and self._may_preempt(pod):
            plan = yield from self._evictions(pod, self._pool(pod) if among is None else among)
            # That took many steps, so the victims are chosen again.
            if plan.best and (plan := result_of(self._evictions(pod, [plan.best.node]))).best:
                found = Found(plan.best.node, "", Placement.of(pod, self.view, self._settings).topology_keys)
                self.debits[pod.uid] = plan.debits
        if found.node:
            self.assumed.assume(pod, found.node, found.topology_keys)
            self.trial[pod.uid] = pod
        return found

    def _pool(self, pod: Pod) -> list[str]:
        return sorted(self.view.node_sets.get(NodeFilter(frozenset(pod.spec.node_selector.items()))).nodes)

    def _may_preempt(self, pod: Pod) -> bool:
        return pod.flavor in self._preempting and can_preempt(pod, self.view)

    def _evictions(self, pod: Pod, nodes: Iterable[str]) -> Steps[Plan]:
        """Within budgets, whatever the scheduler may do, and after the victims of the other assumed pods."""
        what_if = self.view.fork()
        # As if they were this pod's own, so that a victim whom both need is charged once.
        others = (each for uid, own in self.debits.items() if uid != pod.uid for each in own)
        what_if.add_debits(changed(each, preemptor_uid=pod.uid) for each in others)
        return plan_preemption(pod, what_if, self._strict, self.now, nodes)


def _needs(pod: Pod) -> object:
    """Equal for the replicas of an indexed Job too, whose labels differ."""
    spec = pod.spec
    return (
        frozenset(pod.requests.items()),
        frozenset(spec.node_selector.items()),
        spec.node_affinity,
        spec.tolerations,
        tuple(each.template or each.claim for each in pod.device_claims),
    )
