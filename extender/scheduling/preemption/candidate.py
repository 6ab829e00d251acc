"""The victims on one node: the scheduler's if they are allowed and enough, and otherwise our own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from extender.cluster.ledger import Ledger
from extender.cluster.reservations import State
from extender.cluster.view import View
from extender.config import Settings
from extender.model.budget import Budget
from extender.model.kinds import BUDGETS
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.placement import Placement, unchecked
from extender.scheduling.preemption.budgets import StockLedger
from extender.scheduling.preemption.protection import SYSTEM_CRITICAL, Protection, protections
from extender.scheduling.preemption.victims import (
    Eviction,
    by_importance,
    left_after,
    set_within_budgets,
    suffices,
)
from extender.scheduling.rule import Enforced, Shortfall


class Proposal(NamedTuple):
    """The scheduler's victims on one node, with None for any that we do not know. If empty, we choose."""

    victims: Sequence[Pod | None] = ()
    violations: int = 0


class Candidate(NamedTuple):
    eviction: Eviction | None = None
    spared: Sequence[Protection] = ()
    """Protections that changed the victims, or ruled this node out."""


_NO_USE = Candidate()


class VictimChooser:
    """Valid until the view next changes."""

    def __init__(self, pod: Pod, view: View, settings: Settings, now: float) -> None:
        self._pod = pod
        self._view = view
        self._settings = settings.preemption
        self._now = now
        self._placement = Placement.of(pod, view, settings)
        self._ours, self._schedulers = self._placement.ours_and_schedulers()
        self._evicts_for = self._placement
        if self._settings.evict_for_affinity == "never":
            self._evicts_for, _ = self._placement.split(lambda rule: rule.enforced is not Enforced.ALWAYS)
        self._unchecked = bool(unchecked(pod, view))
        self.nodes_per_step = self._placement.nodes_per_step
        strict = self._settings.disruption_budgets == "strict"
        self._ledger = Ledger(view, pod) if strict else StockLedger(view)
        self._enforces_budgets = strict and pod.spec.priority < SYSTEM_CRITICAL and bool(view.table(BUDGETS))
        # Such a pod may never reach the node, and naming it would fail the whole attempt.
        self._in_doubt = {uid for uid, each in view.reservations.items() if each.state is State.UNKNOWN}

    def choose(self, proposals: Mapping[str, Proposal]) -> list[Candidate]:
        names = list(proposals)
        hopeless, unfit = self._ours.unresolvable(names), self._schedulers.unresolvable(names)
        return [
            _NO_USE if name in hopeless else self._review(name, proposal, may_choose=name not in unfit)
            for name, proposal in proposals.items()
        ]

    def _review(self, name: str, proposal: Proposal, *, may_choose: bool) -> Candidate:
        if None in proposal.victims:
            return _NO_USE  # it may be protected, or not on this node
        proposed = by_importance(dict.fromkeys(victim for victim in proposal.victims if victim))
        spared = self._protected(proposed) or self._over_budget(proposed)
        if proposed and not spared and self._satisfies_our_rules(name, proposed):
            counted = len(self._ledger.overdrafts(proposed))
            violations = counted if self._enforces_budgets else max(counted, proposal.violations)
            return Candidate(Eviction(name, proposed, violations))
        if not may_choose or (spared and self._unchecked):
            return Candidate(None, spared)
        # What we cannot check may be the reason for any of the scheduler's victims, so those stay.
        chosen = self._select(self._view.nodes[name], proposed if self._unchecked else ())
        return Candidate(chosen.eviction, spared or chosen.spared)

    def _satisfies_our_rules(self, name: str, victims: Sequence[Pod]) -> bool:
        if not self._ours.rules:
            return True
        node, residents = self._view.nodes[name], self._view.residents(name)
        counted = [victim for victim in victims if victim.uid in residents]
        return self._ours.survives(node, counted) and suffices(self._ours.shortfalls(node), counted)

    def _select(self, node: Node, fixed: Sequence[Pod]) -> Candidate:
        priority, residents = self._pod.spec.priority, self._view.residents(node.key)
        leaving = [victim for victim in fixed if victim.uid in residents]
        needs = left_after(self._evicts_for.shortfalls(node), leaving)
        if not needs:
            return _NO_USE
        lower = [pod for pod in residents.values() if pod.spec.priority < priority]
        if self._in_doubt:
            lower = [pod for pod in lower if pod.uid not in self._in_doubt]
        lower = by_importance(set(lower).difference(fixed) if fixed else lower)
        spared = self._protected(lower) + self._without_allowance(lower)
        safe = {protection.pod for protection in spared}
        allowed = [pod for pod in lower if pod not in safe] if safe else lower
        # As in stock, affinity must be met without every pod that might be a victim.
        if not self._placement.survives(node, leaving + allowed):
            return _NO_USE
        victims = set_within_budgets(needs, allowed, self._ledger, lambda v: self._overdrafts([*fixed, *v]))
        if victims is None:
            return Candidate(None, self._in_the_way(needs, lower, spared))
        victims = by_importance([*fixed, *victims]) if fixed else victims
        if self._evicts_for is not self._placement and not self._satisfies_our_rules(node.key, victims):
            return _NO_USE
        violations = 0 if self._enforces_budgets else len(self._ledger.overdrafts(victims))
        return Candidate(Eviction(node.key, victims, violations))

    def _in_the_way(
        self, needs: list[Shortfall], lower: list[Pod], spared: list[Protection]
    ) -> list[Protection]:
        """The protections that ruled this node out."""
        unhindered = set_within_budgets(needs, lower, self._ledger, lambda _: {}) or []
        return [each for each in spared if each.pod in unhindered] or self._over_budget(unhindered)

    def _protected(self, pods: Iterable[Pod]) -> list[Protection]:
        return protections(pods, self._pod, self._view, self._settings, self._now)

    def _overdrafts(self, pods: Collection[Pod]) -> Mapping[Pod, Budget]:
        return self._ledger.overdrafts(pods) if self._enforces_budgets else {}

    def _over_budget(self, pods: Collection[Pod]) -> list[Protection]:
        return [_by_budget(pod, budget) for pod, budget in self._overdrafts(pods).items()]

    def _without_allowance(self, pods: Collection[Pod]) -> list[Protection]:
        """The pods that budgets protect even as the only victim."""
        beyond = self._overdrafts(pods)
        return [_by_budget(pod, each.budget) for pod in beyond for each in self._ledger.obstacles(pod)]


def _by_budget(pod: Pod, budget: Budget) -> Protection:
    return Protection(pod, f"PodDisruptionBudget {budget.key}", until=0)
