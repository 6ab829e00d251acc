"""What evictions cost disruption budgets."""

from collections.abc import Collection, Iterable

from extender.cluster.debits import Debit
from extender.cluster.view import View
from extender.model.budget import Budget
from extender.model.kinds import BUDGETS
from extender.model.pod import Pod

UNUSED_DEBIT_SECONDS = 30.0
"""A victim that is still running after this long was not evicted after all."""
STATUS_SECONDS = 120.0
"""How long to wait for a status that an eviction may not change at all, as the eviction API does."""


class Budgets:
    """The budgets that one preemptor's victims draw on.

    If strict, they are read as the eviction API reads them; otherwise, as stock preemption does.
    """

    def __init__(self, view: View, preemptor: Pod, *, strict: bool) -> None:
        self._view = view
        self._any = bool(view.table(BUDGETS))
        self._preemptor = preemptor
        self._strict = strict
        self._drawn_on: dict[tuple[str, int], list[Budget]] = {}
        """By namespace and label set, so that replicas share the answer."""
        self._allowances: dict[str, int] = {}
        self._paid_for = {
            debit.victim.uid
            for debits in view.debits.values()
            for debit in debits.values()
            if debit.preemptor_uid == preemptor.uid and not _has_left(debit, view)
        }
        """A preemptor that tries again is not charged twice for the same victim."""
        self._affordable: set[Pod] = set()
        """The last pods found to be within budgets. A subset of them needs no second check."""

    def drawn_on(self, pod: Pod) -> list[Budget]:
        return [] if self._paid_for and pod.uid in self._paid_for else self._covering(pod)

    def _covering(self, pod: Pod) -> list[Budget]:
        replicas = (pod.namespace, id(pod.labels))
        budgets = self._drawn_on.get(replicas)
        if budgets is None:
            budgets = self._view.budgets_of(pod)
            if not self._strict:
                budgets = [budget for budget in budgets if _stock_reads(budget, pod)]
            self._drawn_on[replicas] = budgets
            for budget in budgets:
                self._allowances[budget.key] = self.allowance(budget)
        for budget in budgets:
            if budget.disrupted:
                return [each for each in budgets if pod.name not in each.disrupted]
        return budgets

    def allowance(self, budget: Budget) -> int:
        if not self._strict:
            return budget.allowed
        return 0 if budget.outdated else budget.allowed - len(self._view.debits.get(budget.key, ()))

    def overdrafts(self, pods: Collection[Pod]) -> dict[Pod, Budget]:
        """The pods that, evicted in this order, go beyond a budget."""
        if not self._any or self._affordable.issuperset(pods):
            return {}
        left: dict[str, int] = {}
        beyond, allowances = {}, self._allowances
        drawn_on = self.drawn_on if self._paid_for else self._covering
        for pod in pods:
            for budget in drawn_on(pod):
                key = budget.key
                left[key] = remaining = (left[key] if key in left else allowances[key]) - 1
                if remaining < 0:
                    beyond[pod] = budget
        if not beyond:
            self._affordable = set(pods)
        return beyond

    def debits(self, victims: Iterable[Pod], now: float) -> list[Debit]:
        return [
            Debit(budget.key, victim, self._preemptor.uid, budget.version, now)
            for victim in victims
            for budget in self._covering(victim)
        ]


def settled_debits(view: View, now: float) -> list[Debit]:
    """Those that a budget's status now shows, or whose eviction never came."""
    budgets = view.table(BUDGETS)
    return [
        debit
        for key, debits in view.debits.items()
        for debit in debits.values()
        if key not in budgets or _is_settled(debit, budgets[key], view, now)
    ]


def _is_settled(debit: Debit, budget: Budget, view: View, now: float) -> bool:
    if not _has_left(debit, view):
        return now - debit.at > UNUSED_DEBIT_SECONDS
    if budget.version == debit.budget_version and now - debit.at <= STATUS_SECONDS:
        return False
    # A newer status may still predate this eviction. It does not if it claims no more health than we see.
    covered = view.matches.matching((budget.selector,))
    return budget.allowed == 0 or budget.healthy <= sum(pod.ready and not pod.terminating for pod in covered)


def _has_left(debit: Debit, view: View) -> bool:
    victim = view.current(debit.victim.key, debit.victim.uid)
    return victim is None or victim.terminating


def _stock_reads(budget: Budget, pod: Pod) -> bool:
    return bool(pod.labels and budget.selector.labels and budget.selector.labels.requirements)
