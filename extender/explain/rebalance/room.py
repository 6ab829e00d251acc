"""Makes room for a pending pod, by moving the fewest others that can run elsewhere."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations, islice

from extender.cluster.ledger import Ledger
from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.explain.rebalance import landings
from extender.explain.rebalance.holds import why_held
from extender.explain.rebalance.moves import Departure, Move, Refusal, carry_out
from extender.explain.rebalance.repairs import Repairs, cheapness
from extender.model.pod import Pod
from extender.scheduling.diagnosis import diagnose
from extender.scheduling.placement import Placement, fits, put_on, unchecked
from extender.scheduling.rule import Shortfall
from extender.scheduling.verdict_cache import VerdictCache
from extender.util.steps import result_of

MOST_NODES, MOST_SETS, MOST_PLAYS = 50, 2000, 200
"""The nodes that lack least are searched, so many sets of pods on each, and so many of those are played."""
MOST_TIES = 4


class NoRoom(Exception):
    """Its text says why."""


class RoomMaker:
    """Valid until the roster's view next changes."""

    def __init__(self, wanting: Pod, repairs: Repairs, ledger: Ledger, now: float) -> None:
        self._wanting, self._repairs, self._ledger, self._now = wanting, repairs, ledger, now
        self._roster, self._view, self._settings = (
            repairs.roster,
            repairs.roster.view,
            repairs.roster.settings,
        )
        self._obstacle = ""

    def moves(self) -> list[Move]:
        """None are needed if it fits already."""
        pod, view = self._wanting, self._view
        if pod.spec.gates or pod.terminating:
            raise NoRoom("it is not being scheduled")
        if pod.nominated_node:
            raise NoRoom(f"it waits for the room that a preemption made on {pod.nominated_node}")
        if features := unchecked(pod, view):
            raise NoRoom(f"it has {', '.join(features)}, which we do not check")
        diagnosis = result_of(diagnose(pod, view, self._settings, VerdictCache(view)))
        if diagnosis.fitting:
            return []
        placement = Placement.of(pod, view, self._settings)
        lacks = {name: placement.shortfalls(view.nodes[name]) for name in sorted(diagnosis.resolvable)}
        nearest = sorted(lacks, key=lambda name: _fewest(lacks[name], list(view.residents(name).values())))
        sets = [
            (name, pods)
            for name in nearest[:MOST_NODES]
            for pods in self._enough(name, lacks[name], placement)
        ]
        sets.sort(key=lambda pair: (len(pair[1]), sorted(map(cheapness, pair[1]), reverse=True)))
        # Small pods first are less likely to come back, and large ones first more likely to fit elsewhere.
        orders = ((name, order) for name, pods in sets for order in dict.fromkeys((pods[::-1], pods)))
        for name, pods in islice(orders, MOST_PLAYS):
            try:
                self._check_rivals(name, pods)
                return self._played(name, pods, view)
            except NoRoom as obstacle:
                self._obstacle = self._obstacle or str(obstacle)
        raise NoRoom(self._obstacle or "on no node would moving other pods be enough")

    def _enough(
        self, name: str, lacks: Sequence[Shortfall], placement: Placement
    ) -> Iterator[tuple[Pod, ...]]:
        """The smallest sets of pods that free what the node lacks, each with its largest pod first."""
        node = self._view.nodes[name]
        near = (
            pod
            for rule in placement.rules
            if rule.refusal(node)
            for r in rule.reasons(node)
            for pod in r.pods
        )
        useful = {
            pod
            for pod in (*self._view.residents(name).values(), *near)
            if any(s.freed_by(pod) for s in lacks)
        }
        movable, held = [], ""
        for pod in sorted(filter(self._repairs.may_move, useful), key=cheapness):
            if cause := why_held(pod, self._roster, self._ledger, self._now):
                held = held or f"{pod.key} {cause}"
            else:
                movable.append(pod)
        if not _frees(lacks, movable):
            self._obstacle = self._obstacle or (held if _frees(lacks, list(useful)) else "")
            return
        fewest = _fewest(lacks, movable)
        for size in range(fewest, min(fewest + 2, len(movable)) + 1):
            largest_first = sorted(movable, key=lambda pod: -sum(s.freed_by(pod) / s.amount for s in lacks))
            for pods in islice(combinations(largest_first, size), MOST_SETS):
                if _frees(lacks, pods) and not any(
                    _frees(lacks, each) for each in combinations(pods, size - 1)
                ):
                    yield pods

    def _check_rivals(self, name: str, pods: Sequence[Pod]) -> None:
        """The room is open to all. A replica of the same workload is as good as the pod itself."""
        wanting, freed = self._wanting, Overlay(self._view)
        for pod in pods:
            freed.remove(pod)
        for rival, *_ in landings.queued_alike(freed):
            # The queue has a lesser pod behind it, but that pod may fit before the last move is made.
            is_behind = rival.spec.priority < wanting.spec.priority and len(pods) == 1
            if not (is_behind or is_stand_in(rival, wanting)) and fits(rival, name, freed, self._settings):
                (taken := freed.fork()).add(put_on(rival, name, freed))
                if not fits(wanting, name, taken, self._settings):
                    raise NoRoom(f"the pending pod {rival.key} could take the room on {name} first")

    def _played(self, name: str, pods: Sequence[Pod], view: View) -> list[Move]:
        """The rest must work after each tie that the first pod may land in."""
        if not pods:
            if not fits(self._wanting, name, view, self._settings):
                raise NoRoom(f"the moved pods could land where they keep it from {name}")
            return []
        try:
            departure, ties = self._ties(name, pods[0], view, is_last=len(pods) == 1)
        except Refusal as refusal:
            raise NoRoom(f"{pods[0].key} {refusal}") from None
        plans = []
        for landing in ties[: MOST_TIES if len(pods) <= MOST_TIES else 1]:
            move = Move(pods[0], departure.on(landing), f"{self._wanting.key} needs its room on {name}")
            carry_out(move, after := Overlay(view))
            if (
                len(pods) > 1
                and self._could_preempt(name, after)
                and not self._could_preempt(name, self._view)
            ):
                raise NoRoom(f"with a part of the room on {name}, it could preempt for the rest")
            plans.append([move, *self._played(name, pods[1:], after)])
        return plans[0]

    def _could_preempt(self, name: str, view: View) -> bool:
        wanting, without_lesser = self._wanting, Overlay(view)
        for pod in list(view.residents(name).values()):
            if pod.spec.priority < wanting.spec.priority:
                without_lesser.remove(pod)
        return wanting.spec.may_preempt and fits(wanting, name, without_lesser, self._settings)

    def _ties(self, name: str, pod: Pod, view: View, *, is_last: bool) -> tuple[Departure, list[str]]:
        departure = Departure(pod, self._roster, view)
        most_broken = departure.around.broken(view, pod)
        is_ahead = is_last and self._wanting.spec.priority >= pod.spec.priority
        if is_ahead and fits(self._wanting, name, departure.gone, self._settings):
            # It has waited longer, so it takes the room before a replacement that is made only then.
            departure.gone.add(put_on(self._wanting, name, departure.gone))
        moments = departure.moments(self._ledger, self._now)
        departure.check(departure.anywhere(moments), most_broken)
        ties = landings.likeliest(moments[0], landings.every_landing(moments[0]))
        if pod.node in ties and not (is_ahead and moments[0].view is departure.gone):
            raise Refusal(f"could come back to {pod.node}")
        return departure, ties


def is_stand_in(pod: Pod, wanting: Pod) -> bool:
    return pod.uid == wanting.uid or (pod.owner_kind != "StatefulSet" and _sort(pod) == _sort(wanting))


def _sort(pod: Pod) -> object:
    return pod.namespace, pod.owner or pod.uid, pod.spec


def _frees(lacks: Sequence[Shortfall], pods: Sequence[Pod]) -> bool:
    return all(sum(map(each.freed_by, pods)) >= each.amount for each in lacks)


def _fewest(lacks: Sequence[Shortfall], pods: Sequence[Pod]) -> int:
    """At least so many must go."""
    fewest = 1
    for each in lacks:
        freed = accumulate(sorted(map(each.freed_by, pods), reverse=True))
        fewest = max(fewest, 1 + sum(total < each.amount for total in freed))
    return fewest
