"""The one preemption planner: whom a pod may evict, for `preempt`, the evictor and `explain` alike."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from extender.cluster.debits import Debit
from extender.cluster.ledger import Ledger
from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import BUDGETS, PRIORITY_CLASSES, AnyKind
from extender.model.pod import Pod
from extender.scheduling.placement import unchecked, warm_up
from extender.scheduling.preemption.candidate import Candidate, Proposal, VictimChooser
from extender.scheduling.preemption.patience import Delay, delay_of
from extender.scheduling.preemption.protection import SYSTEM_CRITICAL, Protection
from extender.scheduling.preemption.victims import Eviction, best_eviction
from extender.util.steps import Steps

NODES_PER_STEP = 16
ENOUGH_CANDIDATES = 100
"""A search stops here, as stock's does, once one of them violates no budget."""
READS: tuple[AnyKind, ...] = (BUDGETS, PRIORITY_CLASSES)


@dataclass
class Plan:
    evictions: list[Eviction] = field(default_factory=list)
    """Alternatives, each on its own node."""
    spared: list[Protection] = field(default_factory=list)
    """Protections that changed the victims on a node, or ruled the node out."""
    debits: list[Debit] = field(default_factory=list)
    """Whoever acts on the plan must record these before any await."""

    delay: Delay | None = None
    """Set if the pod must wait before it preempts. Whoever acts on the plan checks this first."""

    @property
    def best(self) -> Eviction | None:
        return best_eviction(self.evictions) if self.evictions else None

    def describe_spared(self, limit: int = 3) -> str:
        """The protections in words. The same ones give the same text, so that an Event is not repeated."""
        lines = sorted({f"{each.pod.key} is protected by {each.reason}" for each in self.spared})
        more = f"; and {len(lines) - limit} more" if len(lines) > limit else ""
        return "; ".join(lines[:limit]) + more


def can_preempt(pod: Pod, view: View) -> bool:
    return pod.spec.may_preempt and any(other < pod.spec.priority for other in view.priorities())


def plan_preemption(
    pod: Pod,
    view: View,
    settings: Settings,
    now: float,
    nodes: Iterable[str] = (),
    *,
    proposals: Mapping[str, Proposal] | None = None,
    fallback: Iterable[str] = (),
) -> Steps[Plan]:
    """Reviews the scheduler's proposals and searches the nodes. If none will do, searches the fallback."""
    yield from warm_up(pod, view, settings)
    planner, was_unchecked = _Planner(pod, view, settings, now), unchecked(pod, view)
    for _ in planner.review(iter((proposals or {}).items())):
        yield
    if can_preempt(pod, view):
        yield from planner.search(nodes)
        if not planner.plan.evictions:
            yield from planner.search(fallback)
    if unchecked(pod, view) and not was_unchecked:  # a rule gave up on the way, and passed nodes unseen
        planner.plan.evictions.clear()
    if settings.preemption.disruption_budgets == "strict":
        planner.keep_within_budgets()
    return planner.plan


class _Planner:
    def __init__(self, pod: Pod, view: View, settings: Settings, now: float) -> None:
        self._pod = pod
        self._view = view
        self._settings = settings
        self._now = now
        self._seen: set[str] = set()
        self.plan = Plan(delay=delay_of(pod, view, now))

    def review(self, proposals: Iterator[tuple[str, Proposal]]) -> Iterator[list[Candidate]]:
        """Choose the victims on these nodes, a few nodes in each step."""
        chooser, revision, size = None, -1, 1
        while step := dict(islice(proposals, size)):
            if chooser is None or revision != self._view.revision:
                chooser = VictimChooser(self._pod, self._view, self._settings, self._now)
                revision, size = self._view.revision, chooser.nodes_per_step(NODES_PER_STEP)
            candidates = chooser.choose(step)
            self._seen.update(step)
            self.plan.evictions += [each.eviction for each in candidates if each.eviction]
            self.plan.spared += [protection for each in candidates for protection in each.spared]
            yield candidates

    def search(self, names: Iterable[str]) -> Steps[None]:
        found, clean = 0, False
        unseen = [name for name in dict.fromkeys(names) if name not in self._seen]
        for candidates in self.review((name, Proposal()) for name in unseen):
            for eviction, _ in candidates:
                if eviction:
                    found, clean = found + 1, clean or not eviction.violations
            yield
            if clean and found >= ENOUGH_CANDIDATES:
                return

    def keep_within_budgets(self) -> None:
        """If the best eviction draws on a budget, offer only that one: we are not told which is picked."""
        plan, ledger = self.plan, Ledger(self._view, self._pod)
        if self._pod.spec.priority < SYSTEM_CRITICAL:
            plan.evictions = [each for each in plan.evictions if not ledger.overdrafts(each.victims)]
            if best := plan.best:
                free = [each for each in plan.evictions if not any(map(ledger.drawn_on, each.victims))]
                plan.evictions = free if any(each is best for each in free) else [best]
        victims = (victim for each in plan.evictions for victim in each.victims)
        plan.debits = ledger.debits(victims, self._pod, self._now)
