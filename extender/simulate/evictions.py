"""The eviction API and the disruption controller: which pods a drain may evict just now."""

from collections import Counter
from typing import NamedTuple

from extender.cluster.view import View
from extender.model.budget import Budget
from extender.model.kinds import PODS
from extender.model.pod import Pod

_WITHOUT_SCALE = ("Job", "DaemonSet", "Node")


class Standing(NamedTuple):
    budget: Budget
    healthy: int
    expected: int
    desired: int
    unscalable: bool
    """It counts against a number of replicas, and covers pods whose controller has none."""

    @property
    def allowed(self) -> int:
        return max(self.healthy - self.desired, 0) if self.expected and not self.unscalable else 0

    @property
    def never_allows(self) -> bool:
        return self._replace(healthy=self.expected).allowed == 0


class Evictions:
    """Follows `view`, a what-if on `base`."""

    def __init__(self, base: View, view: View) -> None:
        self._base, self._view = base, view
        self._standings: dict[str, Standing] = {}
        self._budgets: dict[str, list[Budget]] = {}
        self._healthy: Counter[str] = Counter()
        self._pending: dict[str, list[Pod]] = {}
        for pod in base.pending():
            for budget in base.budgets_of(pod):
                self._pending.setdefault(budget.key, []).append(pod)
        view.subscribe(PODS, self._pod_changed)

    def obstacles(self, pod: Pod) -> list[Standing]:
        """The budgets that keep the pod where it is."""
        if pod.starting or pod.terminating:
            return []
        standings = [self.standing(budget) for budget in self._budgets_of(pod)]
        if len(standings) != 1:
            return standings  # the API server cannot choose between two
        [only] = standings
        spared_anyway = only.budget.lets_unhealthy_go or 0 < only.desired <= only.healthy
        return [] if only.allowed or (not pod.ready and spared_anyway) else standings

    def standing(self, budget: Budget) -> Standing:
        if budget.key not in self._standings:
            self._standings[budget.key] = self._expectation(budget)
            self._healthy[budget.key] = sum(map(_is_healthy, self._view.matches.matching((budget.selector,))))
        return self._standings[budget.key]._replace(healthy=self._healthy[budget.key])

    def _budgets_of(self, pod: Pod) -> list[Budget]:
        """Kept, because a pod that must wait is asked about in every round."""
        if pod.uid not in self._budgets:
            self._budgets[pod.uid] = sorted(self._base.budgets_of(pod), key=lambda budget: budget.key)
        return self._budgets[pod.uid]

    def _expectation(self, budget: Budget) -> Standing:
        pods = [*self._base.matches.matching((budget.selector,)), *self._pending.get(budget.key, ())]
        least, most = budget.min_available, budget.max_unavailable
        if least and not least.percent and not most:
            return Standing(budget, 0, len(pods), least.number, unscalable=False)
        # The status knows of replicas that have no pod just now.
        reported = 0 if budget.outdated else budget.expected
        expected = reported or sum(bool(pod.owner) and not pod.terminating for pod in pods)
        unscalable = budget.sync_failed or any(pod.owner_kind in _WITHOUT_SCALE for pod in pods)
        if unscalable:
            return Standing(budget, 0, expected, 0, unscalable=True)
        if most:
            return Standing(
                budget, 0, expected, max(expected - most.rounded_up(expected), 0), unscalable=False
            )
        return Standing(
            budget, 0, expected if least else 0, least.rounded_up(expected) if least else 0, unscalable=False
        )

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        for pod, sign in ((before, -1), (after, 1)):
            if pod and self._standings and _is_healthy(pod):
                for budget in self._budgets_of(pod):
                    self._healthy[budget.key] += sign


def _is_healthy(pod: Pod) -> bool:
    return bool(pod.node) and pod.ready and not pod.terminating
