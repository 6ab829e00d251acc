"""Chooses the next pod to move: the one whose going mends most, and among equals the cheapest."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from extender.cluster.ledger import Ledger
from extender.explain.audit import running_pods
from extender.explain.rebalance.breaches import Surroundings, breaches
from extender.explain.rebalance.moves import Departure, Move, NoPlace, Refusal
from extender.explain.rebalance.roster import Roster
from extender.explain.scope import Scope
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.scheduling.rule import Violation

MOST_WEIGHED = 64
"""How many sorts of pod are weighed against each other for one move."""


class Unrepaired(NamedTuple):
    pod: Pod
    problem: str
    """It names the pod or its workload."""
    cause: str


def cheapness(pod: Pod) -> tuple[int, float, str]:
    """The least important first, and then the youngest."""
    return pod.spec.priority, -(pod.created_at or pod.started_at or 0), pod.key


class Repairs:
    """Follows the roster's view."""

    def __init__(self, roster: Roster, scope: Scope) -> None:
        self.roster, self._scope = roster, scope
        found = breaches(running_pods(roster.view), roster.view, roster.settings)
        self.broken = sorted({each.pod.workload for each in found if self._in_scope(each.pod)})
        """The workloads that had a breach at the start. No move gives another one more."""
        self.spared: dict[ObjectName, str] = {}
        """Those from which nothing more may be evicted, and why."""
        self.allowed: Collection[ObjectName] | None = None
        """If set, only their pods may move."""
        self.moved: set[str] = set()
        """The UIDs of replacements."""

    def next_move(self, name: ObjectName, ledger: Ledger, now: float) -> Move | None:
        """For the breaches of one workload. The pod may be another's."""
        reasons = {pod: each for each in reversed(self._breaches_of(name)) for pod in _movers(each)}
        placeless: set[object] = set()
        for pod, sort in self._best_first(sorted(filter(self.may_move, reasons), key=cheapness)):
            if (twins := (sort, pod.mounts, pod.device_claims)) in placeless:
                continue
            try:
                move, breach = Departure(pod, self.roster).repair(ledger, now), reasons[pod]
            except Refusal as refusal:
                if isinstance(refusal, NoPlace):
                    placeless.add(twins)
                continue
            subject = name if breach.of_workload else breach.pod.uid
            return move._replace(reason=problem_of(breach), purpose=(subject, breach.rule))
        return None

    def unrepaired(self, ledger: Ledger, now: float, otherwise: str) -> Iterator[Unrepaired]:
        """`otherwise` is the cause where a move would help."""
        for each in (each for name in self.broken for each in self._breaches_of(name)):
            pod = min(_movers(each), key=cheapness) if each.of_workload else each.pod
            yield Unrepaired(pod, problem_of(each), self._why_not(pod, ledger, now) or otherwise)

    def is_broken(self, name: ObjectName) -> bool:
        return bool(self._breaches_of(name))

    def _best_first(self, pods: list[Pod]) -> list[tuple[Pod, object]]:
        """Each with a key that replicas on nodes of one sort share. Only the first of those is weighed."""
        arounds: dict[object, tuple[Surroundings, int]] = {}
        gains: dict[object, int] = {}
        sorts: dict[Pod, object] = {}
        for pod in pods:
            if (replicas := (pod.workload, pod.spec)) not in arounds:
                arounds[replicas] = (around := Surroundings(pod, self.roster)), around.broken_now()
            around, before = arounds[replicas]
            sorts[pod] = sort = replicas, around.sort_of(pod.node)
            if sort not in gains and len(gains) < MOST_WEIGHED:
                departure = Departure(pod, self.roster)
                gains[sort] = before - departure.around.broken(departure.gone)
        return sorted(sorts.items(), key=lambda pair: -gains.get(pair[1], 0))

    def _breaches_of(self, name: ObjectName) -> list[Violation]:
        roster = self.roster
        return [
            each
            for each in breaches(roster.running(name), roster.view, roster.settings)
            if self._in_scope(each.pod)
        ]

    def _in_scope(self, pod: Pod) -> bool:
        return self._scope.has(pod.namespace, pod.labels)

    def may_move(self, pod: Pod) -> bool:
        is_free = not (pod.terminating or pod.uid in self.moved or pod.workload in self.spared)
        is_allowed = self.allowed is None or pod.workload in self.allowed
        return is_free and is_allowed and pod.node in self.roster.view.nodes and self._in_scope(pod)

    def _why_not(self, pod: Pod, ledger: Ledger, now: float) -> str:
        if pod.workload in self.spared:
            return self.spared[pod.workload]
        if pod.uid in self.moved:
            return f"{pod.key} has been moved once already"
        try:
            Departure(pod, self.roster).repair(ledger, now)
        except Refusal as refusal:
            return f"{pod.key} {refusal}"
        is_left_out = self.allowed is not None and pod.workload not in self.allowed
        return "the plan that was agreed to moves none of its pods" if is_left_out else ""


def problem_of(breach: Violation) -> str:
    pod = breach.pod
    return (
        f"{pod.workload} {breach.message}"
        if breach.of_workload
        else f"{pod.key} on {pod.node} {breach.message}"
    )


def _movers(breach: Violation) -> list[Pod]:
    return [*breach.movers] or [breach.pod]
