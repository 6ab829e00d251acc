"""Whom a pod may evict: the scheduler's victims reviewed, or victims of our own choosing."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from extender.cluster.store import Cluster
from extender.config import Settings
from extender.model.budget import Budget
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.placement import Placement
from extender.scheduling.preemption.budgets import Budgets
from extender.scheduling.preemption.protection import SYSTEM_CRITICAL, Protection, protections
from extender.scheduling.preemption.victims import (
    Eviction,
    best_eviction,
    by_importance,
    set_within_budgets,
    suffices,
)
from extender.scheduling.refusal import Shortfall

NODES_PER_STEP = 16
ENOUGH_CANDIDATES = 100
"""A search stops here, as stock's does, once one of them violates no budget."""


class Offer(NamedTuple):
    """The scheduler's victims on one node. None for ones that we have no record of."""

    victims: Sequence[Pod | None] = ()
    violations: int = 0


class Choice(NamedTuple):
    """The outcome on one node."""

    eviction: Eviction | None = None
    spared: Sequence[Protection] = ()
    """The protections that changed or prevented it."""


NOTHING = Choice()


def can_preempt(pod: Pod, cluster: Cluster) -> bool:
    return pod.spec.may_preempt and any(other < pod.spec.priority for other in cluster.occupancy.priorities)


def choices(
    pod: Pod, cluster: Cluster, settings: Settings, now: float, offers: Iterable[tuple[str, Offer]]
) -> Iterator[list[Choice]]:
    """A few nodes at a step; the cluster may change between steps. An empty offer has us choose."""
    remaining = iter(offers)
    chooser, revision = None, -1
    while step := dict(islice(remaining, NODES_PER_STEP)):
        if chooser is None or revision != cluster.revision:
            chooser, revision = _Chooser(pod, cluster, settings, now), cluster.revision
        yield chooser.choose(step)


def search(
    pod: Pod, cluster: Cluster, settings: Settings, now: float, names: Iterable[str]
) -> Iterator[list[Choice]]:
    """Like `choices`, on nodes for which the scheduler proposed nothing, until there are enough."""
    if not can_preempt(pod, cluster):
        return
    found, clean = 0, False
    for step in choices(pod, cluster, settings, now, ((name, Offer()) for name in names)):
        yield step
        for choice in step:
            if choice.eviction:
                found, clean = found + 1, clean or not choice.eviction.violations
        if clean and found >= ENOUGH_CANDIDATES:
            return


def grant(
    pod: Pod, cluster: Cluster, settings: Settings, now: float, evictions: list[Eviction]
) -> list[Eviction]:
    """The evictions that may go ahead. Under strict budgets this debits their victims.

    We are not told which node the scheduler picks, so if the best draws on a budget it is the only one.
    """
    if settings.preemption.disruption_budgets != "strict":
        return evictions
    budgets = Budgets(cluster, pod, strict=True)
    if pod.spec.priority < SYSTEM_CRITICAL:
        evictions = [eviction for eviction in evictions if not budgets.overdrafts(eviction.victims)]
        if evictions:
            best = best_eviction(evictions)
            free = [e for e in evictions if not any(map(budgets.drawn_on, e.victims))]
            evictions = free if any(eviction is best for eviction in free) else [best]
    for eviction in evictions:
        budgets.debit(eviction.victims, now)
    return evictions


def describe(spared: Iterable[Protection], limit: int = 3) -> str:
    """Stable for the same protections, so that an Event about them is not repeated."""
    lines = sorted({f"{protection.pod.key} is protected by {protection.reason}" for protection in spared})
    more = f"; and {len(lines) - limit} more" if len(lines) > limit else ""
    return "; ".join(lines[:limit]) + more


class _Chooser:
    def __init__(self, pod: Pod, cluster: Cluster, settings: Settings, now: float) -> None:
        self._pod = pod
        self._cluster = cluster
        self._settings = settings.preemption
        self._now = now
        self._placement = Placement(pod, cluster, settings)
        strict = self._settings.disruption_budgets == "strict"
        self._budgets = Budgets(cluster, pod, strict=strict)
        self._enforces_budgets = strict and pod.spec.priority < SYSTEM_CRITICAL and bool(cluster.budgets)

    def choose(self, offers: Mapping[str, Offer]) -> list[Choice]:
        refusals = self._placement.first_refusals(list(offers))
        return [
            NOTHING if name in refusals and not refusals[name].resolvable else self._review(name, offer)
            for name, offer in offers.items()
        ]

    def _review(self, name: str, offer: Offer) -> Choice:
        offered = by_importance(dict.fromkeys(victim for victim in offer.victims if victim))
        if None in offer.victims:
            return NOTHING  # it may be protected, or not on this node
        spared = self._protected(offered) or self._over_budget(offered)
        if offered and not spared and self._our_rules_hold(name, offered):
            counted = len(self._budgets.overdrafts(offered))
            return Choice(
                Eviction(name, offered, counted if self._enforces_budgets else max(counted, offer.violations))
            )
        node = self._cluster.nodes.get(name)
        if node is None or (spared and self._pod.spec.unchecked):
            return Choice(None, spared)
        # What we cannot check may be the reason for any of the scheduler's victims, so those stay.
        choice = self._select(node, offered if self._pod.spec.unchecked else ())
        return Choice(choice.eviction, spared or choice.spared)

    def _our_rules_hold(self, name: str, victims: Sequence[Pod]) -> bool:
        affinity = self._placement.affinity
        if not affinity.applies:
            return True
        residents = self._cluster.occupancy.residents(name)
        counted = [victim for victim in victims if victim.uid in residents]
        return affinity.has_companions(name, counted) and suffices(affinity.shortfalls(name), counted)

    def _select(self, node: Node, fixed: Sequence[Pod]) -> Choice:
        placement, priority = self._placement, self._pod.spec.priority
        if any(placement.node_refusals(node)):
            return NOTHING
        residents, reserved = self._cluster.occupancy.residents(node.key), self._cluster.reservations
        leaving = [victim for victim in fixed if victim.uid in residents]
        needs = list(placement.room_shortfalls(node))
        if self._settings.evict_for_affinity != "never":
            needs += placement.affinity.shortfalls(node.key)
        needs = _left_after(needs, leaving)
        if not needs:
            return NOTHING
        lower = [pod for pod in residents.values() if pod.spec.priority < priority]
        # A reserved pod may never reach the node, and naming it would fail the whole attempt.
        if not reserved.keys().isdisjoint(residents.keys()):
            lower = [pod for pod in lower if pod.uid not in reserved]
        lower = by_importance(set(lower).difference(fixed) if fixed else lower)
        spared = self._protected(lower) + self._without_allowance(lower)
        safe = {protection.pod for protection in spared}
        allowed = [pod for pod in lower if pod not in safe] if safe else lower
        # As in stock, affinity must hold without every pod that might be a victim.
        if not placement.affinity.has_companions(node.key, leaving + allowed):
            return NOTHING
        victims = set_within_budgets(needs, allowed, self._budgets, lambda v: self._overdrafts([*fixed, *v]))
        if victims is None:
            return Choice(None, self._in_the_way(needs, lower, spared))
        victims = by_importance([*fixed, *victims]) if fixed else victims
        if not self._our_rules_hold(node.key, victims):
            return NOTHING
        violations = 0 if self._enforces_budgets else len(self._budgets.overdrafts(victims))
        return Choice(Eviction(node.key, victims, violations))

    def _in_the_way(
        self, needs: list[Shortfall], lower: list[Pod], spared: list[Protection]
    ) -> list[Protection]:
        """The protections but for which the node would have done."""
        unhindered = set_within_budgets(needs, lower, self._budgets, lambda _: {}) or []
        return [protection for protection in spared if protection.pod in unhindered] or self._over_budget(
            unhindered
        )

    def _protected(self, pods: Iterable[Pod]) -> list[Protection]:
        return protections(pods, self._pod, self._cluster, self._settings, self._now)

    def _overdrafts(self, pods: Collection[Pod]) -> Mapping[Pod, Budget]:
        return self._budgets.overdrafts(pods) if self._enforces_budgets else {}

    def _over_budget(self, pods: Collection[Pod]) -> list[Protection]:
        return [_by_budget(pod, budget) for pod, budget in self._overdrafts(pods).items()]

    def _without_allowance(self, pods: Collection[Pod]) -> list[Protection]:
        budgets, beyond = self._budgets, self._overdrafts(pods)
        return [_by_budget(p, b) for p in beyond for b in budgets.drawn_on(p) if budgets.allowance(b) < 1]


def _by_budget(pod: Pod, budget: Budget) -> Protection:
    return Protection(pod, f"PodDisruptionBudget {budget.key}", until=0)


def _left_after(shortfalls: list[Shortfall], leaving: Collection[Pod]) -> list[Shortfall]:
    if not leaving:
        return shortfalls
    reduced = (s._replace(amount=s.amount - sum(map(s.freed_by, leaving))) for s in shortfalls)
    return [shortfall for shortfall in reduced if shortfall.amount > 0]
