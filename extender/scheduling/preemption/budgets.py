"""Disruption budgets in preemption: how stock reads them, and when a debit for a victim ends."""

from extender.cluster.debits import Debit
from extender.cluster.ledger import Ledger
from extender.cluster.view import View
from extender.model.budget import Budget
from extender.model.kinds import BUDGETS
from extender.model.pod import Pod

UNUSED_DEBIT_SECONDS = 30.0
"""A victim that is still running after this long was not evicted after all."""
STATUS_SECONDS = 120.0
"""How long to wait for a status that an eviction may not change at all, as the eviction API does."""


class StockLedger(Ledger):
    """Reads budgets as stock preemption does: by the status alone, whatever the state of the pod."""

    refuses_overlaps = False

    def allowance(self, budget: Budget) -> int:
        return budget.allowed

    def _find(self, pod: Pod) -> list[Budget]:
        """Stock leaves out a pod with no labels, and a budget with an empty selector."""
        budgets = super()._find(pod) if pod.labels else []
        return [each for each in budgets if each.selector.labels and each.selector.labels.requirements]

    def _charged_for(self, pod: Pod) -> list[Budget]:
        budgets = self.covering(pod)
        for budget in budgets:
            if budget.disrupted:
                return [each for each in budgets if pod.name not in each.disrupted]
        return budgets


def settled_debits(view: View, now: float) -> list[Debit]:
    """The debits that a budget's status now shows, or whose eviction never came."""
    budgets = view.table(BUDGETS)
    return [
        debit
        for key, debits in view.debits.items()
        for debit in debits.values()
        if key not in budgets or _is_settled(debit, budgets[key], view, now)
    ]


def _is_settled(debit: Debit, budget: Budget, view: View, now: float) -> bool:
    victim = view.current(debit.victim.key, debit.victim.uid)
    if victim and not victim.terminating:
        return now - debit.at > UNUSED_DEBIT_SECONDS
    if budget.version == debit.budget_version and now - debit.at <= STATUS_SECONDS:
        return False
    # A newer status may still predate this eviction. It does not if it claims no more health than we see.
    covered = view.matches.matching((budget.selector,))
    return budget.allowed == 0 or budget.healthy <= sum(
        1 for pod in covered if pod.ready and not pod.terminating
    )
