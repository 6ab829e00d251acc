"""The ledger of disruption budgets: which pods the eviction API would let go just now.

`Ledger` goes by each budget's status. A what-if has no disruption controller to keep the status true, so
`RecountingLedger` counts the pods as that controller would. Both take off the evictions that were granted and
do not show yet: our own debits, and the status's `disruptedPods`.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import ClassVar, NamedTuple

from extender.cluster.debits import Debit
from extender.cluster.view import View
from extender.model.budget import Budget
from extender.model.kinds import BUDGETS, PODS
from extender.model.pod import Pod

_WITHOUT_SCALE = ("Job", "DaemonSet", "Node")


class Standing(NamedTuple):
    """A budget's numbers of pods, as in its status."""

    budget: Budget
    healthy: int
    expected: int
    desired: int
    unscalable: bool
    """It is relative to a number of replicas, and covers pods whose controller has no such number."""
    culprit: Pod | None = None
    """One of those pods, if we can tell."""

    @property
    def never_allows(self) -> bool:
        """Not even when every expected pod is healthy."""
        return self.unscalable or self.expected <= self.desired


class Ledger:
    """Valid until the view next changes."""

    refuses_overlaps: ClassVar[bool] = True
    """The eviction API refuses a pod that is under two budgets, whatever they allow."""

    def __init__(self, view: View, preemptor: Pod | None = None) -> None:
        self._view = view
        self._has_budgets = bool(view.table(BUDGETS))
        self._by_replicas: dict[tuple[str, int], list[Budget]] = {}
        """By namespace and label set, the budgets that cover a pod."""
        self._paid_for = {
            debit.victim.uid
            for debits in view.debits.values()
            for debit in debits.values()
            if preemptor and debit.preemptor_uid == preemptor.uid
        }
        """A preemptor that tries again is not charged twice for the same victim."""
        self._affordable: set[Pod] = set()
        """The last pods found to be within budgets. A subset of them needs no second check."""

    def standing(self, budget: Budget) -> Standing:
        healthy = budget.healthy - len(self._view.debits.get(budget.key, ()))
        return Standing(budget, healthy, budget.expected, budget.desired, budget.sync_failed)

    def allowance(self, budget: Budget) -> int:
        """How many more evictions it allows."""
        return 0 if budget.outdated else budget.allowed - len(self._view.debits.get(budget.key, ()))

    def charges(self, budget: Budget, pod: Pod) -> bool:
        """Whether evicting a pod that only this budget covers takes one of its allowance."""
        if pod.starting or pod.terminating or self._was_granted(budget, pod):
            return False
        if pod.ready:
            return True
        standing = self.standing(budget)
        return not (budget.lets_unhealthy_go or 0 < standing.desired <= standing.healthy)

    def drawn_on(self, pod: Pod) -> list[Budget]:
        """The budgets that must allow the pod's eviction."""
        return [] if pod.uid in self._paid_for else self._charged_for(pod)

    def obstacles(self, pod: Pod) -> list[Standing]:
        """The budgets that keep the pod from being evicted."""
        budgets = self.drawn_on(pod)
        overlap = self.refuses_overlaps and len(budgets) > 1
        return [self.standing(budget) for budget in budgets if overlap or self.allowance(budget) < 1]

    def overdrafts(self, pods: Collection[Pod]) -> dict[Pod, Budget]:
        """The pods that, evicted in this order, go beyond a budget."""
        if not self._has_budgets or self._affordable.issuperset(pods):
            return {}
        left: dict[str, int] = {}
        beyond = {}
        drawn_on = self.drawn_on if self._paid_for else self._charged_for
        for pod in pods:
            for budget in (budgets := drawn_on(pod)):
                key = budget.key
                left[key] = remaining = (left[key] if key in left else self.allowance(budget)) - 1
                if remaining < 0 or (len(budgets) > 1 and self.refuses_overlaps):
                    beyond[pod] = budget
        if not beyond:
            self._affordable = set(pods)
        return beyond

    def debits(self, victims: Iterable[Pod], preemptor: Pod, now: float) -> list[Debit]:
        return [
            Debit(budget.key, victim, preemptor.uid, budget.version, now)
            for victim in victims
            for budget in self._charged_for(victim)
        ]

    def _charged_for(self, pod: Pod) -> list[Budget]:
        budgets = self.covering(pod)
        if len(budgets) == 1:
            return budgets if self.charges(budgets[0], pod) else []
        return [] if pod.starting or pod.terminating else budgets

    def covering(self, pod: Pod) -> list[Budget]:
        replicas = (pod.namespace, id(pod.labels))
        if (budgets := self._by_replicas.get(replicas)) is None:
            budgets = self._by_replicas[replicas] = sorted(self._find(pod), key=lambda budget: budget.key)
        return budgets

    def _find(self, pod: Pod) -> list[Budget]:
        return self._view.budgets_of(pod)

    def _was_granted(self, budget: Budget, pod: Pod) -> bool:
        """Whether the budget has already paid for the pod's eviction."""
        return pod.name in budget.disrupted


class RecountingLedger(Ledger):
    """Stays valid as pods come and go in `view`, which is a what-if on `base`."""

    def __init__(self, base: View, view: View) -> None:
        super().__init__(view)
        self._base = base
        self._standings: dict[str, Standing] = {}
        self._healthy: Counter[str] = Counter()
        self._pending: dict[str, list[Pod]] = {}
        for pod in base.pending():
            for budget in self.covering(pod):
                self._pending.setdefault(budget.key, []).append(pod)
        view.subscribe(PODS, self._pod_changed)

    def standing(self, budget: Budget) -> Standing:
        if budget.key not in self._standings:
            self._standings[budget.key] = Standing(budget, 0, *self._expectation(budget))
            covered = self._view.matches.matching((budget.selector,))
            self._healthy[budget.key] = sum(self._is_healthy(budget, pod) for pod in covered)
        return self._standings[budget.key]._replace(healthy=self._healthy[budget.key])

    def allowance(self, budget: Budget) -> int:
        now = self.standing(budget)
        return max(now.healthy - now.desired, 0) if now.expected and not now.unscalable else 0

    def _expectation(self, budget: Budget) -> tuple[int, int, bool, Pod | None]:
        """The `expected`, `desired`, `unscalable` and `culprit` of its standing."""
        pods = [*self._base.matches.matching((budget.selector,)), *self._pending.get(budget.key, ())]
        least, most = budget.min_available, budget.max_unavailable
        if least and not least.percent and not most:
            return len(pods) or budget.expected, least.number, False, None
        # The status knows of replicas that have no pod just now.
        reported = 0 if budget.outdated else budget.expected
        expected = reported or sum(bool(pod.owner) and not pod.terminating for pod in pods)
        culprits = [pod for pod in pods if pod.owner_kind in _WITHOUT_SCALE]
        if culprits or budget.sync_failed:
            custom = [pod for pod in pods if "." in pod.owner_kind]
            return expected, 0, True, min(culprits or custom, key=lambda pod: pod.key, default=None)
        if most:
            return expected, max(expected - most.rounded_up(expected), 0), False, None
        return (expected, least.rounded_up(expected), False, None) if least else (0, 0, False, None)

    def _was_granted(self, budget: Budget, pod: Pod) -> bool:
        listed = super()._was_granted(budget, pod) or pod.uid in self._view.debits.get(budget.key, ())
        return listed and self._base.current(pod.key, pod.uid) is pod  # its replacement has the same name

    def _is_healthy(self, budget: Budget, pod: Pod) -> bool:
        return bool(pod.node and pod.ready) and not pod.terminating and not self._was_granted(budget, pod)

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        self._affordable = set()
        for pod, sign in ((before, -1), (after, 1)):
            if pod:
                for budget in self.covering(pod):
                    self._healthy[budget.key] += sign * self._is_healthy(budget, pod)
