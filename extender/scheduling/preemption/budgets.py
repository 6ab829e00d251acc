"""What evictions cost disruption budgets."""

from collections.abc import Collection, Iterable

from extender.cluster.debits import Debit
from extender.cluster.store import Cluster
from extender.model.budget import Budget
from extender.model.pod import Pod

UNUSED_DEBIT_SECONDS = 30.0
"""A victim that is still running after this long was not evicted after all."""
STATUS_SECONDS = 120.0
"""How long to wait for a status that an eviction may not change at all, as the eviction API does."""


class Budgets:
    """Strict reads budgets as the eviction API does; otherwise, as stock preemption does."""

    def __init__(self, cluster: Cluster, preemptor: Pod, *, strict: bool) -> None:
        self._cluster = cluster
        self._preemptor = preemptor
        self._strict = strict
        self._drawn_on: dict[tuple[str, int], list[Budget]] = {}
        """By namespace and label set, so that replicas share the answer."""
        self._paid_for = {
            debit.victim.uid
            for debits in cluster.debits.values()
            for debit in debits.values()
            if debit.preemptor_uid == preemptor.uid and not _has_left(debit, cluster)
        }
        """A preemptor that tries again is not charged twice for the same victim."""
        self._affordable: set[Pod] = set()
        """The last pods found to be within budgets. So is any part of them, which is asked about next."""

    def drawn_on(self, pod: Pod) -> list[Budget]:
        return [] if self._paid_for and pod.uid in self._paid_for else self._covering(pod)

    def _covering(self, pod: Pod) -> list[Budget]:
        replicas = (pod.namespace, id(pod.labels))
        budgets = self._drawn_on.get(replicas)
        if budgets is None:
            budgets = self._cluster.budgets_of(pod)
            if not self._strict:
                budgets = [budget for budget in budgets if _stock_reads(budget, pod)]
            self._drawn_on[replicas] = budgets
        for budget in budgets:
            if budget.disrupted:
                return [each for each in budgets if pod.name not in each.disrupted]
        return budgets

    def allowance(self, budget: Budget) -> int:
        if not self._strict:
            return budget.allowed
        return 0 if budget.outdated else budget.allowed - len(self._cluster.debits.get(budget.key, ()))

    def overdrafts(self, pods: Collection[Pod]) -> dict[Pod, Budget]:
        """The pods that, evicted in this order, go beyond a budget."""
        if not self._cluster.budgets or self._affordable.issuperset(pods):
            return {}
        left: dict[str, int] = {}
        beyond = {}
        for pod in pods:
            for budget in self.drawn_on(pod):
                remaining = left.get(budget.key)
                left[budget.key] = remaining = (
                    self.allowance(budget) if remaining is None else remaining
                ) - 1
                if remaining < 0:
                    beyond[pod] = budget
        if not beyond:
            self._affordable = set(pods)
        return beyond

    def debit(self, victims: Iterable[Pod], now: float) -> None:
        for victim in victims:
            for budget in self._covering(victim):
                self._cluster.debits.add(budget.key, Debit(victim, self._preemptor.uid, budget.version, now))
        self._affordable.clear()


def settle_debits(cluster: Cluster, now: float) -> None:
    for key, debits in list(cluster.debits.items()):
        budget = cluster.budgets.get(key)
        for uid, debit in list(debits.items()):
            if budget is None or _is_settled(debit, budget, cluster, now):
                cluster.debits.settle(key, uid)


def _is_settled(debit: Debit, budget: Budget, cluster: Cluster, now: float) -> bool:
    if not _has_left(debit, cluster):
        return now - debit.at > UNUSED_DEBIT_SECONDS
    if budget.version == debit.budget_version and now - debit.at <= STATUS_SECONDS:
        return False
    # A newer status may still predate this eviction. It does not if it claims no more health than we see.
    covered = cluster.occupancy.matches.matching((budget.selector,))
    return budget.allowed == 0 or budget.healthy <= sum(pod.ready and not pod.terminating for pod in covered)


def _has_left(debit: Debit, cluster: Cluster) -> bool:
    victim = cluster.current(debit.victim.key, debit.victim.uid)
    return victim is None or victim.terminating


def _stock_reads(budget: Budget, pod: Pod) -> bool:
    return bool(pod.labels and budget.selector.labels and budget.selector.labels.requirements)
