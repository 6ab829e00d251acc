"""Judges the eviction of one pod."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from extender.cluster.ledger import Ledger
from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.explain.causes import Causes
from extender.explain.rebalance import landings
from extender.explain.rebalance.breaches import Surroundings
from extender.explain.rebalance.holds import replacement, why_held
from extender.explain.rebalance.landings import Moment
from extender.explain.rebalance.roster import Roster
from extender.model.pod import Pod
from extender.scheduling.placement import Placement, put_on
from extender.scheduling.rule import Cycle
from extender.simulate.admission.quotas import Quotas
from extender.simulate.claims import renew_ephemeral_claims
from extender.simulate.disks import disks_in_use
from extender.simulate.nodes import is_down
from extender.simulate.pools.survey import has_autoscaler
from extender.simulate.scheduler import Attempt
from extender.simulate.world import FEWEST_TO_SCORE

MOST_SORTS = 64


class Move(NamedTuple):
    pod: Pod
    landed: Pod
    """Its replacement, on the likeliest node."""
    reason: str = ""
    """What it repairs."""
    purpose: object = None
    """The same for moves that repair one thing."""


class Refusal(Exception):
    """Its text follows the pod's name."""


class NoPlace(Refusal):
    """Its text takes a verdict on every node, so it is worked out only if it is shown."""

    def __init__(self, cycle: Cycle) -> None:
        self._cycle = cycle

    def __str__(self) -> str:
        pod, view = self._cycle.pod, self._cycle.view
        [group] = Causes(view, self._cycle.settings, len(view.nodes) ** 2).of_stuck([Attempt(pod, None)])
        return f"then {group.cause}"


class Departure:
    """A pod's eviction on a fork of the roster's view. Valid until that next changes."""

    def __init__(self, pod: Pod, roster: Roster, view: View | None = None) -> None:
        self.pod, self._roster, self._settings = pod, roster, roster.settings
        self._before = view or roster.view
        self.around, self.gone = Surroundings(pod, roster), Overlay(self._before)
        self.gone.remove(pod)
        self.new = replacement(pod, self.gone)
        renew_ephemeral_claims(self.new, self.gone)

    def moments(self, ledger: Ledger, now: float) -> list[Moment]:
        """Those in which the replacement finds a node. Raises Refusal unless it surely does."""
        pod, new, gone = self.pod, self.new, self.gone
        if cause := why_held(pod, self._roster, ledger, now):
            raise Refusal(cause)
        if ending := min((p.key for p in self._roster.ending_in_sight_of(self.around.workloads)), default=""):
            raise Refusal(f"must wait, as {ending} is ending")  # the rules will count otherwise without it
        quotas = Quotas(self._before, gone)
        quotas.release(pod, with_claims=True)
        if rejection := quotas.admit(new):
            raise Refusal(f"would not come back: {rejection}")
        for disk in disks_in_use(new, gone):
            raise Refusal(f"shares the ReadWriteOnce claim {disk.claim} with {disk.user.key}")
        last = landings.some_fitting(new, gone, self._settings)
        if not last.fitting:
            raise NoPlace(last.placement.cycle)
        if len(last.fitting) <= FEWEST_TO_SCORE and (rival := self._rival(last.fitting)):
            raise Refusal(f"could lose its next place to the pending pod {rival.key}")
        if not landings.is_replaced_early(pod):
            return [last]
        first = landings.some_fitting(new, landings.while_it_ends(pod, self._before), self._settings)
        if landings.could_preempt(first):
            raise Refusal("could have others preempted, as its replacement fits nowhere while it ends")
        if not first.fitting and has_autoscaler(gone):
            raise Refusal("could have a node added, as its replacement fits nowhere while it ends")
        return [first, last] if first.fitting else [last]

    def repair(self, ledger: Ledger, now: float) -> Move:
        """Raises Refusal unless less is broken wherever the replacement lands."""
        moments, before = self.moments(ledger, now), self.around.broken(self._before, self.pod)
        likeliest = landings.likeliest(moments[0], moments[0].fitting)[0]
        is_plain = self.around.are_alike and not landings.has_rules_of_ours(moments[-1])
        if is_plain and self.around.broken(self.gone) < before:
            self.check([name for each in moments for name in self._down(each)], before - 1)
        else:
            self.check(self.anywhere(moments), before - 1)
        return Move(self.pod, self.on(likeliest))

    def anywhere(self, moments: Iterable[Moment]) -> list[str]:
        every = dict.fromkeys(name for each in moments for name in landings.every_landing(each))
        down = [name for name in every if is_down(self.gone.nodes[name])]
        return [*down, *self.around.unlike(every)]

    def check(self, names: list[str], most_broken: int) -> None:
        if len(names) > MOST_SORTS:
            raise Refusal("could land in too many different places to check them all")
        for name in names:
            if is_down(self.gone.nodes[name]):
                raise Refusal(f"could land on {name}, which is not ready")
            (landed := self.gone.fork()).add(placed := self.on(name))
            if self.around.broken(landed, placed) > most_broken:
                where = "come back to" if name == self.pod.node else "land on"
                raise Refusal(f"could {where} {name}, which would leave no less broken")

    def on(self, name: str) -> Pod:
        return replace(put_on(self.new, name, self.gone), ready=True)

    def _down(self, moment: Moment) -> list[str]:
        """Few pods tolerate such a node."""
        tolerates = any(each.effect != "NoExecute" for each in self.new.spec.tolerations)
        return moment.placement.feasible(
            [n for n, node in self.gone.nodes.items() if is_down(node)] if tolerates else []
        )

    def _rival(self, places: list[str]) -> Pod | None:
        """A pending pod that could take a place, if such pods could take them all."""
        rivals, wanted = list[Pod](), set[str]()
        for pods in landings.queued_alike(self.gone):
            if fitting := Placement.of(pods[0], self.gone, self._settings).feasible(places):
                rivals += pods
                wanted.update(fitting)
        return min(rivals, key=lambda pod: pod.key) if len(rivals) >= len(wanted) == len(places) else None


def carry_out(move: Move, view: Overlay) -> None:
    view.remove(move.pod)
    view.add(move.landed)
